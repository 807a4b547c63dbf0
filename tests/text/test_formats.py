import csv
import io
import json
from itertools import pairwise

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipread.errors import LipreadError
from lipread.text.captions import LINE_LENGTH, MAX_CUE_S, one_line
from lipread.text.formats import FORMATS, render
from lipread.text.segments import Candidate, Segment, Word
from lipread.text.subtitles import parse_cues
from lipread.text.transcript import Transcript


def spoken(text, start=0.0, pace=0.3, **fields):
    words = tuple(Word(word, start + pace * i, start + pace * (i + 1)) for i, word in enumerate(text.split()))
    return Segment(start, words[-1].end, text, words=words, **fields)


TALK = Transcript(
    (
        spoken("good morning", 0.88, face=0, confidence=0.91),
        spoken("mumble", 2, sure=False, confidence=0.1),
        spoken("and you", 3661, face=1),
    )
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("txt", "Face 0: good morning\nFace 1: and you\n"),
        (
            "tsv",
            "start\tend\ttext\tspeaker\n880\t1480\tgood morning\tFace 0\n3661000\t3661600\tand you\tFace 1\n",
        ),
        (
            "srt",
            "1\n00:00:00,880 --> 00:00:01,880\nFace 0: good morning\n\n"
            "2\n01:01:01,000 --> 01:01:02,000\nFace 1: and you\n\n",
        ),
        (
            "vtt",
            "WEBVTT\n\n00:00:00.880 --> 00:00:01.880\n<v Face 0>good morning</v>\n\n"
            "01:01:01.000 --> 01:01:02.000\n<v Face 1>and you</v>\n\n",
        ),
    ],
)
def test_each_format_leaves_out_what_is_unsure(name, expected):
    assert render(TALK, name) == expected


def test_a_brief_cue_stays_on_screen_until_it_can_be_read_or_the_next_begins():
    brief = Transcript((spoken("Yes.", 1, 0.1), spoken("No.", 1.6, 0.1)))
    assert [(cue.start, cue.end) for cue in parse_cues(brief.to_srt())] == [(1, 1.6), (1.6, 2.6)]


def test_chinese_sentences_have_no_space_between_them():
    assert (
        Transcript((spoken("\u4f60\u597d\u3002", 0), spoken("\u518d\u89c1", 1))).text
        == "\u4f60\u597d\u3002\u518d\u89c1"
    )


def test_voices_with_no_face_are_numbered_after_the_faces_and_labelled_where_there_are_several():
    face, one, other = spoken("a", 0, face=0), spoken("b", 1, voice=0), spoken("c", 2, voice=1)
    assert Transcript((one,)).to_txt() == "b\n"
    assert Transcript((face, one)).to_txt() == "Face 0: a\nOff screen: b\n"
    several = Transcript((face, one, other), face_count=2)
    assert several.to_txt() == "Face 0: a\nVoice 2: b\nVoice 3: c\n"
    assert several.with_speakers("", "Silent", "", "Bob").to_txt() == "Face 0: a\nVoice 2: b\nBob: c\n"


def test_json_is_one_line_and_keeps_what_is_unsure():
    [line] = render(TALK, "json").splitlines()
    fields = json.loads(line)
    assert fields["text"] == "good morning and you"
    assert [segment["sure"] for segment in fields["segments"]] == [True, False, True]
    assert fields["segments"][0]["words"][1] == {
        "word": "morning",
        "start": 1.18,
        "end": 1.48,
        "probability": 1,
    }


def test_json_has_a_phrase_s_candidates():
    segment = Segment(0, 1, "Ça va", candidates=(Candidate("Ça va", 0.8),))
    assert json.loads(render(Transcript((segment,)), "json"))["segments"][0]["candidates"] == [
        {"phrase": "Ça va", "score": 0.8}
    ]


def test_an_empty_transcript_is_valid_in_every_format():
    written = {name: render(Transcript(()), name) for name in FORMATS}
    assert written["txt"] == written["srt"] == ""
    assert parse_cues(written["vtt"]) == []
    assert json.loads(written["json"]) == {"text": "", "segments": []}


@pytest.mark.parametrize("name", ["srt", "vtt"])
@given(
    words=st.lists(st.text("abcdé", min_size=1, max_size=15), min_size=1, max_size=80), pace=st.floats(0.1, 2)
)
def test_subtitles_are_readable_and_lose_no_word(name, words, pace):
    segment = spoken(" ".join(words), 1, pace)
    cues = pysubs2.SSAFile.from_string(render(Transcript((segment,)), name))
    assert " ".join(cue.plaintext for cue in cues).split() == words
    end = max(segment.end * 1000, cues[-1].start + 1000)
    assert (cues[0].start, cues[-1].end) == pytest.approx((1000, end), abs=1)
    assert all(before.end <= after.start for before, after in pairwise(cues))
    for cue in cues:
        lines = cue.plaintext.split("\n")
        assert len(lines) <= 2
        assert max(map(len, lines)) <= LINE_LENGTH
        assert 0 < cue.duration <= MAX_CUE_S * 1000 + 1


def test_two_lines_are_balanced():
    written = render(Transcript((spoken("this sentence is only just too long for one line"),)), "srt")
    assert written.splitlines()[2:4] == ["this sentence is only just", "too long for one line"]


def test_text_with_no_spaces_or_word_times_is_still_cut():
    cues = parse_cues(render(Transcript((Segment(0, 6, "字" * 126),)), "srt"))
    assert [(cue.start, cue.end) for cue in cues] == [(0, 4), (4, 6)]


MARKUP = [
    "<b>",
    "</v>",
    "&amp;",
    "{\\an8}",
    "-->",
    "\n\n",
    "\t",
    "00:01.000",
    "\\N",
    "\x1b",
    " ",
    "7",
    "NOTE",
    "<00:01.5>",
]


@pytest.mark.parametrize("name", ["srt", "vtt"])
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=4).map("".join).filter(one_line))
def test_text_stays_text_in_subtitles(name, text):
    cues = parse_cues(render(Transcript((Segment(1, 2, text), Segment(3, 4, "next"))), name))
    assert [(cue.start, cue.end, cue.text) for cue in cues] == [(1, 2, one_line(text)), (3, 4, "next")]


@pytest.mark.parametrize(
    ("text", "cell"),
    [("=1+1", "'=1+1"), ('"a\tb\nc', '"a b c'), (" @SUM(A1)", "'@SUM(A1)"), ("plain", "plain")],
)
def test_text_stays_text_in_a_table(text, cell):
    written = render(Transcript((Segment(0, 1, text),)), "tsv")
    assert list(csv.reader(io.StringIO(written), delimiter="\t"))[1:] == [["0", "1000", cell]]


def test_one_speaker_goes_unnamed_unless_the_user_names_them():
    alone = Transcript(TALK.segments[:2])
    assert (alone.to_txt(), alone.to_tsv()) == (
        "good morning\n",
        "start\tend\ttext\n880\t1480\tgood morning\n",
    )
    assert "speaker" not in alone.to_json()
    assert alone.with_speakers("Host").to_txt() == "Host: good morning\n"


def test_names_reach_every_format_and_stay_text():
    talk = Transcript((*TALK.segments, spoken("cut", 3700))).with_speakers("<b>Zoë", "=Guest")
    assert talk.to_txt() == "<b>Zoë: good morning\n=Guest: and you\nOff screen: cut\n"
    assert "<\u2060b>Zoë: good morning" in talk.to_srt()
    assert "<v &lt;b&gt;Zoë>good morning</v>" in talk.to_vtt()
    assert "and you\t'=Guest\n" in talk.to_tsv()
    assert [each["speaker"] for each in json.loads(talk.to_json())["segments"]][::2] == ["<b>Zoë", "=Guest"]


def test_a_long_sentence_breaks_at_its_comma():
    first, second = (
        "when the evening came and the lamps were lit,",
        "we all walked down the long road to the harbour",
    )
    cues = pysubs2.SSAFile.from_string(Transcript((spoken(f"{first} and then {second}", pace=0.2),)).to_srt())
    assert [one_line(cue.plaintext) for cue in cues] == [first, f"and then {second}"]


def test_words_with_no_spaces_between_them_keep_their_own_times():
    words = (Word("你好\uff0c", 0, 1), Word("世界", 9, 10))
    cues = pysubs2.SSAFile.from_string(Transcript((Segment(0, 10, "你好\uff0c世界", words=words),)).to_srt())
    assert [(cue.start, cue.end, cue.text) for cue in cues] == [
        (0, 1000, "你好\uff0c"),
        (9000, 10000, "世界"),
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_saving_writes_the_format_that_the_name_ends_in(tmp_path, name):
    TALK.save(str(tmp_path / f"talk.{name.upper()}"))
    assert (
        (tmp_path / f"talk.{name.upper()}").read_text() == getattr(TALK, f"to_{name}")() == render(TALK, name)
    )


def test_saving_under_another_ending_is_refused(tmp_path):
    with pytest.raises(LipreadError, match="unknown format 'doc'"):
        TALK.save(tmp_path / "talk.doc")
    assert list(tmp_path.iterdir()) == []
