import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.sample import SENTENCE, sample_frames, sample_sound
from support.scripted import scripted_reader

import lipread
from lipread.activity.endpointing import EndpointingOptions
from lipread.face.clip import read_clip
from lipread.face.options import TrackingOptions
from lipread.media.encode import write_video
from lipread.media.in_memory import ArrayMedia
from lipread.phrases.book import PhraseBook, Take
from lipread.pipeline.selection import select_streams


@pytest.fixture(scope="module")
def reader():
    return lipread.load("grid")


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """The sample eight times over, at half its size."""
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    write_video(path, [*sample_frames()[:, ::2, ::2]] * 8, 25, np.tile(sample_sound(), 8))
    return path


def test_importing_the_package_loads_nothing_heavy():
    heavy = {"av", "cv2", "onnxruntime", "torch"}
    code = f"import lipread, sys; lipread.Segment; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_exists_and_no_other():
    assert all(getattr(lipread, name) for name in lipread.__all__)
    assert not hasattr(lipread, "Transcriber")


def test_segments_come_before_the_file_is_read_and_in_order(reader, long_video):
    done = []
    segments = reader.segments(long_video, progress=lambda seconds, total: done.append(seconds / total))
    first = next(segments)
    assert done[-1] < 0.5
    everything = [first, *segments]
    assert [segment.text for segment in everything] == [SENTENCE] * 8
    assert [segment.start for segment in everything] == pytest.approx(0.79 + 3 * np.arange(8), abs=0.16)


def test_leaving_early_stops_the_work(reader, long_video):
    def cancel(seconds, total):
        if seconds:
            raise TimeoutError

    before = threading.active_count()
    with pytest.raises(TimeoutError):
        reader.transcribe(long_video, progress=cancel)
    assert threading.active_count() == before


def test_threads_that_share_a_reader_get_the_same_answers(reader):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(reader.transcribe, [lipread.SAMPLE] * 4)) == {reader.transcribe(lipread.SAMPLE)}


def test_two_faces_are_read_in_order_of_time_and_can_be_watched(reader, tmp_path):
    talking = sample_frames()[:, :, 80:400]
    still = np.repeat(talking[:1], 25, axis=0)
    frames = np.concatenate([np.concatenate([still, talking]), np.concatenate([talking, still])], axis=2)
    write_video(tmp_path / "two.mp4", frames, 25)
    seen = []
    segments = reader.transcribe(tmp_path / "two.mp4", watch=seen.append).segments
    assert [(segment.face, segment.text) for segment in segments] == [(1, SENTENCE), (0, SENTENCE)]
    assert len(seen) == 200
    assert all(abs(each.x - (0.25 + each.face / 2)) < 0.05 and 0.1 < each.size < 0.3 for each in seen)


@pytest.mark.parametrize(
    ("model", "modality", "picture", "sound", "complaint"),
    [
        ({"streams": ("video",)}, "both", True, True, "reads video only"),
        ({"streams": ("video",)}, "auto", False, True, "no picture"),
        ({"streams": ("audio",)}, "auto", True, False, "no sound, which scripted needs"),
        ({"needs_both": True}, "video", True, True, "both streams together"),
        ({"needs_both": True}, "auto", True, False, "no sound, which scripted needs"),
        ({}, "lips", True, True, "unknown modality"),
    ],
)
def test_a_stream_that_is_missing_is_named(model, modality, picture, sound, complaint):
    with pytest.raises(lipread.LipreadError, match=complaint):
        select_streams(scripted_reader(**model), modality, None, "clip.mp4", picture=picture, sound=sound)


def test_a_gap_in_a_picture_of_a_mouth_moves_no_later_word(reader, shared):
    segments = reader.transcribe(shared / "data/faults/mouth-with-gap.mkv", cropped=True).segments
    assert [(each.text, each.face) for each in segments] == [(SENTENCE, 0)] * 2
    assert [each.start for each in segments] == pytest.approx([0.8, 8.8], abs=0.16)


def test_a_loud_beep_does_not_erase_quieter_speech(reader, shared):
    assert reader.transcribe(shared / "data/faults/quiet-then-beep.wav").text == "bin blue at f two now"


def test_stereo_in_opposite_phase_is_heard(reader, shared):
    heard = reader.transcribe(shared / "data/faults/opposite-phase.mp4", modality="audio")
    assert heard.text == "bin blue at f two now"


def test_a_phrase_book_keeps_the_reader_s_threshold(tmp_path):
    book = PhraseBook()
    for name, crops in {"one": np.s_[:30], "two": np.s_[:20:-1]}.items():
        book.add(name, Take.from_crops(read_clip(lipread.SAMPLE, book.crop, book.frame_rate).video[crops]))
    book.write(tmp_path / "book")
    for least, sure in [(0, True), (1, False)]:
        [segment] = (
            lipread.load(min_confidence=least).with_phrases(tmp_path / "book").segments(lipread.SAMPLE)
        )
        assert segment.sure is sure


def test_a_grammar_may_be_given_as_text_and_a_mistyped_file_is_not_taken_for_one():
    reader = lipread.load(grammar="set | lay\ngreen | red\nwith m four please")
    assert reader.transcribe(str(lipread.SAMPLE), face="all").text == SENTENCE
    with pytest.raises(lipread.LipreadError, match=r"menu\.txt: No such file"):
        lipread.load(grammar="menu.txt")


def test_tracking_can_be_set():
    # A face that stays to the end is never taken for fleeting.
    media = ArrayMedia([*sample_frames(), *[0 * sample_frames()[0]] * 5], 25)
    options = lipread.PipelineOptions(tracking=TrackingOptions(min_track_s=5))
    assert [each.face for each in lipread.load("grid").transcribe(media).segments] == [0]
    with pytest.raises(lipread.LipreadError, match="no face stays in view for 5 s"):
        lipread.load("grid", pipeline=options).transcribe(media)


def test_endpointing_can_be_set():
    options = lipread.PipelineOptions(endpointing=EndpointingOptions(0.5, padding_s=0, max_duration_s=0.9))
    segments = lipread.load(use_grammar=False, pipeline=options).transcribe(lipread.SAMPLE).segments
    assert len(segments) > 1
    assert max(each.end - each.start for each in segments) <= 0.93


def test_bytes_a_file_object_and_arrays_read_as_the_file_does(reader):
    with lipread.SAMPLE.open("rb") as file:
        assert (
            reader.transcribe(file)
            == reader.transcribe(lipread.SAMPLE.read_bytes())
            == reader.transcribe(lipread.SAMPLE)
        )
    twice_as_many = np.repeat(sample_frames(), 2, axis=0)
    [segment] = reader.transcribe(twice_as_many, frame_rate=50, sound=sample_sound()).segments
    assert (segment.text, segment.start) == (SENTENCE, pytest.approx(0.79, abs=0.16))
    for given, options, cause in [
        (sample_frames(), {}, "needs its frame_rate"),
        (3, {}, "cannot read"),
        (lipread.SAMPLE, {"frame_rate": 9}, "has its own"),
    ]:
        with pytest.raises(lipread.LipreadError, match=cause):
            reader.transcribe(given, **options)


def test_a_transcript_carries_the_warnings_of_its_file(reader, shared):
    [warning] = reader.transcribe(shared / "data/odd/cut-short.mkv").warnings
    assert "breaks off at 3." in warning
