"""Subtitles as tools and people write them: a label is what is said in its span, once."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.trees import put

from lipread.corpora.catalogue import read_corpus
from lipread.corpora.cues import spoken_cues
from lipread.text.captions import clock
from lipread.text.normalise import normalise
from lipread.text.segments import Segment
from lipread.text.subtitles import parse_cues
from lipread.text.transcript import Transcript

A, B, C = "open the front door", "it is cold in here", "call me at noon"


def srt(*cues):
    return "".join(
        f"{number}\n{clock(start)} --> {clock(end)}\n{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


def said(*cues):
    return [each for each in spoken_cues(parse_cues(srt(*cues))) if not each.fault]


def spans(*cues):
    return [(each.start, each.end, each.text) for each in said(*cues)]


def read(root, name, content):
    put(root / "a.mp4", "")
    put(root / name, content)
    return read_corpus("folder", root)


@pytest.mark.parametrize(
    "style",
    [
        "<u>{}</u>",
        "<b>{}</b>",
        "<mark>{}</mark>",
        '<font color="#00ff00">{}</font>',
        "{{\\c&H00FF00&}}{}{{\\r}}",
        "{{\\c&H00FFFF&}}{}{{\\c&HFFFFFF&}}",
        "{{\\fscx120}}{}{{\\r}}",
    ],
)
@pytest.mark.parametrize("pauses", [False, True])
def test_highlights_give_one_utterance_with_word_times(style, pauses):
    cues, words = [], A.split()
    for start in (1, 3):  # said twice, with no break
        for at, word in enumerate(words):
            lit = " ".join([*words[:at], style.format(word), *words[at + 1 :]])
            cues.append((start + at / 2, start + at / 2 + (0.25 if pauses else 0.5), lit))
            cues += [(start + at / 2 + 0.25, start + at / 2 + 0.5, A)] * pauses
    first, second = said(*cues)
    assert (first.text, second.text, second.start) == (A, A, 3)
    assert [(word.word, word.start) for word in first.words] == list(
        zip(words, [1, 1.5, 2, 2.5], strict=True)
    )


@pytest.mark.parametrize(
    "shown",
    [
        ["<u>Well</u>-known man", "Well<u>-known</u> man", "Well-known <u>man</u>"],
        ["<b>well</b> known man", "<b>well known</b> man", "<b>well known man</b>"],
        [
            f"[SPEAKER_00]: {text}"
            for text in ("<u>well</u> known man", "well <u>known</u> man", "well known <u>man</u>")
        ],
        [
            " ".join(
                f"<c.{'red' if word == lit else 'white'}>{word}</c>" for word in ("well", "known", "man")
            )
            for lit in ("well", "known", "man")
        ],
    ],
    ids=["parts of a word", "growing", "after a label", "every word styled"],
)
def test_highlights_in_other_shapes(shown):
    (each,) = said(*((at, at + 1, text) for at, text in enumerate(shown)))
    assert [(word.word, word.start) for word in each.words] == [("well", 0), ("known", 1), ("man", 2)]


def test_a_colour_for_each_speaker_is_no_highlight():
    cues = [(0, 1, '<font color="red">Good day</font>'), (1, 2, '<font color="cyan">Good day</font>')]
    assert spans(*cues) == [(0, 1, "good day"), (1, 2, "good day")]


def test_highlights_whose_tags_were_stripped():
    assert spans(*((1 + at / 4, 1.25 + at / 4, A) for at in range(4))) == [(1, 2, A)]


@settings(max_examples=60, derandomize=True)
@given(
    lines=st.lists(st.sampled_from([A, B, C, "so so", "yes I do"]), min_size=3, max_size=6, unique=True),
    rows=st.integers(2, 3),
    hold=st.sampled_from([0, 0.01, 0.2, 1]),
    gap=st.sampled_from([0, 0.04, 0.5]),
)
def test_rolling_captions_give_each_line_once(lines, rows, hold, gap):
    cues = []
    for at in range(len(lines)):
        cues.append((3 * at, 3 * at + 3 - hold - gap, "\n".join(lines[max(at + 1 - rows, 0) : at + 1])))
        cues += [(3 * at + 3 - hold, 3 * at + 3, "\n".join(lines[max(at + 2 - rows, 0) : at + 1]))] * (
            hold > 0
        )
    assert [(each.start, each.text) for each in said(*cues)] == [
        (3 * at, line.lower()) for at, line in enumerate(lines)
    ]


@pytest.mark.parametrize(
    "cues",
    [
        [(0, 2, A), (2, 4, f"{A} {B}"), (4, 6, f"{B} {C}")],
        [(0, 4, A), (2, 6, B), (4, 6, C)],
        [(0, 3, A), (2, 5, f"{A}\n{B}"), (4, 6, f"{B}\n{C}")],
        [(0, 2, A), (0, 2, A), (2, 4, "it is cold"), (2, 4, "in here"), (0, 6, "[music]"), (4, 6, C)],
    ],
    ids=["rolling on one line", "overlapping", "both", "simultaneous"],
)
def test_lines_that_stay_on_the_screen(cues):
    assert spans(*cues) == [(0, 2, A), (2, 4, B), (4, 6, C)]


def test_a_line_that_is_typed_out_is_one_utterance():
    texts = ["go", "go on", "go on then", "go on then\nno", "go on then\nno thanks"]
    first, second = said(*((at / 2, at / 2 + 0.5, text) for at, text in enumerate(texts)))
    assert (first.text, first.end, second.text, second.words[1].start) == ("go on then", 1.5, "no thanks", 2)


def test_rolling_captions_keep_their_word_times():
    _, second = said((0, 2, A), (2, 4, f"{A}\nno<00:00:03.000><c> thanks</c>"))
    assert [(word.word, word.start) for word in second.words] == [("no", 2), ("thanks", 3)]


def test_a_line_that_comes_back_after_two_frames_was_said_again():
    cues = [(0, 1.91, A), (2, 4, f"{A}\n{B}"), (5, 6, C), (7, 8, A), (9, 10, B)]
    assert [each.text for each in said(*cues)] == [A, f"{A} {B}", C, A, B]


def test_what_is_really_said_twice_is_kept_twice():
    cues = [(0, 2, A), (2, 4, A), (5, 6, "no"), (6, 8, "no\nthanks"), (8, 10, B), (10, 12, C)]
    assert [each.text for each in said(*cues)] == [A, A, "no", "no thanks", B, C]


@pytest.mark.parametrize(
    ("first", "second", "texts"),
    [
        ("I love you.", "I love you too.", ["i love you", "i love you too"]),
        ("Ann: good day to you", "Bo: good day to you both", ["good day to you", "good day to you both"]),
    ],
)
def test_an_answer_that_begins_alike_is_not_rolling(first, second, texts):
    assert [each.text for each in said((0, 2, first), (2, 4, second))] == texts


@pytest.mark.parametrize(("first", "second"), [("hello", "there"), ("今天天气很好", "我们去公园")])
def test_rolling_lines_of_one_word(first, second):
    cues = [(0, 1.99, first), (1.99, 2, first), (2, 4, f"{first}\n{second}")]
    assert spans(*cues) == [(0, 2, first), (2, 4, second)]


def test_an_interruption_does_not_cut_a_sentence_short():
    assert spans((0, 6, f"<v Ann>{A}"), (2, 2.5, "<v Bo>Mhm."), (7, 9, f"<v Ann>{B}")) == [(7, 9, B)]


@pytest.mark.parametrize(
    "text",
    [
        "- Are you in?\n- Yes.",
        "-Are you in? -Yes.",
        ">> THANKS. >> YOU TOO.",
        "<v Ann>Are you in?</v>\n<v Bo>Yes.</v>",
        "Ann: Are you in?\nBo: Yes.",
        "Ann: Are you in? Bo: Yes.",
    ],
)
def test_a_cue_with_two_turns_is_left_out(text):
    assert spans((0, 2, text), (2, 4, "- Well - I think so.\n- [sighs]")) == [(2, 4, "well i think so")]


def test_two_voices_with_a_time_between_them_are_two_clips():
    both = said((0, 4, f"<v Ann>{A}\n<00:00:02.000><v Bo>{B}"))
    assert [(each.start, each.end, each.speaker) for each in both] == [(0, 2, "Ann"), (2, 4, "Bo")]


def test_a_name_holds_until_the_next_turn_only_where_the_subtitles_open_with_one():
    cues = [(0, 2, f"Ann: {A}"), (2, 4, B), (4, 6, f"- {C}"), (6, 8, "- Bo: Yes."), (8, 9, "No.")]
    assert [each.speaker for each in said(*cues)] == ["Ann", "Ann", "", "Bo", "Bo"]
    assert [each.speaker for each in said(*cues[1:])] == ["", "", "Bo", ""]


@pytest.mark.parametrize("form", ["srt", "vtt", "ass"])
@pytest.mark.parametrize("case", [str.lower, str.capitalize])
@pytest.mark.parametrize(
    "name",
    [
        "",
        "Ann",
        "ann",
        "the host",
        "Lee, Ann",
        "Dr. O'Neil",
        "小明",
        "Will",
        "Professor Alexandra Konstantinopoulou of the Acme Institute",
    ],
)
def test_our_own_subtitles_are_read_back_with_their_speakers(tmp_path, form, case, name):
    turns = [(0, A), (0, B), (None, C), (None, A), (1, B), (1, C)]
    talk = Transcript(
        tuple(Segment(5 * at, 5 * at + 2, case(text), face) for at, (face, text) in enumerate(turns))
    ).with_speakers(name)
    entries = read(tmp_path, f"a.{form}", getattr(talk, f"to_{form}")()).entries
    assert [(entry.speaker, entry.text) for entry in entries] == [
        (talk.speaker(face), text) for face, text in turns
    ]


def test_people_who_talk_at_once_are_left_out():
    assert spans((0, 3, A), (0.2, 2, B), (4, 6, C)) == [(4, 6, C)]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("00:00:04,000 --> 00:00:03,000", "ends before it starts"),
        ("00:00:03,000 --> 00:00:03,000", "no length"),
        ("00:00:03,000 --> soon", "cannot be read"),
        ("-00:00:03,000 --> 00:00:04,000", "cannot be read"),
        ("00:00:03,000 --> 00:00:03,200", "too short"),
    ],
)
def test_a_faulty_cue_is_named_and_costs_only_itself(tmp_path, times, cause):
    corpus = read(tmp_path, "a.srt", f"{srt((0, 2, A))}2\n{times}\n{B}\n\n{srt((5, 7, C))}")
    (skip,) = corpus.skipped
    assert [entry.text for entry in corpus.entries] == [A, C]
    assert skip.id == "a/2" and cause in skip.reason


@pytest.mark.parametrize("name", ["a.srt", "a.txt"])
@pytest.mark.parametrize(
    ("line", "speaker", "text"),
    [
        ("Meeting Host: Good day.", "Meeting Host", "good day"),
        ("SPEAKER_00: good day", "SPEAKER_00", "good day"),
        ("[SPEAKER_01]: Good day", "SPEAKER_01", "good day"),
        ("speaker 2: good day", "speaker 2", "good day"),
        (">> ÉLODIE: GOOD DAY", "ÉLODIE", "good day"),
        ("Dr. Ana de O'Neil: Hi", "Dr. Ana de O'Neil", "hi"),
        ("JOHN (V.O.): Good day", "JOHN", "good day"),
        ("- Good day.\n- José: Hello.", "José", "good day hello"),
        ("Ann: Good day. Ann: Hello.", "Ann", "good day hello"),
        ("ann: good day\nann: hello", "ann", "good day hello"),
        ("THE COURT: Be seated.", "THE COURT", "be seated"),
        ("The Host: Be seated.", "The Host", "be seated"),
        (">> THE PRESIDENT: THANK YOU.", "THE PRESIDENT", "thank you"),
        ("Speaker One: Hello.", "Speaker One", "hello"),
        ("Good\nJohn: day.", "John", "good day"),
        ("राहुल: हाँ\nराहुल: नहीं", "राहुल", "हाँ नहीं"),
        (
            "Lee, Ann | Acme (she/her): Hi.\nLee, Ann | Acme (she/her): and bye.",
            "Lee, Ann | Acme",
            "hi and bye",
        ),
        ("Ann's iPhone: Hi.\nAnn's iPhone: Plan B: wait.", "Ann's iPhone", "hi plan b wait"),
        ("Ann: One.\nAnn: Two.\nAnn: Three.\nAnd four. Ann: Five.", "Ann", "one two three and four five"),
        ("We cook.\nIngredients: flour.", "", "we cook ingredients flour"),
        ("Our list: eggs.\nOur list: milk.", "", "our list eggs our list milk"),
        ("Buy some: eggs.\nBuy some: milk.", "", "buy some eggs buy some milk"),
        ("I REPEAT: STAY IN", "", "i repeat stay in"),
        ("The plan: be seated.", "", "the plan be seated"),
        ("He said: no", "", "he said no"),
        ("THE ANSWER IS: NO", "", "the answer is no"),
        ("Remember: shut it", "", "remember shut it"),
        ("Buy three things: eggs", "", "buy three things eggs"),
        ("It costs: 3,000", "", "it costs 3000"),
        ("Monday 10:30 then", "", "monday 10 30 then"),
    ],
)
def test_labels_become_the_speaker_and_other_colons_stay(tmp_path, name, line, speaker, text):
    (entry,) = read(tmp_path, name, line if name == "a.txt" else srt((0, 3, line))).entries
    assert (entry.speaker, entry.text) == (speaker, text)


def test_a_plain_transcript_of_two_people_loses_both_labels(tmp_path):
    (entry,) = read(tmp_path, "a.txt", "Ann: One.\nAnn: Two.\nAnn: Three.\nAnd four. Bo: Five.").entries
    assert (entry.speaker, entry.text) == ("Ann", "one two three and four five")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (srt((0, 2, A), (3, 5, B)), [A, B]),
        (srt((0, 2, A), (3, 5, B)).encode("utf-16"), [A, B]),
        (f"[00:00.000 --> 00:02.000]  {A}\n[00:03.000 --> 00:05.000]  {B}\n", [A, B]),
        (f"0:00\n{A}\n0:03\n{B}\n", [f"{A} {B}"]),
        (f"Speaker 1  0:00\n{A}\n\n00:00:03 Ann: {B}\n", [f"{A} {B}"]),
        (f"[0.00s -> 2.00s] {A}\n[3.00s -> 5.00s] {B}\n", [A, B]),
        (f"0.500000\t2.000000\t{A}\n3.000000\t5.000000\t{B}\n", [A, B]),
        (f"00:00:00,000 --> 00:00:02,000 {A}\n00:00:03,000 --> 00:00:05,000 {B}\n", [A, B]),
        (f"00:00:00 - 00:00:02\n{A}\n\n00:00:03 - 00:00:05\n{B}\n", [A, B]),
        (f"0:0:0.0 --> 0:0:2.0\nAnn Lee\n{A}\n0:0:3.0 --> 0:0:5.0\nAnn Lee\n{B}\n", [A, B]),
        (f"0:59 {A}\n1:03 {B}\n", [f"{A} {B}"]),
        (f"[Ann Lee] 10:02:13\n{A}\n\n[Bo] 10:02:15\n{B}\n", [f"{A} {B}"]),
        (f"Lee, Ann   0:03\n{A}\n\nÉlodie   1:07\nMeet at 10:30\n", [f"{A} meet at 10 30"]),
        (f"[00:00:00] **Ann:** {A}\n", [A]),
    ],
    ids=range(14),
)
def test_times_in_a_txt_file_are_not_words(tmp_path, content, texts):
    assert [entry.text for entry in read(tmp_path, "a.txt", content).entries] == texts


@pytest.mark.parametrize(
    "content", ["07:45 is my train", "See You 10:30", "We meet at\n10:30", "10:30 we go -> home"]
)
def test_a_time_of_day_is_spoken(tmp_path, content):
    assert [entry.text for entry in read(tmp_path, "a.txt", content).entries] == [normalise(content)]
