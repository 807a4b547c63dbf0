import pytest

from lipread.recognisers.confidence import discount_chance
from lipread.text.transcript import Segment


def confidences(values, motion):
    segments = [Segment(3 * at, 3 * at + 2, "words", confidence=value) for at, value in enumerate(values)]
    return [each.confidence for each in discount_chance(segments, motion, threshold=0.2)]


def test_a_doubtful_sentence_in_long_unread_speech_is_put_down_to_chance():
    assert confidences([0.5], motion=14) == pytest.approx([1 / 11])
    assert confidences([0.999], motion=14)[0] > 0.98


def test_sentences_that_account_for_the_motion_keep_their_confidence():
    assert confidences([0.3], motion=3) == [0.3]
    assert confidences([0.3, 0.1, 0.9], motion=8) == [0.3, 0.1, 0.9]


def test_hopeless_readings_count_against_a_doubtful_one_beside_them():
    assert confidences([0.25, 0.001], motion=3)[0] == pytest.approx(1 / 7)
    assert confidences([0.99, 0.001], motion=3)[0] > 0.98
