import csv
import io
import json

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipread.errors import LipreadError
from lipread.text.formats import FORMATS, render
from lipread.text.line_breaks import one_line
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


def test_a_brief_cue_takes_its_time_from_the_silence_round_it():
    brief = Transcript((spoken("Yes.", 1, 0.1, face=0), spoken("No.", 1.6, 0.1, face=1)))
    assert [(cue.start, cue.end) for cue in parse_cues(brief.to_srt())] == [(0.67, 1.51), (1.6, 2.6)]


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


def test_every_format_gives_the_same_labels_and_every_subtitle_format_the_same_cues():
    talk = Transcript((spoken("a b", 0, face=0), spoken("c d", 2), spoken("e f", 4), spoken("g", 6, face=1)))
    talk = talk.with_speakers("", "Bob")
    labels = ["Face 0", "Off screen", "Off screen", "Bob"]
    assert [line.partition(":")[0] for line in talk.to_txt().splitlines()] == labels
    assert [line.split("\t")[-1] for line in talk.to_tsv().splitlines()[1:]] == labels
    assert [each["speaker"] for each in json.loads(talk.to_json())["segments"]] == labels
    srt, vtt, ass = (parse_cues(render(talk, name)) for name in ("srt", "vtt", "ass"))
    assert [cue.speaker for cue in vtt] == [cue.speaker for cue in ass] == labels
    assert [cue.text for cue in srt] == ["Face 0: a b", "Off screen: c d", "e f", "Bob: g"]
    assert len({tuple((cue.start, cue.end) for cue in cues) for cues in (srt, vtt, ass)}) == 1


def test_each_of_many_speakers_keeps_a_colour_of_their_own():
    talk = Transcript(tuple(spoken("yes", 2 * turn, face=turn % 16) for turn in range(32)))
    file = pysubs2.SSAFile.from_string(talk.to_ass())
    colours = [(each.r, each.g, each.b) for each in (file.styles[cue.style].primarycolor for cue in file)]
    assert colours[:16] == colours[16:] and len(set(colours)) == 16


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


@pytest.mark.parametrize("name", ["srt", "vtt", "ass"])
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=4).map("".join).filter(one_line))
def test_text_stays_text_in_subtitles(name, text):
    cues = parse_cues(render(Transcript((Segment(1, 2, text), Segment(9, 10, "next"))), name))
    assert [(cue.start, cue.text) for cue in cues] == [(1, one_line(text)), (9, "next")]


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
    assert "speaker" not in alone.to_json() and "Face" not in alone.to_vtt() + alone.to_ass()
    assert alone.with_speakers("Host").to_txt() == "Host: good morning\n"


def test_names_reach_every_format_and_stay_text():
    talk = Transcript((*TALK.segments, spoken("cut", 3700))).with_speakers("<b>Zoë", "=Guest")
    assert talk.to_txt() == "<b>Zoë: good morning\n=Guest: and you\nOff screen: cut\n"
    assert "<\u2060b>Zoë: good morning" in talk.to_srt()
    assert "<v &lt;b&gt;Zoë>good morning</v>" in talk.to_vtt()
    assert "and you\t'=Guest\n" in talk.to_tsv()
    assert [each["speaker"] for each in json.loads(talk.to_json())["segments"]][::2] == ["<b>Zoë", "=Guest"]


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


def test_a_lone_speaker_is_white():
    file = pysubs2.SSAFile.from_string(
        Transcript((spoken("yes", 0, face=1),)).with_speakers("", "Bob").to_ass()
    )
    assert file.styles[file[0].style].primarycolor == pysubs2.Color(255, 255, 255)
