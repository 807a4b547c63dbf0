import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.posteriors import COMMANDS, every_reading, outputs_for, random_outputs, say, tokenizer_for

from lipread.errors import LipreadError
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.search.settings import GapCosts
from lipread.text.tokens import Tokenizer

KINDS = ["characters", "words", "pieces"]


def sentences(tokenizer, log_probs, grammar=COMMANDS, **options):
    reading = GrammarSearch(Grammar.parse(grammar), tokenizer).search(log_probs, **options)
    return [" ".join(each.word for each in sentence) for sentence in reading.sentences]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "said", [[], ["open red door"], ["close the light blue window", "open green door"] * 2]
)
def test_any_number_of_sentences_are_read(kind, said):
    tokenizer = tokenizer_for(kind)
    assert sentences(tokenizer, say(tokenizer, " ".join(said))) == said


def test_held_words_need_no_blank_between_them():
    tokenizer = tokenizer_for("words")
    search = GrammarSearch(Grammar.parse(COMMANDS), tokenizer)
    [sentence] = search.search(say(tokenizer, "open red door", hold=4, gap=0)).sentences
    assert [(each.start, each.stop) for each in sentence] == [(5, 9), (9, 13), (13, 17)]


def test_a_hold_stops_each_word_from_becoming_a_sentence():
    tokenizer = tokenizer_for("words")
    log_probs = say(tokenizer, "door red open", hold=6, gap=0)
    loose, held = (
        GrammarSearch(Grammar.parse(COMMANDS), tokenizer, hold).search(log_probs) for hold in (1, 4)
    )
    assert len(loose.sentences) > len(held.sentences) == 1
    assert min(each.stop - each.start for each in held.sentences[0]) >= 4


def test_misspellings_are_corrected():
    tokenizer = tokenizer_for("characters")
    assert sentences(tokenizer, say(tokenizer, "opn the greeen winndow")) == ["open the green window"]


def test_a_word_may_be_spelt_with_any_pieces():
    tokenizer = Tokenizer("pieces", ["<blank>", "▁", "▁A", "▁AB", "A", "B", "▁B"])
    for path in ([3], [2, 5], [1, 4, 5]):
        [[seen]] = GrammarSearch(Grammar.parse("ab | b"), tokenizer).search(outputs_for(path, 7)).sentences
        assert (seen.word, seen.clarity) == ("ab", pytest.approx(0.97))


def test_too_few_frames_hold_no_sentence():
    tokenizer = tokenizer_for("words")
    assert sentences(tokenizer, outputs_for([1, 2], len(tokenizer))) == []
    assert sentences(tokenizer, np.zeros((0, len(tokenizer)), np.float32)) == []


def test_a_partial_reading_stops_where_the_speech_does():
    tokenizer = tokenizer_for("words")
    assert sentences(tokenizer, say(tokenizer, "close the"), partial=True) == ["close the"]


@pytest.mark.parametrize(
    ("said", "read"),
    [
        ("open red door", "open red door"),
        ("open door", "open door"),
        ("red door", "red door"),
        ("open red", "open red"),
        ("open window door", "open door"),
        ("open red door close", "open red door"),
        ("open light door", "open door"),
    ],
)
def test_with_gaps_a_word_that_was_not_said_or_is_barred_is_left_out(said, read):
    tokenizer = tokenizer_for("words")
    assert sentences(tokenizer, say(tokenizer, said, hold=2), gaps=GapCosts()) == [read]


@pytest.mark.parametrize("kind", KINDS)
def test_gaps_leave_a_word_out_however_words_are_spelt(kind):
    tokenizer = tokenizer_for(kind)
    assert sentences(tokenizer, say(tokenizer, "open door"), gaps=GapCosts()) == ["open door"]


@pytest.mark.parametrize(
    "grammar", ["do not open\nclose it", "do\nnot\nopen | close", "do not | close\nopen | it"]
)
def test_a_gap_never_takes_a_word_out_of_a_fixed_wording(grammar):
    tokenizer = Tokenizer("words", ["<blank>", "do", "not", "open", "close", "it"])
    read = sentences(tokenizer, say(tokenizer, "do open", hold=2), grammar, gaps=GapCosts(), insist=True)
    assert read and "do open" not in read


def test_one_misread_letter_does_not_cost_a_spelt_word():
    tokenizer = tokenizer_for("characters")
    right, wrong = (say(tokenizer, f"open {colour} door") for colour in ("green", "grien"))
    doubtful = np.logaddexp(right + np.log(0.1), wrong + np.log(0.9))
    assert sentences(tokenizer, doubtful, gaps=GapCosts(frame=0.1)) == ["open green door"]


def test_a_dear_gap_is_filled_with_a_word():
    tokenizer = tokenizer_for("words")
    [filled] = sentences(tokenizer, say(tokenizer, "open door"), gaps=GapCosts(skip=50), insist=True)
    assert len(filled.split()) == 3


@pytest.mark.parametrize(("said", "unfinished"), [("open red", True), ("open door", False)])
def test_a_last_word_that_is_missing_may_be_still_to_come(said, unfinished):
    tokenizer = tokenizer_for("words")
    search = GrammarSearch(Grammar.parse(COMMANDS), tokenizer)
    reading = search.search(say(tokenizer, said, hold=2), partial=True, gaps=GapCosts())
    assert (reading.text, reading.unfinished) == (said, unfinished)


def test_impossible_tokens_do_not_break_the_search():
    tokenizer = tokenizer_for("words")
    log_probs = np.where(say(tokenizer, "open red") > -1, 0, -np.inf).astype(np.float32)
    [sentence] = GrammarSearch(Grammar.parse(COMMANDS), tokenizer).search(log_probs).sentences
    assert [each.posterior for each in sentence] == pytest.approx([1, 1, 0.5], abs=0.01)


def test_lists_of_sentences_and_patterns_mix():
    grammar = "# fixed\nOpen the door.\nOpen the window!\n---\n[close]\nred | green  # colours\n"
    tokenizer = tokenizer_for("words")
    said = ["open the window", "green", "close red", "open the door"]
    assert sentences(tokenizer, say(tokenizer, " ".join(said)), grammar) == said


SMALL = {
    "a | b\na | c": "([ab][ac])+",
    "[a]\na | b c": "(a?(a|bc))+",
    "a b\na c c": "(ab|acc)+",
    "c\n[a | b]": "(c[ab]?)+",
}


@pytest.mark.parametrize("grammar", SMALL)
@given(seed=st.integers(0, 3))
def test_the_search_finds_the_best_of_all_paths(grammar, seed):
    tokenizer, log_probs = Tokenizer("words", ["<blank>", *"abc"]), random_outputs(seed, 5, 4)
    allowed = {
        tokenizer.decode(ids): max(paths)
        for ids, paths in every_reading(log_probs).items()
        if re.fullmatch(SMALL[grammar], tokenizer.decode(ids).replace(" ", ""))
    }
    reading = GrammarSearch(Grammar.parse(grammar), tokenizer).search(log_probs)
    assert reading.text == max(allowed, key=allowed.get)
    assert reading.path_log_probs.sum() == pytest.approx(max(allowed.values()), abs=1e-4)


@given(seed=st.integers(0, 5))
def test_a_posterior_is_the_word_s_share_of_all_paths(seed):
    tokenizer, log_probs = Tokenizer("words", ["<blank>", *"abcd"]), random_outputs(seed, 4, 5)
    log_probs[:2, 3:] = log_probs[2:, 1:3] = -40  # two frames for each slot
    mass = {
        tuple(text.split()): np.exp(paths).sum()
        for ids, paths in every_reading(log_probs).items()
        if re.fullmatch("[ab] [cd]", text := tokenizer.decode(ids))
    }
    [sentence] = GrammarSearch(Grammar.parse("a|b\nc|d"), tokenizer).search(log_probs).sentences
    for seen in sentence:
        share = sum(each for words, each in mass.items() if seen.word in words) / sum(mass.values())
        assert seen.posterior == pytest.approx(share, abs=1e-5)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffcafé | thé\r\n[s'il vous plaît]\r\n",
        "\n\n  CAFÉ|Thé \n\n\t[ S\u2019il  vous plaît ]",
        "cafe\u0301 |\u00a0the\u0301\r[s'il vous plai\u0302t]\r",
    ],
)
def test_a_grammar_as_people_save_it(tmp_path, saved):
    path = tmp_path / "menu.txt"
    path.write_bytes(saved.encode())
    assert Grammar.read(path) == Grammar.parse("café | thé\n[s'il vous plaît]")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"# nothing\n", "holds no words"),
        (b"a | b\nc | | d", "line 2: an empty alternative"),
        (b"turn [the] light on", "line 1: '\\[' has no meaning"),
        (b"<colour> = red | blue;", "line 1: '<' has no meaning"),
        (bytes(range(256)), "not text"),
        (b"a | b\n" * 200_000, "limit of 1 MB"),
    ],
    ids=range(6),
)
def test_a_bad_grammar_is_refused_with_its_cause(tmp_path, saved, cause):
    path = tmp_path / "menu.txt"
    path.write_bytes(saved)
    with pytest.raises(LipreadError, match=f"menu.txt: .*{cause}"):
        Grammar.read(path)


@pytest.mark.parametrize("line", ["window | door\n", "[red]\n"])
def test_a_grammar_too_large_to_search_is_refused(line):
    with pytest.raises(LipreadError, match="too large"):
        GrammarSearch(Grammar.parse(line * 6000), tokenizer_for("characters"))


@pytest.mark.parametrize(("cost", "sentences"), [(0, 2), (3, 1)])
def test_a_faint_flicker_is_not_worth_another_sentence(cost, sentences):
    log_probs = np.log(np.array([[0.01, 0.99], [0.99, 0.01], [0.3, 0.7], [0.99, 0.01]], np.float32))
    search = GrammarSearch(Grammar.parse("go"), Tokenizer("words", ("<blank>", "go")), sentence_cost=cost)
    found = search.search(log_probs).sentences
    assert len(found) == sentences
    assert found[0][0].start == 0
    assert found[0][0].posterior > 0.9
