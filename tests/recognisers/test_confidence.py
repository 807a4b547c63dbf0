import json

import numpy as np
import pytest
from support.posteriors import COMMANDS, outputs_for, say, tokenizer_for

from lipread.recognisers.confidence import CALIBRATION_FILE, read_calibration
from lipread.recognisers.confidence_features import weigh_reading
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.search.settings import GapCosts

WORDS = tokenizer_for("words")


def weigh(said, grammar=COMMANDS, gaps=None):
    emissions = say(WORDS, said, hold=6, gap=0)
    reading = GrammarSearch(Grammar.parse(grammar), WORDS, hold=2, sentence_cost=20).search(
        emissions, insist=True, gaps=gaps
    )
    [features] = weigh_reading(reading, emissions, 25)
    return features


def test_a_word_that_was_not_said_has_no_margin_over_its_neighbours():
    assert [word["margin"] > 0 for word in weigh("open door").words] == [True, False, True]


@pytest.mark.parametrize(
    ("said", "grammar"), [("open door", COMMANDS), ("open red door", COMMANDS.replace("red | ", ""))]
)
def test_a_gap_is_the_only_evidence_against_the_words_round_it(said, grammar):
    gapped, whole = weigh(said, grammar, GapCosts()).sentence, weigh("open red door").sentence
    assert gapped.pop("gaps") > whole.pop("gaps") == 0
    assert gapped == pytest.approx(whole, abs=0.6)


def test_a_calibration_with_checks_on_whole_sentences_still_opens(tmp_path):
    fit = {"bias": 1.0, "weights": {"margin": 0.5}}
    scale = {
        "sentence": fit,
        "word": fit,
        "threshold": 0.4,
        "checks": {"slowed": fit},
        "usual": {"": [3, -1]},
    }
    (tmp_path / CALIBRATION_FILE).write_text(json.dumps({"scales": {"video": {"grammar": scale}}}))
    opened = read_calibration(tmp_path).scales["video"]["grammar"]
    assert (opened.threshold, opened.gaps, opened.sentence.weights["margin"]) == (0.4, GapCosts(), 0.5)
    assert opened.sentence.weights["gaps"] < 0


def test_unread_speech_round_a_sentence_counts_against_it_and_other_sentences_do_not():
    def surroundings(neighbour):
        emissions = np.concatenate([say(WORDS, text, hold=6, gap=0) for text in ("open red door", neighbour)])
        reading = GrammarSearch(Grammar.parse(COMMANDS), WORDS, hold=2, sentence_cost=20).search(emissions)
        return weigh_reading(reading, emissions, 25)[0].sentence["surroundings"]

    assert surroundings("close green window") == 0
    assert surroundings("window door green red the light") > 0.5


@pytest.mark.parametrize("kind", ["characters", "words"])
def test_a_flicker_is_silence_unless_someone_surely_speaks(kind):
    tokenizer = tokenizer_for(kind)
    search = GrammarSearch(Grammar.parse(COMMANDS), tokenizer)
    path = np.zeros(60, int)
    path[30] = tokenizer.encode("red")[0]
    emissions = outputs_for(path, len(tokenizer))
    assert search.search(emissions).sentences == []
    assert len(search.search(emissions, insist=True).sentences) == 1


def test_other_speech_that_is_suspected_but_never_likeliest_is_evidence():
    spoken = say(WORDS, "open red door", hold=6, gap=0)

    def unknown(probability):
        rest = np.log([[*np.exp(row) * (1 - probability), probability] for row in spoken])
        reading = GrammarSearch(Grammar.parse(COMMANDS), WORDS, hold=2, sentence_cost=20).search(rest[:, :-1])
        return weigh_reading(reading, rest, 25, [len(WORDS)])[0].sentence["unknown"]

    assert unknown(1e-4) < 0.05
    assert unknown(0.1) > 2
