"""The bundled model shows no word that its grammar had to supply."""

import pytest

import lipread
from lipread.corpora.readers.grid import GRAMMAR


@pytest.fixture(scope="module")
def reader():
    return lipread.load("grid", threads=1)


@pytest.mark.parametrize(
    ("name", "modality"),
    [*(("missing-digit", each) for each in ("auto", "video", "audio")), ("missing-preposition", "video")],
)
def test_a_missing_word_is_not_made_up(reader, shared, name, modality):
    transcript = reader.transcribe(shared / f"data/faults/{name}.mp4", modality=modality)
    assert transcript.segments
    assert len(transcript.text.split()) < 6


@pytest.mark.parametrize("modality", ["auto", "audio"])
def test_half_speed_is_read_rightly_or_not_at_all(reader, shared, modality):
    transcript = reader.transcribe(shared / "data/faults/half-speed.mp4", modality=modality)
    assert transcript.segments
    assert transcript.text in ("", "place red by j five soon")


@pytest.mark.parametrize("modality", ["auto", "video"])
def test_a_word_that_the_grammar_lacks_is_not_replaced(modality):
    narrowed = lipread.load("grid", grammar=GRAMMAR.replace(" | green", ""), threads=1)
    [segment] = narrowed.transcribe(lipread.SAMPLE, modality=modality).segments
    assert (segment.text, segment.sure) == ("set with m four please", True)


@pytest.mark.parametrize(("clip", "word"), [("brbg5a", "red"), ("prwj9s", "red"), ("lwwmzn", "white")])
def test_one_stream_does_not_replace_a_word_that_the_grammar_lacks(shared, clip, word):
    narrowed = lipread.load("grid", grammar=GRAMMAR.replace(f" | {word}", ""), threads=1)
    [segment] = narrowed.transcribe(shared / f"data/grid/s1/{clip}.mp4").segments
    assert not {"blue", "green", "red", "white"} & set(segment.text.split())


@pytest.mark.parametrize("modality", ["auto", "video"])
def test_ordinary_english_gives_no_text(reader, shared, modality):
    transcript = reader.transcribe(shared / "data/english/tune/02.mp4", modality=modality)
    assert transcript.segments
    assert not transcript.text
