import os
import shutil
import sys
import wave
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from support.videos import brightness, counting, encode, frames_of

from lipread.media.decode import Media
from lipread.media.encode import write_video

WITH_B_FRAMES = {"crf": "8", "g": "20", "x264-params": "b-adapt=0:bframes=3:scenecut=0"}


def beep(seconds, at, channels=1):
    time = np.arange(round(seconds * 48000)) / 48000
    return np.tile(0.5 * np.sin(2 * np.pi * 500 * time) * ((time >= at) & (time < at + 0.2)), (channels, 1))


def onsets(frames):
    sound = np.concatenate([np.zeros(640) if frame.sound is None else frame.sound for frame in frames])
    loud = np.flatnonzero(np.abs(sound) > 0.2)
    return list(loud[np.diff(loud, prepend=-9999) > 1600] / 16000)


def seconds_shown(frames, rate, step=2):
    return np.array([brightness(frame) / step / rate for frame in frames])


@pytest.mark.parametrize("rate", [12, 15, Fraction(24000, 1001), 25, Fraction(30000, 1001), 50, 60, 120])
def test_any_rate_gives_the_same_pictures_at_the_same_times(tmp_path, rate):
    frames = frames_of(encode(tmp_path / "a.mp4", counting(round(rate)), rate=rate, options=WITH_B_FRAMES))
    assert len(frames) == 25
    assert seconds_shown(frames, rate)[:23] == pytest.approx(np.arange(23) / 25, abs=1.1 / rate)


def test_a_variable_rate_is_followed(tmp_path):
    times = np.cumsum([0] + [0.01] * 30 + [0.09] * 5 + [0.02] * 15)
    images = [np.full((32, 48, 3), round(time * 200), np.uint8) for time in times]
    frames = frames_of(encode(tmp_path / "a.mp4", images, rate=60, times=times, options=WITH_B_FRAMES))
    assert seconds_shown(frames, 100)[:26] == pytest.approx(np.arange(26) / 25, abs=0.021)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.h264", "libx264"),
        ("a.flv", "libx264"),
        ("a.ts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.webm", "libvpx"),
        ("a.wmv", "wmv2"),
    ],
)
def test_any_container_keeps_frames_in_order(tmp_path, caplog, name, codec):
    options = WITH_B_FRAMES if codec == "libx264" else {"bf": "2", "qmax": "2"} if "mpeg" in codec else {}
    frames = frames_of(encode(tmp_path / name, counting(30, 8), codec=codec, options=options))
    assert [round(brightness(frame) / 8) for frame in frames] == list(range(30))
    assert caplog.text == ""


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_late_first_timestamp_is_time_zero(tmp_path, caplog, name):
    times = 3600 + np.arange(25) / 25
    path = encode(tmp_path / name, counting(25, 8), times=times, sound=beep(1, 0.4), sound_start=3600)
    frames = frames_of(path)
    assert len(frames) in (25, 26)
    assert brightness(frames[10]) == pytest.approx(80, abs=9)
    assert onsets(frames) == pytest.approx([0.4], abs=0.025)
    assert caplog.text == ""


def test_sound_that_starts_late_and_ends_early_leaves_known_gaps(tmp_path, caplog):
    frames = frames_of(encode(tmp_path / "a.mkv", counting(75), sound=beep(1, 0.4), sound_start=0.8))
    assert [frame.index for frame in frames if frame.sound is not None] == list(range(20, 45))
    assert onsets(frames) == pytest.approx([1.2], abs=0.002)
    assert caplog.text == ""


def test_sound_may_begin_before_the_picture_and_outlast_it(tmp_path, caplog):
    path = encode(tmp_path / "a.mkv", counting(25), times=1 + np.arange(25) / 25, sound=beep(4, 3))
    frames = frames_of(path)
    assert [frame.index for frame in frames if frame.picture] == list(range(24, 50))
    assert onsets(frames) == pytest.approx([3], abs=0.002)
    assert len(frames_of(path, sound=False)) == 50
    assert caplog.text == ""


def test_stereo_is_as_loud_as_mono(tmp_path):
    frames = frames_of(encode(tmp_path / "a.mkv", counting(25), sound=beep(1, 0.4, channels=2)))
    assert frames[12].sound.max() == pytest.approx(0.5, abs=0.01)
    assert frames[12].sound.dtype == np.float32


def test_recordings_joined_end_to_end_run_on_and_stay_in_step(tmp_path):
    small = encode(tmp_path / "a.ts", counting(50), sound=beep(1.8, 1)).read_bytes()
    large = encode(tmp_path / "b.ts", np.repeat(counting(50), 2, axis=1), sound=beep(1.8, 1)).read_bytes()
    (tmp_path / "joined.ts").write_bytes(small + large + small)
    frames = frames_of(tmp_path / "joined.ts")
    assert len(frames) == pytest.approx(150, abs=2)
    assert len(onsets(frames)) == 3
    for onset in onsets(frames):
        assert brightness(frames[round(onset * 25)]) == pytest.approx(50, abs=4)
    assert [frames[index].picture.height for index in (25, 75, 125)] == [32, 64, 32]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_range_is_that_part_of_the_whole(tmp_path, caplog, name):
    path = encode(tmp_path / name, counting(120), options=WITH_B_FRAMES, sound=beep(4.8, 3))
    whole, part = frames_of(path)[70:90], frames_of(path, start=2.8, stop=3.6)
    assert [(frame.index, brightness(frame)) for frame in part] == [(f.index, brightness(f)) for f in whole]
    assert onsets(part) == pytest.approx(onsets(whole), abs=0.002)
    assert frames_of(path, start=60) == []
    assert caplog.text == ""


def test_a_range_far_into_a_file_is_not_taken_for_a_fault(tmp_path):
    times = [*range(0, 2000, 100), *(2000 + np.arange(25) / 25)]
    path = encode(tmp_path / "a.mkv", counting(45, 5), times=times, options={"g": "1"})
    assert brightness(frames_of(path, start=2000.4, stop=2000.6)[0]) == pytest.approx(150, abs=2)


def test_cover_art_is_not_video(tmp_path):
    with av.open(tmp_path / "a.mp3", "w") as container:
        audio, cover = container.add_stream("libmp3lame", 48000, layout="mono"), container.add_stream("png")
        cover.codec_context.width, cover.codec_context.height = 48, 32
        cover.codec_context.pix_fmt, cover.disposition = "rgb24", Disposition.attached_pic
        piece = av.AudioFrame.from_ndarray(beep(1, 0.4).astype(np.float32), "fltp", "mono")
        piece.sample_rate, piece.pts = 48000, 0
        container.mux([*cover.encode(av.VideoFrame.from_ndarray(counting(1)[0])), *cover.encode()])
        container.mux([*audio.encode(piece), *audio.encode()])
    media = Media(tmp_path / "a.mp3")
    assert (media.has_video, media.has_audio) == (False, True)
    assert onsets(frames_of(media)) == pytest.approx([0.4], abs=0.002)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
@pytest.mark.parametrize(
    "name",
    ["-", "pipe:0", "concat:a|b", "50%d.mp4", "a b#?.MP4", "唇.txt", "a.jpg", "a.m3u8", os.fsdecode(b"\xff")],
)
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    shutil.copy(encode(tmp_path / "plain.mp4", counting(5)), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(frames_of(Path(name))) == 5


def test_written_video_reads_back(tmp_path):
    grey = [np.full((31, 47), value, np.uint8) for value in (0, 100, 255)]
    write_video(tmp_path / "a.mp4", iter(grey), 25, np.zeros(1920, np.float32))
    frames = frames_of(tmp_path / "a.mp4")[:3]
    assert [brightness(frame) for frame in frames] == pytest.approx([0, 100, 255], abs=2)
    assert frames[0].sound is not None


@pytest.mark.parametrize(("channels", "rate"), [(1, 8000), (2, 44100), (6, 48000), (8, 96000)])
def test_sound_of_any_rate_and_number_of_channels_is_mixed_down(tmp_path, caplog, channels, rate):
    samples = np.zeros((rate, channels), "<i2")
    samples[rate // 2 : rate * 6 // 10] = 16000
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    frames = frames_of(tmp_path / "a.wav")
    assert len(frames) == 25
    assert onsets(frames) == pytest.approx([0.5], abs=0.002)
    assert caplog.text == ""


def test_sound_after_a_short_gap_keeps_its_time(tmp_path):
    with av.open(tmp_path / "a.mka", "w") as container:
        stream = container.add_stream("pcm_s16le", 16000, layout="mono")
        for start, level in ((0, 0), (1600, 0), (6400, 16000), (8000, 0)):
            frame = av.AudioFrame.from_ndarray(np.full((1, 1600), level, np.int16), "s16", "mono")
            frame.sample_rate, frame.pts, frame.time_base = 16000, start, Fraction(1, 16000)
            container.mux(stream.encode(frame))
    frames = frames_of(tmp_path / "a.mka")
    assert [frame.index for frame in frames if frame.sound is None] == [5, 6, 7, 8, 9]
    assert frames[10].sound[100] == pytest.approx(16000 / 32768)


def test_tags_that_are_not_utf_8_do_not_stop_a_file_from_opening(tmp_path):
    path = encode(tmp_path / "a.mkv", counting(5))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("cp1252")))
    assert len(frames_of(path)) == 5
