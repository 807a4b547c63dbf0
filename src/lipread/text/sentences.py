"""Where a written sentence ends, in any script."""

# In Latin, Chinese, Arabic, Urdu, Devanagari, Armenian, Ethiopic, Burmese and Khmer script.
_FULL_STOPS = tuple(".?!\u2026\u3002\uff1f\uff01\u061f\u06d4\u0964\u0589\u1362\u104b\u17d4")
_CLOSERS = "\"')\u00bb\u201d\u2019\u300d "
_TITLES = {"Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Sr.", "Sra.", "Mt.", "vs."}


def ends_sentence(word: str, following: str = "") -> bool:
    """Whether a sentence ends with this word, which has its punctuation, given the word that follows."""
    word = word.strip().rstrip(_CLOSERS)
    initials = all(len(part) == 1 and part.isupper() for part in word.split(".")[:-1]) and word.endswith(".")
    abbreviated = word in _TITLES or (initials and word != "I.")
    return word.endswith(_FULL_STOPS) and not abbreviated and not following.strip()[:1].islower()
