import gzip
import math

import numpy as np
import pytest
from support.posteriors import say

from lipread.errors import LipreadError
from lipread.search.arpa import Arpa
from lipread.search.beam import beam_search
from lipread.search.ngram import NgramModel
from lipread.search.settings import SearchSettings
from lipread.text.tokens import Tokenizer

WORDS = """\\data\\
ngram 1=6
ngram 2=4
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-0.7\t</s>
-0.6\tTHE\t-0.4
-0.9\tBAT\t-0.2
-0.8\tMAT
-1.1\tBATH\t-0.1

\\2-grams:
-0.1\t<s> THE\t-0.3
-0.5\tTHE BAT\t-0.25
-1.5\tTHE MAT
-0.3\tBAT </s>

\\3-grams:
-0.05\t<s> THE BAT

\\end\\
"""
# By hand, with each back-off written out.
LOG10S = {
    "the bat": -0.1 - 0.05 + (-0.25 - 0.3),
    "the mat": -0.1 + (-0.3 - 1.5) - 0.7,
    "bath the": (-0.5 - 1.1) + (-0.1 - 0.6) + (-0.4 - 0.7),
}
TOKENIZERS = {
    "characters": Tokenizer.from_texts("characters", ["the bat mat"]),
    "words": Tokenizer.from_texts("words", ["the bat mat bath"]),
    "pieces": Tokenizer("pieces", ["<blank>", "<unk>", "▁the", "▁b", "▁m", "at", "h", "▁t"]),
}


@pytest.fixture
def arpa(tmp_path):
    path = tmp_path / "words.arpa"
    path.write_text(WORDS)
    return path


def log10_of(lm, tokens):
    prediction, total = lm.start(), 0
    for token in tokens:
        total += prediction.log_probs[0, token]
        prediction = lm.advance(prediction.states, np.array([token]))
    return (total + prediction.endings[0]) / math.log(10)


@pytest.mark.parametrize("kind", TOKENIZERS)
@pytest.mark.parametrize("text", LOG10S)
def test_the_tokens_of_a_sentence_add_up_to_its_probability(arpa, kind, text):
    tokenizer = TOKENIZERS[kind]
    assert log10_of(NgramModel.read(arpa, tokenizer), tokenizer.encode(text)) == pytest.approx(
        LOG10S[text], abs=1e-3
    )


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_the_language_model_settles_what_the_lips_cannot(arpa, kind):
    tokenizer = TOKENIZERS[kind]
    log_probs = np.logaddexp(say(tokenizer, "the mat") + np.log(0.6), say(tokenizer, "the bat") + np.log(0.4))
    for lm, text in ((None, "the mat"), (NgramModel.read(arpa, tokenizer), "the bat")):
        assert tokenizer.decode(beam_search(log_probs, SearchSettings(beam_size=16), lm)[0].tokens) == text


def test_a_word_outside_the_vocabulary_is_unlikely_but_possible(arpa):
    tokenizer = TOKENIZERS["characters"]
    assert -20 < log10_of(NgramModel.read(arpa, tokenizer), tokenizer.encode("the hem bat")) < -7


@pytest.mark.parametrize(
    ("tokenizer", "names", "tokens"),
    [
        (Tokenizer("characters", ["<blank>", " ", "a", "b"]), ("a", "<space>", "b"), [2, 1, 3]),
        (Tokenizer("characters", ["<blank>", " ", "a", "b"]), ("A", "|", "B"), [2, 1, 3]),
        (Tokenizer("pieces", ["<blank>", "▁a", "a", "▁b"]), ("▁a", "a", "▁b"), [1, 2, 3]),
    ],
)
def test_a_model_may_count_the_reader_s_own_tokens(tmp_path, tokenizer, names, tokens):
    first, second, third = names
    path = tmp_path / "tokens.arpa"
    path.write_text(
        f"\\data\\\nngram 1=3\nngram 2=1\n\\1-grams:\n-0.3 {first} -0.1\n-0.6 {second} -0.2\n-0.7 {third}\n"
        f"\\2-grams:\n-0.15 {first} {second}\n\\end\\\n",
        encoding="utf-8",
    )
    assert log10_of(NgramModel.read(path, tokenizer), tokens) == pytest.approx(-0.3 - 0.15 - 0.9, abs=1e-3)


def test_a_file_as_people_save_it(arpa, tmp_path):
    packed = tmp_path / "words.arpa.gz"
    text = "\ufeffmade by a tool\n\n" + WORDS.replace("\t", " ").replace("\n", " \r\n\r\n")
    packed.write_bytes(gzip.compress(text.encode()))
    assert np.array_equal(Arpa.read(packed).probabilities((0, 2)), Arpa.read(arpa).probabilities((0, 2)))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"the bat\n", "not an ARPA file"),
        (b"mmap lm \xff\xfe", "not UTF-8"),
        (WORDS[: WORDS.index("-1.5")].encode(), "cut short"),
        (WORDS.replace("2=4", "2=3").encode(), "line 18: the counts"),
        (WORDS.replace("-0.8", "-0,8").encode(), "line 11: expected a log-probability"),
        (WORDS.replace("-0.8", "nan").encode(), "not logarithms"),
        (WORDS.replace("THE MAT", "THE CAT").encode(), "line 17: 'CAT' is not among"),
        (WORDS.replace("3=1", "3=900000000").encode(), "past the limit"),
        (WORDS.replace("T", "Ж").encode(), "can spell none"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(arpa, saved, cause):
    arpa.write_bytes(saved)
    with pytest.raises(LipreadError, match=f"words.arpa: .*{cause}"):
        NgramModel.read(arpa, TOKENIZERS["characters"])


@pytest.mark.parametrize("word", ["NEW\u00a0YORK", "\u00a0", "\u3000", "END\u2009", "\x85"])
def test_a_word_may_hold_any_space_but_the_plain_one(arpa, word):
    arpa.write_text(WORDS.replace("MAT", word), encoding="utf-8")
    assert Arpa.read(str(arpa)).vocabulary == ["<s>", "</s>", "THE", "BAT", word, "BATH"]
