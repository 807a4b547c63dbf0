import io
import wave

import av
import numpy as np
import pytest
from support.videos import CROP, brightness, counting, encode, frames_of, talking

from lipread.errors import MediaError
from lipread.face.clip import read_clip
from lipread.media.in_memory import ArrayMedia
from lipread.media.source import open_source

TIME = np.arange(2 * 48000) / 48000
# A tone that comes and goes four times a second, as syllables do.
VOICE = 0.3 * np.sin(2 * np.pi * 220 * TIME) * np.sin(4 * np.pi * TIME) ** 2
LOUDNESS = VOICE.std()


class Pipe:
    def __init__(self, data):
        self.read = io.BytesIO(data).read


def sound_of(source, **options):
    return np.concatenate([frame.sound for frame in frames_of(source, video=False, **options)])


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("sources") / "a.mp4", counting(50), sound=VOICE[None])


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO, Pipe])
def test_bytes_and_file_objects_give_the_frames_of_the_file_again_and_again(video, wrap):
    media = open_source(wrap(video.read_bytes()))
    assert (media.has_video, media.has_audio, media.duration) == (True, True, pytest.approx(2, abs=0.05))
    for options in ({}, {"start": 1}):
        for ours, theirs in zip(media.frames(25, **options), frames_of(str(video), **options), strict=True):
            assert (ours.index, brightness(ours)) == (theirs.index, brightness(theirs))
            np.testing.assert_array_equal(ours.sound, theirs.sound)


def test_a_file_object_is_named_and_left_open(video):
    with video.open("rb") as file:
        media = open_source(file)
        assert len(frames_of(media)) == 50
        assert (media.name, file.closed) == (str(video), False)
    with pytest.raises(MediaError, match=r"a\.mp4: .*closed file"):
        frames_of(media)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "the bytes: the file is empty"),
        (lambda: b"words" * 99, "the bytes: not a video"),
        (lambda: b"ffconcat version 1.0\nfile a.mp4\n", "a playlist"),
        (lambda: io.StringIO("a"), '"rb"'),
        (lambda: talking(), "ArrayMedia"),
        (lambda: ArrayMedia(talking(), 0), "frame rate"),
        (lambda: ArrayMedia(talking()[0], 25), "one picture"),
        (lambda: ArrayMedia(iter(talking()), 25), "an array or a list"),
        (lambda: ArrayMedia(talking()[:1] / 255, 25), "uint8"),
        (lambda: ArrayMedia(talking(), 25, np.zeros((2, 99))), "one row"),
        (lambda: ArrayMedia([], 25), "no picture or sound"),
    ],
)
def test_a_bad_source_is_refused_with_its_cause(make, cause):
    with pytest.raises(MediaError, match=cause):
        open_source(make())


def test_arrays_are_put_on_the_clock_like_a_file():
    sound = VOICE[::3].astype(np.float32)
    media = ArrayMedia(counting(100), 50, sound)
    assert [brightness(frame) for frame in frames_of(media)] == list(range(0, 200, 4))
    assert [brightness(frame) for frame in frames_of(media, start=1, stop=1.08)] == [100, 104]
    np.testing.assert_array_equal(sound_of(media, start=1), sound[16000:])
    assert read_clip(ArrayMedia(talking(), 25), CROP, 25).video.shape == (25, 96, 96)


def test_each_source_keeps_its_own_warnings(tmp_path):
    data = encode(tmp_path / "a.mkv", talking()).read_bytes()
    whole, cut = open_source(data), open_source(data[: len(data) // 3])
    for media in (whole, cut, cut):
        frames_of(media)
    assert whole.warnings == []
    [warning] = cut.warnings
    assert warning.startswith("the bytes: the file breaks off at 0.")


@pytest.mark.parametrize(("left", "right", "gain"), [(1, 1, 1), (1, -1, 1), (-0.5, 1, 0.75), (0, 1, 0.5)])
def test_stereo_is_heard_in_either_phase(tmp_path, left, right, gain):
    path = encode(tmp_path / "a.mkv", counting(50), sound=np.outer([left, right], VOICE))
    assert sound_of(path).std() == pytest.approx(gain * LOUDNESS, rel=0.02)


@pytest.mark.parametrize(
    ("tracks", "gain"),
    [
        ([0 * VOICE, VOICE], 1),
        ([np.random.default_rng(0).normal(0, 0.01, len(TIME)), 0.2 * np.sin(6000 * TIME), VOICE], 1),
        ([VOICE / 30, VOICE], 1 / 30),
        ([0 * VOICE, 0 * VOICE], 0),
    ],
    ids=["silence first", "hiss and a tone first", "a quiet voice first", "all silent"],
)
def test_the_first_track_that_is_not_silent_is_heard(tmp_path, tracks, gain):
    with av.open(path := tmp_path / "a.mka", "w") as container:
        streams = [container.add_stream("flac", 48000, layout="mono") for _ in tracks]
        for stream, track in zip(streams, tracks, strict=True):
            piece = av.AudioFrame.from_ndarray(track[None].astype(np.float32), "fltp", "mono")
            piece.sample_rate, piece.pts = 48000, 0
            container.mux([*stream.encode(piece), *stream.encode()])
    assert sound_of(path, start=1).std() == pytest.approx(gain * LOUDNESS, rel=0.02)


@pytest.mark.parametrize("layout", ["3.0", "5.1", "5.1(side)", "7.1"])
@pytest.mark.parametrize(("centre", "others"), [(0.2 * VOICE, 0.1 * np.sin(3000 * TIME)), (0 * VOICE, VOICE)])
def test_surround_sound_is_heard_from_its_centre_unless_that_is_unused(tmp_path, layout, centre, others):
    names = [channel.name for channel in av.AudioLayout(layout).channels]
    samples = np.array([centre if name == "FC" else others for name in names], np.float32)
    with av.open(path := tmp_path / "a.flac", "w") as container:
        stream = container.add_stream("flac", 48000, layout=layout)
        piece = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        piece.sample_rate, piece.pts = 48000, 0
        container.mux([*stream.encode(piece), *stream.encode()])
    assert np.corrcoef(sound_of(path)[:16000], VOICE[:48000:3])[0, 1] > 0.95


@pytest.mark.parametrize(("channels", "used"), [(3, 2), (6, 3), (10, 9), (32, 3)])
def test_a_voice_on_any_one_of_a_recorders_channels_is_heard(channels, used):
    samples = np.zeros((len(VOICE), channels), "<i2")
    samples[:, used] = VOICE * 32767
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((channels, 2, 48000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    assert sound_of(data).std() == pytest.approx(LOUDNESS, rel=0.02)
