"""Where a written sentence ends, and how sentences are joined, in any script."""

import unicodedata
from collections.abc import Iterable

# In Latin, Chinese, Arabic, Urdu, Devanagari, Armenian, Ethiopic, Burmese and Khmer script.
_FULL_STOPS = tuple(".?!\u2026\u3002\uff1f\uff01\u061f\u06d4\u0964\u0589\u1362\u104b\u17d4")
_CLOSERS = "\"')\u00bb\u201d\u2019\u300d "
_TITLES = {"Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Sr.", "Sra.", "Mt.", "vs."}


def ends_sentence(word: str, following: str = "") -> bool:
    """Whether a sentence ends with this word, which has its punctuation, given the word that follows."""
    word = word.strip().rstrip(_CLOSERS)
    return word.endswith(_FULL_STOPS) and not is_abbreviation(word) and not following.strip()[:1].islower()


def is_abbreviation(word: str) -> bool:
    """Whether a word is a title or initials, whose full stop ends nothing."""
    initials = all(len(part) == 1 and part.isupper() for part in word.split(".")[:-1]) and word.endswith(".")
    return word in _TITLES or (initials and word != "I.")


def join_sentences(sentences: Iterable[str]) -> str:
    """One text of several sentences, with a space between them except within Chinese or Japanese."""
    parts: list[str] = []
    for sentence in filter(None, sentences):
        if parts and not _needs_no_space(parts[-1], sentence):
            parts.append(" ")
        parts.append(sentence)
    return "".join(parts)


def _needs_no_space(before: str, after: str) -> bool:
    """A full-width mark has its space built in. Whisper also ends Chinese sentences with narrow ones."""
    last = before.rstrip(_CLOSERS + ",.?!")[-1:]
    return _is_full_width(last) and (not last.isalnum() or _is_full_width(after.lstrip('"\u201c')[:1]))


def _is_full_width(char: str) -> bool:
    """Korean is as wide as Chinese and Japanese, but is written with spaces."""
    is_wide = bool(char) and unicodedata.east_asian_width(char) in ("W", "F")
    return is_wide and not unicodedata.name(char, "").startswith("HANGUL")
