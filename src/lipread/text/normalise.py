"""One spelling for text that is trained on, searched for or scored."""

import re
import unicodedata

_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc", "'''")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_QUOTE_MARK = re.compile(r"(?<![^ '])'|'(?![^ '])")


def normalise(text: str) -> str:
    """Lower case, in any script, with single spaces and no punctuation but apostrophes inside words."""
    text = unicodedata.normalize("NFKC", text).lower().translate(_APOSTROPHES)
    kept = "".join(map(_spoken, _THOUSANDS.sub("", text)))
    return unicodedata.normalize("NFC", " ".join(_QUOTE_MARK.sub(" ", kept).split()))


def _spoken(char: str) -> str:
    category = unicodedata.category(char)
    if char == "'" or category[0] in "LMN":
        return char
    # Soft hyphens and direction marks are invisible, so they do not part a word.
    return "" if category == "Cf" else " "
