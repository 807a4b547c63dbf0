import numpy as np
import pytest
from support.posteriors import COMMANDS, outputs_for, say, tokenizer_for

from lipread.recognisers.confidence import UNCALIBRATED
from lipread.recognisers.confidence_features import weigh_reading
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar

WORDS = tokenizer_for("words")


def weigh(said, grammar=COMMANDS):
    emissions = say(WORDS, said, hold=6, gap=0)
    reading = GrammarSearch(Grammar.parse(grammar), WORDS, hold=2, sentence_cost=20).search(
        emissions, insist=True
    )
    [features] = weigh_reading(reading, emissions, 25)
    return features


def test_a_word_that_was_not_said_has_no_margin_over_its_neighbours():
    whole, filled = weigh("open red door"), weigh("open door")
    assert [word["margin"] > 0 for word in filled.words] == [True, False, True]
    complete = UNCALIBRATED["grammar"].checks["word missing"]
    assert complete.log_odds(whole.sentence) > 3 > -1 > complete.log_odds(filled.sentence)


def test_a_word_that_the_grammar_lacks_leaves_a_misfit_at_its_place():
    features = weigh("open red door", COMMANDS.replace("red | ", ""))
    assert features.words[1]["misfit"] == features.sentence["misfit"] > 3
    assert weigh("open red door").sentence["misfit"] == 0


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
