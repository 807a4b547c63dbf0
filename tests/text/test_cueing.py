from itertools import pairwise

import pysubs2
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from lipread import LipreadError, Segment, Transcript, Word
from lipread.text.cueing import Layout

THAI = "วันนี้อากาศดีมากเราจะไปเที่ยวทะเลกับเพื่อนและครอบครัวที่น้ำตกใกล้บ้านของคุณยายในตอนเช้า"
LONG_NAME = "Professor Alexandra Konstantinopoulou-Li"


def spoken(text, start=0.0, pace=0.3, **fields):
    words = tuple(Word(word, start + pace * i, start + pace * (i + 1)) for i, word in enumerate(text.split()))
    return Segment(start, words[-1].end, text, words=words, **fields)


def shown(*segments, names=(), frame_rate=None, **layout):
    transcript = (
        Transcript(segments, layout=Layout(frame_rate=frame_rate)).with_speakers(*names).with_layout(**layout)
    )
    return pysubs2.SSAFile.from_string(transcript.to_srt(), "srt")


def texts(*segments, **options):
    return [cue.plaintext for cue in shown(*segments, **options)]


SENTENCES = st.lists(
    st.tuples(
        st.lists(st.text("abcdé,", min_size=1, max_size=12), min_size=1, max_size=30),
        st.sampled_from([0.01, 0.15, 0.3, 2, 9]),
        st.sampled_from([0, 0.05, 0.4, 3]),
        st.sampled_from([0, 1, None]),
    ),
    min_size=1,
    max_size=6,
)


@given(SENTENCES, st.integers(24, 60), st.integers(1, 3), st.sampled_from([None, 60, 23.976, 15, 10]))
def test_any_talk_keeps_its_words_and_the_rules_of_size_and_gap(sentences, width, count, rate):
    segments, now = [], 0
    for words, pace, pause, face in sentences:
        segments.append(spoken(" ".join(words), now, pace, face=face))
        now = segments[-1].end + pause
    cues = shown(*segments, max_line_width=width, max_line_count=count, frame_rate=rate)
    unnamed = [regex.sub(r"^(Face \d|Off screen):", "", cue.plaintext) for cue in cues]
    assert " ".join(unnamed).split() == [word for words, *_ in sentences for word in words]
    assert all(after.start - before.end >= 2000 / min(rate or 25, 23.976) for before, after in pairwise(cues))
    for cue in cues:
        lines = cue.plaintext.split("\n")
        assert 0 < cue.duration <= 7000 and max(map(len, lines)) <= width
        assert len(lines) <= count + (":" in cue.plaintext and len(lines[0].split(":")[1]) == 0)


@given(st.lists(st.tuples(st.integers(1, 12), st.sampled_from([0, 0.1, 0.6, 2])), min_size=1, max_size=10))
def test_one_speaker_s_cues_are_never_too_brief_nor_far_from_their_words(sentences):
    segments, now = [], 0
    for number, (count, pause) in enumerate(sentences):
        segments.append(spoken(" ".join(f"w{number}x{at}" for at in range(count)) + ".", now, 0.2))
        now = segments[-1].end + pause
    starts = {word.word: word.start for segment in segments for word in segment.words}
    for cue in shown(*segments):
        assert cue.duration >= 5000 / 6
        assert abs(cue.start / 1000 - starts[cue.plaintext.split()[0]]) <= 0.501


def test_a_cue_runs_on_into_silence_to_be_read_at_twenty_characters_a_second():
    quick = spoken("this is said very much faster than a person reads it", 1, 0.1)
    assert shown(quick, spoken("later", 9))[0].end == 1000 + 52 * 50
    assert shown(quick, spoken("soon after it", 3, face=1))[0].end == 2910


def test_an_interjection_with_no_silence_round_it_still_lasts_long_enough():
    talk = spoken("so we went to the shop", 0, face=0), spoken("Yes.", 1.8, 0.2, face=1)
    cues = shown(*talk, spoken("and then we all came home again", 2, face=0))
    assert cues[1].plaintext == "Face 1: Yes." and cues[1].duration >= 5000 / 6


def test_brief_sentences_share_a_cue_and_others_keep_their_own():
    assert texts(spoken("Yes.", 0, 0.2), spoken("I do.", 0.25, 0.1)) == ["Yes. I do."]
    assert len(texts(spoken("We went out."), spoken("It was cold.", 1.2))) == 2


def test_lines_are_balanced_but_do_not_end_in_an_article_or_a_preposition():
    assert texts(spoken("this sentence is only just too long for one line")) == [
        "this sentence is only\njust too long for one line"
    ]
    assert texts(spoken("there were faults in the system nobody noticed")) == [
        "there were faults\nin the system nobody noticed"
    ]


def test_a_long_sentence_breaks_at_its_comma_or_its_pause():
    first, second = (
        "when the evening came and the lamps were lit",
        "we all walked down the long road to the harbour",
    )
    assert texts(spoken(f"{first}, and then {second}"))[0].split() == f"{first},".split()
    words = spoken(f"{first} and then").words + spoken(second, 6).words
    paused = Segment(0, 9, f"{first} and then {second}", words=words)
    assert texts(paused)[1].split() == second.split()


@pytest.mark.parametrize("layout", [{}, {"max_line_count": 1}, {"max_line_width": 32}])
@pytest.mark.parametrize("name", [LONG_NAME, f"{LONG_NAME} of the {LONG_NAME}"])
def test_a_long_name_is_given_once_and_makes_no_cue_of_one_word(name, layout):
    cues = texts(
        spoken("we all walked down the long road to the harbour " * 3, face=0), names=[name], **layout
    )
    assert " ".join(cues[0].split()).startswith(f"{name}: we all walked")
    assert all(len(cue.split()) > 2 and ":" not in cue for cue in cues[1:])


def test_people_who_speak_at_once_are_shown_at_once_and_named_on_every_cue():
    long = spoken("one two three four five six seven eight nine ten.", 0, 1, face=0)
    cues = shown(long, spoken("wait a moment", 2, face=1), spoken("then", 11, face=1))
    assert [(cue.start // 1000, cue.plaintext[:6]) for cue in cues] == [
        (0, "Face 0"),
        (2, "Face 1"),
        (5, "Face 0"),
        (11, "Face 1"),
    ]


@pytest.mark.parametrize("width", [7, 11, 20, 42])
@pytest.mark.parametrize("text", [THAI, "नमस्तेक्षत्रिय" * 8, "\U0001f1f9\U0001f1ed" * 30, "e\u0323\u0302" * 50])
def test_no_grapheme_cluster_is_split_even_where_the_words_are(text, width):
    words = tuple(Word(char, at / 10, (at + 1) / 10) for at, char in enumerate(text))
    lines = "\n".join(texts(Segment(0, len(text) / 10, text, words=words), max_line_width=width)).split()
    assert [cluster for line in lines for cluster in regex.findall(r"\X", line)] == regex.findall(r"\X", text)
    assert max(map(len, lines)) <= width
    assert not any(line[-1] in "เแโใไ" or line[0] in "ะาำ" for line in lines)


def test_thai_is_broken_between_its_words():
    [cue] = texts(Segment(0, 5, "วันนี้อากาศดีมากเราจะไปเที่ยวทะเลกับเพื่อนและครอบครัวที่น้ำตก"))
    assert cue.split()[1].startswith(("ทะเล", "กับ"))


def test_chinese_counts_double_and_no_line_opens_with_a_comma():
    lines = "\n".join(texts(Segment(0, 12, "今天天气很好我们去\uff0c" * 6), max_line_width=18)).split()
    assert max(map(len, lines)) <= 9 and not any(line[0] == "\uff0c" for line in lines)
    assert "".join(lines) == "今天天气很好我们去\uff0c" * 6


def test_words_with_no_spaces_between_them_keep_their_own_times():
    words = (Word("你好\uff0c", 0, 1), Word("世界", 9, 10))
    assert [
        (cue.start, cue.end, cue.text) for cue in shown(Segment(0, 10, "你好\uff0c世界", words=words))
    ] == [
        (0, 1000, "你好\uff0c"),
        (9000, 10000, "世界"),
    ]


@pytest.mark.parametrize("layout", [{"max_line_width": 0}, {"max_line_count": -1}, {"max_line_width": 10**9}])
def test_an_impossible_layout_is_refused(layout):
    with pytest.raises(LipreadError, match="from 1 to"):
        Transcript(()).with_layout(**layout)


@pytest.mark.parametrize("title", ["Dr.", "Sra.", "J.R."])
def test_a_title_or_initials_stay_with_their_name(title):
    [cue] = texts(spoken(f"yesterday we visited {title} Moreno outside Madrid again"))
    assert f"{title} Moreno" in cue


def test_a_sentence_may_end_in_i():
    assert texts(spoken("He went there and so did I. Then we came home.")) == [
        "He went there and so did I.",
        "Then we came home.",
    ]
