import numpy as np
import pytest

from lipread.text.scoring import bootstrap, matches, score


def test_edits_are_counted_over_the_corpus_and_not_averaged_by_clip():
    scored = score(["a b c d e f", "g h", "i"], ["a x c e f", "g h y", ""])
    words = scored.words
    assert (words.substitutions, words.deletions, words.insertions) == (1, 2, 1)
    assert scored.wer == pytest.approx(4 / 9)


def test_characters_include_spaces():
    assert score(["ab cd"], ["abcd"]).cer == pytest.approx(1 / 5)


def test_case_and_punctuation_are_not_errors():
    assert score(["Hello, world!"], ["HELLO WORLD"]).wer == 0


def test_words_read_from_silence_are_insertions():
    assert score(["", "a b"], ["x", "a b"]).wer == 0.5


def test_correct_words_are_matched_by_position():
    assert matches(["a", "b", "c", "Well-known"], ["a", "x", "c", "well known"]) == {0: 0, 2: 2, 3: 3}
    assert matches(["a", "b", "c"], ["b", "c"]) == {0: 1, 1: 2}
    assert matches([], ["a"]) == matches(["a"], []) == {}


def test_the_interval_agrees_with_the_binomial():
    low, high = bootstrap(np.repeat([1, 0], [80, 320]), np.ones(400, int))
    assert (low, high) == pytest.approx((0.2 - 0.0392, 0.2 + 0.0392), abs=0.005)
