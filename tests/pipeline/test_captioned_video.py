"""Videos with captions. The tests bring a font of their own, whose letters are solid squares."""

import io
import sys
from fractions import Fraction
from string import ascii_letters

import av
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from support.sample import SENTENCE, sample_frames

import lipread
from lipread import LipreadError, Segment, Transcript
from lipread.media import fonts
from lipread.media.decode import Media
from lipread.media.encode import write_video
from lipread.pipeline.captioned_video import write_captioned_video

TALK = Transcript((Segment(0.4, 1.4, "one", 0), Segment(1.8, 2.5, "two", 1))).with_speakers("Ann", "Bo")
THAI = Transcript((Segment(0.4, 1.4, "\u0e01\u0e02"),))


def make_font(path, family, characters, height=700):
    builder, pen = FontBuilder(1000), TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, height), (600, height), (600, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(char): "square" for char in characters})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (600, 0), "square": (600, 0)})
    builder.setupHorizontalHeader(ascent=900, descent=-220)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    builder.setupOS2(usWinAscent=900, usWinDescent=220)
    builder.setupPost()
    builder.save(path)


@pytest.fixture
def font_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("fonts")
    make_font(folder / "squares.ttf", "Squares", ascii_letters + " :")
    (folder / "damaged.ttf").write_bytes(b"\0\1\0\0 not a font")
    monkeypatch.setattr(fonts, "_folders", lambda: [folder])
    return folder


def make_video(path, codec="libx264", sound="aac", start_s=0, rotation=0):
    """Three seconds of grey at ten frames a second, with a tone."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 10, width=320, height=240)
        if rotation:
            video.set_display_rotation(rotation)
        audio = container.add_stream(sound, 48000, layout="mono", bit_rate=64000)
        for index in range(30):
            frame = av.VideoFrame.from_ndarray(np.full((240, 320, 3), 90, np.uint8), "rgb24")
            frame.pts = index + 10 * start_s
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(4800, dtype="f4") / 9)[None] / 4, "fltp", "mono"
            )
            tone.sample_rate, tone.pts, tone.time_base = 48000, 4800 * frame.pts, Fraction(1, 48000)
            container.mux([*video.encode(frame), *audio.encode(tone)])
        container.mux([*video.encode(), *audio.encode()])
    return path


def packets(path, kind):
    with av.open(str(path)) as container:
        return [bytes(each) for each in container.demux(**{kind: 0}) if each.size]


def track(path):
    """The cues as FFmpeg's decoder gives them to a player."""
    with av.open(str(path)) as container:
        return [
            (float(each.pts * each.time_base), float((each.pts + each.duration) * each.time_base), text)
            for each in container.demux(subtitles=0)
            for cue in (each.decode() if each.size else ())
            if (text := cue.dialogue.decode())
        ]


def pictures(path):
    return [
        frame.picture.resized(frame.picture.width, frame.picture.height)
        for frame in Media(path).frames(10)
        if frame.picture
    ]


@pytest.mark.parametrize("kind", ["mp4", "mkv", "MOV"])
def test_a_track_is_added_and_no_packet_changes(tmp_path, kind):
    source, target = make_video(tmp_path / "in.mp4"), tmp_path / f"out.{kind}"
    write_captioned_video(TALK, io.BytesIO(source.read_bytes()), target)
    assert track(target) == [(0.4, 1.4, "Ann: one"), (1.8, 2.8, "Bo: two")]
    assert all(packets(target, each) == packets(source, each) for each in ("video", "audio"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("late.ts", {"start_s": 100}),
        ("reordered.mkv", {}),
        ("reordered.avi", {"sound": "mp3"}),
        ("old.avi", {"codec": "mpeg4", "sound": "pcm_s16le"}),
        ("other-sound.avi", {"codec": "mpeg4", "sound": "wmav2"}),
        ("upright.mp4", {"rotation": 90}),
    ],
)
@pytest.mark.parametrize("kind", ["mp4", "mkv"])
def test_other_files_keep_their_picture_and_their_clock(tmp_path, name, options, kind):
    source, target = make_video(tmp_path / name, **options), tmp_path / f"out.{kind}"
    write_captioned_video(TALK, source, target)
    before, after = pictures(source), pictures(target)
    assert abs(len(before) - len(after)) <= 1 and np.array_equal(before[0], after[0])
    assert Media(target).has_audio and Media(target).duration == pytest.approx(3, abs=0.3)
    assert track(target)[0] == (0.4, 1.4, "Ann: one")


def test_people_who_speak_at_once_share_the_screen_in_mp4(tmp_path):
    both = Transcript((Segment(0, 2, "one", 0), Segment(1, 2.5, "two", 1)))
    write_captioned_video(both, make_video(tmp_path / "in.mp4"), tmp_path / "out.mp4")
    assert [text for *_, text in track(tmp_path / "out.mp4")] == [
        "Face 0: one",
        "Face 0: one\nFace 1: two",
        "Face 1: two",
    ]


@pytest.mark.parametrize("kind", ["mp4", "mkv"])
@pytest.mark.parametrize("burn", [False, True])
def test_a_video_with_no_speech_is_still_written(tmp_path, kind, burn):
    write_captioned_video(
        Transcript(()), make_video(tmp_path / "in.mp4"), tmp_path / f"out.{kind}", burn=burn
    )
    assert len(pictures(tmp_path / f"out.{kind}")) == 30


def test_the_subtitles_that_a_video_had_are_kept(tmp_path):
    write_captioned_video(THAI, make_video(tmp_path / "in.mp4"), tmp_path / "once.mkv")
    write_captioned_video(TALK, tmp_path / "once.mkv", tmp_path / "twice.mkv")
    with av.open(str(tmp_path / "twice.mkv")) as container:
        assert [bool(each.disposition) for each in container.streams.subtitles] == [False, True]
    assert track(tmp_path / "twice.mkv") == track(tmp_path / "once.mkv")


@pytest.mark.parametrize(("name", "options"), [("in.mp4", {"rotation": 90}), ("in.ts", {"start_s": 100})])
def test_burnt_captions_show_at_their_times_and_in_their_colours(tmp_path, font_folder, name, options):
    source = make_video(tmp_path / name, **options)
    write_captioned_video(TALK, source, tmp_path / "out.mp4", burn=True)
    frames = pictures(tmp_path / "out.mp4")
    assert frames[0].shape == pictures(source)[0].shape
    cyan = [((frame[..., 0] < 150) & (frame[..., 2] > 200)).sum() for frame in frames]
    yellow = [((frame[..., 0] > 220) & (frame[..., 2] < 130)).sum() for frame in frames]
    assert [at for at, count in enumerate(cyan) if count > 100] == list(range(4, 14))
    assert [at for at, count in enumerate(yellow) if count > 100] == list(range(18, 28))
    assert all(np.abs(frame[: len(frame) // 2].astype(int) - 90).max() <= 2 for frame in frames)
    assert Media(tmp_path / "out.mp4").has_audio


def test_a_script_needs_its_font_and_is_drawn_once_it_has_one(tmp_path, font_folder):
    source, target = make_video(tmp_path / "in.mp4"), tmp_path / "out.mp4"
    mixed = Transcript((Segment(0.4, 1.4, "a\u0e01\u0e02\u0e01\u0e02", 0),))
    with pytest.raises(LipreadError, match=r"no font on this system can draw Thai .* \(U\+0E01\)"):
        write_captioned_video(mixed, source, target, burn=True)
    assert list(tmp_path.iterdir()) == [source]
    make_font(font_folder / "thai.ttf", "ThaiSquares", "\u0e01\u0e02")
    write_captioned_video(mixed, source, target, burn=True)
    lit = (pictures(target)[8].min(axis=2) > 200).any(axis=0)
    assert lit.sum() == pytest.approx(5 * 0.6 * 240 / 17 / 1.12, abs=5)


def test_a_name_stands_on_the_right_of_speech_that_runs_from_the_right(tmp_path, font_folder):
    make_font(font_folder / "hebrew.ttf", "LowSquares", "\u05d0", height=250)
    talk = Transcript((Segment(0.4, 1.4, "\u05d0" * 8, 0),)).with_speakers("Ann")
    write_captioned_video(talk, make_video(tmp_path / "in.mp4"), tmp_path / "out.mp4", burn=True)
    heights = (pictures(tmp_path / "out.mp4")[8].min(axis=2) > 200).sum(axis=0)
    lit = heights[heights > 0]
    assert lit[-10:].mean() > 2 * lit[:10].mean()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has folders of its own")
def test_the_user_s_own_fonts_are_found(tmp_path, monkeypatch):
    (tmp_path / "fonts/new").mkdir(parents=True)
    make_font(tmp_path / "fonts/new/Own.TTF", "Own", "\U000f1234")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert fonts.choose_fonts("\U000f1234")["\U000f1234"].family == "Own"


def test_a_picture_that_mp4_cannot_hold_is_refused_unless_it_is_burnt(tmp_path, font_folder):
    source = make_video(tmp_path / "in.webm", "libvpx", "libopus")
    with pytest.raises(LipreadError, match=r"cannot hold its vp8 picture; write a \.mkv"):
        write_captioned_video(TALK, source, tmp_path / "out.mp4")
    write_captioned_video(TALK, source, tmp_path / "out.mp4", burn=True)
    assert len(pictures(tmp_path / "out.mp4")) == 30


def test_cues_are_spaced_by_the_frames_of_the_video_that_was_read(tmp_path):
    frames, reader = sample_frames()[::2], lipread.load("grid")
    write_video(tmp_path / "slow.mp4", frames, 12)
    transcripts = [
        reader.transcribe(tmp_path / "slow.mp4"),
        reader.align(frames, SENTENCE, frame_rate=12),
    ]
    assert [each.layout.gap_s for each in transcripts] == [0.17, 0.17]


def test_the_command_writes_a_captioned_video_or_styled_subtitles(cli, tmp_path, font_folder):
    def transcribe(name, *options):
        return cli("transcribe", lipread.SAMPLE, "-m", "grid", "-o", tmp_path / name, *options)

    assert transcribe("cap.mp4", "--max-line-width", 12, "--max-line-count", 1).status == 0
    cues = [text for *_, text in track(tmp_path / "cap.mp4")]
    assert len(" ".join(cues).split()) == 6 and max(map(len, cues)) <= 12
    assert transcribe("cap.ass").status == 0 and "Dialogue:" in (tmp_path / "cap.ass").read_text()
    assert "already exists" in transcribe("cap.mp4", "--burn").err
    assert transcribe("cap.mp4", "--burn", "--overwrite").status == 0
    assert packets(tmp_path / "cap.mp4", "video") != packets(lipread.SAMPLE, "video")
    failed = transcribe("other.mp4", "--burn", "--speakers", "\u5c0f\u660e")
    assert failed.status == 1 and "Chinese (Han)" in failed.err
    assert " --> " in failed.out and not (tmp_path / "other.mp4").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(
            (["-o", f"out.{ending}"], "-o takes a file that ends in")
            for ending in ("docx", "avi", "3gp", "PDF")
        ),
        (["--burn"], "--burn needs a video"),
        (["--burn", "-o", "out.srt"], "--burn needs a video"),
        (["-o", "out.mp4", "-f", "srt"], "the name says mp4"),
        (["-o", "out.mp4", lipread.SAMPLE], "a captioned video takes one"),
        (["--max-line-count", "0"], "from 1 to 10 lines"),
    ],
)
def test_an_output_that_cannot_be_made_is_refused_before_the_reading(
    cli, tmp_path, monkeypatch, options, cause
):
    monkeypatch.chdir(tmp_path)
    outcome = cli("transcribe", lipread.SAMPLE, "-m", "no-such-model", *options)
    assert outcome.status == 1 and cause in outcome.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["out.v2", "run.2024", "out.old/"])
def test_a_folder_may_have_a_dot_in_its_name(cli, tmp_path, name):
    assert cli("transcribe", lipread.SAMPLE, "-m", "grid", "-o", f"{tmp_path}/{name}").status == 0
    assert (tmp_path / name / "sample.txt").is_file()
