from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipread.errors import LipreadError
from lipread.text.segments import Segment, Word
from lipread.text.subtitles import parse_cues, read_cues, write_timed_vtt

SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Déjà</i>\nvu\n\n2\n00:00:03,000 --> 00:00:04,000\n{\\an8}42\n"
VTT = (
    "WEBVTT - a title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
    "opening\n00:01.000 --> 00:02.500 align:start\n<v.loud Ann &amp; Bo>Déjà vu</v>\n\n"
    "NOTE a remark\nof two lines\n\n00:02.600 --> 00:02.900\n\n00:03.000 --> 00:04.000\n<c.x>42</c>\n"
)
SAVED = {
    "as it is": lambda text: text,
    "with a byte-order mark": lambda text: "\ufeff" + text,
    "with CRLF": lambda text: text.replace("\n", "\r\n"),
    "with blank lines round it": lambda text: f"\n\n{text}\n\n\n",
    "with trailing spaces": lambda text: text.replace("\n", "  \n"),
    "with no last line end": str.rstrip,
    "with separate accents": lambda text: text.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("text", [SRT, VTT], ids=["srt", "vtt"])
@pytest.mark.parametrize("saved", SAVED)
def test_subtitles_as_people_save_them(tmp_path, text, saved):
    path = tmp_path / "talk.txt"
    path.write_bytes(SAVED[saved](text).encode())
    assert [(cue.start, cue.end, cue.text) for cue in read_cues(path)] == [(1, 2.5, "Déjà vu"), (3, 4, "42")]


@pytest.mark.parametrize(
    "text", [SRT.replace("\n", "\n\n"), SRT.replace("\n\n", "\n"), SRT.replace(",", ".")]
)
def test_srt_with_other_spacing(text):
    assert parse_cues(text) == parse_cues(SRT)


def test_a_voice_names_the_speaker():
    assert [cue.speaker for cue in parse_cues(VTT)] == ["Ann & Bo", None]


def test_word_times_need_a_timestamp_at_every_word():
    header = "WEBVTT\n\n00:01.000 --> 00:03.000\n"
    [timed] = parse_cues(header + "one<00:00:01.500><c> two</c><00:00:02.000><c> three</c>")
    assert timed.words == (Word("one", 1, 1.5), Word("two", 1.5, 2), Word("three", 2, 3))
    [loose] = parse_cues(header + "one two <00:02.000>three")
    assert (loose.text, loose.words) == ("one two three", ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"{\k30}one {\k20}{\kf50}two", [("one", 1, 1.3), ("two", 1.5, 2)]),
        (r"{\kt20\k30}one {\kt100}{\K25\b1}two", [("one", 1.2, 1.5), ("two", 2, 2.25)]),
        (r"{\k10\k12.5}hel{\ko20}lo {\k900}you", [("hello", 1.1, 1.425), ("you", 1.425, 3)]),
        (r"{\k80}one {\kt10\k20}two", []),
    ],
)
def test_karaoke_lengths_time_the_words(text, words):
    line = f"Dialogue: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,{text}"
    [cue] = parse_cues(f"[Script Info]\n[V4+ Styles]\n[Events]\n{line}")
    assert [(word.word, word.start, word.end) for word in cue.words] == words


@pytest.mark.parametrize(
    ("text", "cues"),
    [
        ("<v Ann>Are you in?</v>\n<v Bo>Yes.</v>", [(1, 3, "Ann", "Are you in?"), (1, 3, "Bo", "Yes.")]),
        ("<v Ann>In? <00:02.000><v Bo>Yes.", [(1, 2, "Ann", "In?"), (2, 3, "Bo", "Yes.")]),
        ("<v Ann>In?\n<v Bo><00:02.000>Yes.", [(1, 2, "Ann", "In?"), (2, 3, "Bo", "Yes.")]),
        ("<v Ann>Are you</v>\n<v Ann>in?</v>", [(1, 3, "Ann", "Are you in?")]),
    ],
)
def test_each_voice_of_a_cue_keeps_its_own_words(text, cues):
    read = parse_cues(f"WEBVTT\n\n00:01.000 --> 00:03.000\n{text}")
    assert [(cue.start, cue.end, cue.speaker, cue.text) for cue in read] == cues


@given(st.lists(st.tuples(st.text("ab<&é", min_size=1), st.integers(0, 3), st.integers(1, 900)), min_size=1))
def test_word_times_survive_a_round_trip(spoken):
    times = [time / 1000 for time in accumulate(step for _, *steps in spoken for step in steps)]
    words = tuple(Word(word, *times[2 * i : 2 * i + 2]) for i, (word, _, _) in enumerate(spoken))
    segment = Segment(words[0].start, words[-1].end, " ".join(word.word for word in words), words=words)
    [cue] = parse_cues(write_timed_vtt([segment]))
    assert (cue.text, cue.words) == (segment.text, words)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just some words", "not subtitles"),
        ("{25}{50}frames, at no stated rate", "subtitles that cannot be read"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    path = tmp_path / "talk.srt"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(LipreadError, match=f"talk.srt: {cause}"):
        read_cues(path)


@pytest.mark.parametrize(
    "text",
    [
        "1\n00:00:01,000 --> 00:00:02,500\nit is\n42",
        "1\n00: 00: 01,000 -> 00: 00: 02,500\nit is 42",
        "1\n00:00:01:000-->00:00:02:500 X1:0 X2:9\nit is 42",
        "WEBVTT\n\n00:01.000 --> 00:02.500\nit is\n42\n\n00:03.000 --> 00:04.000\n",
        "WEBVTT\n\n00:01.000 --> 00:02.500\nit is <ruby>42<rt>forty-two</rt></ruby>",
        "1\n00:00:01,000\t-->\t00:00:02,500\nit is 42",
        "1\n00:00:01,000\u00a0-->\u00a000:00:02,500\nit is 42",
        "1\n00:00:01,000\t->\t00:00:02,500\nit is 42",
        "WEBVTT\n\n00:01.000\t-->\t00:02.500\talign:start\nit is 42",
        "[00:01.000\t-->\t00:02.500]\tit is 42\n",
        "0:00:01.000,0:00:02.500\nit is 42\n",
        "[00:01.000 --> 00:02.500]  it is 42\n",
        "[Script Info]\n[V4+ Styles]\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,it is\\N42",
    ],
)
def test_each_way_of_writing_times(text):
    assert [(cue.start, cue.end, cue.text) for cue in parse_cues(text)] == [(1, 2.5, "it is 42")]
