import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipread.errors import LipreadError
from lipread.text.normalise import normalise
from lipread.text.tokens import Tokenizer

TEXTS = ["The cat's on the mat.", "Déjà vu, the other café", "привет мир", "你好 世界"]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("  Hello,\tWORLD!\r\n", "hello world"),
        ("don\u2019t say 'no'", "don't say no"),
        ("cafe\u0301 well-known", "café well known"),
        ("\ufeffsoft\u00adhyphen\u00a0２", "softhyphen 2"),  # noqa: RUF001
        ("नमस्ते।", "नमस्ते"),
    ],
)
def test_normalising(typed, plain):
    assert normalise(typed) == plain


@given(st.text())
def test_normalising_twice_changes_nothing(text):
    assert normalise(normalise(text)) == normalise(text)


@pytest.mark.parametrize("kind", ["characters", "words", "pieces"])
def test_text_comes_back_from_its_tokens(kind):
    tokenizer = Tokenizer.from_texts(kind, TEXTS, size=50)
    for text in TEXTS:
        ids = tokenizer.encode(text)
        assert 0 not in ids
        assert tokenizer.decode(ids) == normalise(text)


def test_pieces_are_shorter_than_characters_and_spell_new_words():
    tokenizer = Tokenizer.from_texts("pieces", ["the other mother", "the brother there"] * 20, size=20)
    assert len(tokenizer) <= 20
    assert len(tokenizer.encode("the other")) < len("the other") / 2
    assert tokenizer.decode(tokenizer.encode("both moth")) == "both moth"


def test_too_few_pieces_are_refused():
    with pytest.raises(LipreadError, match="too few"):
        Tokenizer.from_texts("pieces", TEXTS, size=5)


def test_pieces_are_used_without_sentencepiece():
    code = (
        "import sys; sys.modules['sentencepiece'] = None; from lipread.text.tokens import Tokenizer;"
        "t = Tokenizer('pieces', ['<blank>', '<unk>', '\\u2581A', 'B', '\\u2581AB', '<eos>']);"
        "print(t.encode('ab abb'), t.decode([2, 1, 3, 4, 5]))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[4, 4, 3] ab ab"


@pytest.mark.parametrize("kind", ["characters", "words", "pieces"])
def test_a_word_that_cannot_be_spelt_is_named(kind):
    with pytest.raises(LipreadError, match="cannot spell 'catz'"):
        Tokenizer.from_texts(kind, TEXTS).encode("the catz")


def test_classes_keep_their_names_and_have_no_blank():
    tokenizer = Tokenizer.from_texts("classes", ["Thank you!", "Begin", "Begin"])
    assert tokenizer.encode("Begin") == [0]
    assert tokenizer.decode([1]) == "Thank you!"
