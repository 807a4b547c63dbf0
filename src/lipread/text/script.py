"""Written text as it is spoken: its words, and what a speaker would say for each."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from unicode_rbnf import FormatPurpose, RbnfEngine

from lipread.text.normalise import normalise

_NUMBER = re.compile(r"(?P<value>\d{1,3}(?:,\d{3})+(?!\d)|\d+\.\d+|\d+)(?P<ordinal>(?:st|nd|rd|th)\b)?", re.I)
_YEAR = re.compile(r"1[1-9]\d\d|20[1-9]\d")
# Longer numbers, and those with a leading zero, are read out digit by digit.
_DIGIT_BY_DIGIT = re.compile(r"0\d+|[\d.]{10,}")
_CURRENCIES = {
    "$": ("dollar", "dollars", "cents"),
    "€": ("euro", "euros", "cents"),
    "£": ("pound", "pounds", "pence"),
}
_MONEY = re.compile(r"(?P<sign>[$€£])(?P<whole>\d+(?:,\d{3})*)(?:\.(?P<cents>\d\d))?(?![.,]?\d)")
_SYMBOLS = str.maketrans({"%": " percent ", "&": " and ", "°": " degrees ", "+": " plus "})
# What a script holds that nobody says: `[laughs]`, `(aside)`, and an opening `ANN:` or `- Dr. Lee (off):`.
_BRACKETS = ("{}", "[]", "()", "\uff08\uff09", "\u3010\u3011")
DESCRIPTION = re.compile(
    "|".join(rf"\{left}[^\{left}\{right}]*\{right}" for left, right in map(tuple, _BRACKETS))
)
_LABEL = re.compile(r"\W*(?P<name>[^\W\d][\w.'#-]*(?: [\w.'#-]+){0,3})\s*:(?!\S)")


def without_directions(line: str) -> str:
    """The line with a line break for each character of its speaker's label and its stage directions."""
    marked = DESCRIPTION.sub(lambda found: "\n" * len(found[0]), line)
    label = _LABEL.match(marked)
    if label and label["name"][0].isupper() and not any(word[0].islower() for word in label["name"].split()):
        return "\n" * label.end() + marked[label.end() :]
    return marked


def script_words(line: str) -> list[str]:
    """The written words of a line, each with its punctuation. In Chinese or Japanese, a character is one."""
    starts = [start for start, stop in _word_spans(line) if normalise(line[start:stop])]
    return [line[start:stop].strip() for start, stop in pairwise([0, *starts[1:], len(line)]) if starts]


def spoken_form(text: str, language: str = "en") -> str:
    """Normalised text, with its numbers in words, and in English its sums of money and its symbols too."""
    language = language.partition("-")[0]
    if language == "en":
        text = _MONEY.sub(_money_in_words, text).translate(_SYMBOLS)
    return normalise(_NUMBER.sub(lambda number: f" {_in_words(number, language)} ", text))


def marked_unsaid(word: str) -> str:
    """A written word as `[word?]`, inside any punctuation that it has."""
    spoken = [at for at, char in enumerate(word) if unicodedata.category(char)[0] in "LMNS" or char == "%"]
    return f"{word[: spoken[0]]}[{word[spoken[0] : spoken[-1] + 1]}?]{word[spoken[-1] + 1 :]}"


def _money_in_words(money: re.Match[str]) -> str:
    (one, several, small), whole, cents = _CURRENCIES[money["sign"]], money["whole"], int(money["cents"] or 0)
    parts = [f"{whole} {one if whole == '1' else several}"] * (whole != "0" or not cents)
    return f" {' and '.join(parts + [f'{cents} {small}'] * bool(cents))} "


def _word_spans(line: str) -> Iterator[tuple[int, int]]:
    for word in re.finditer(r"\S+", line):
        start = word.start()
        for at in range(start + 1, word.end()):
            if unicodedata.name(line[at], "").startswith(("CJK", "HIRAGANA", "KATAKANA")):
                yield start, at
                start = at
        yield start, word.end()


def _in_words(number: re.Match[str], language: str) -> str:
    value, engine = number["value"], _number_engine(language)
    if engine is None:
        return number[0]
    purpose = FormatPurpose.CARDINAL
    if language == "en" and number["ordinal"] and "." not in value:
        purpose = FormatPurpose.ORDINAL
    elif language == "en" and _YEAR.fullmatch(value):
        purpose = FormatPurpose.YEAR
    value = value.replace(",", "")
    if _DIGIT_BY_DIGIT.fullmatch(value):
        return " ".join(engine.format_number(digit).text for digit in value if digit != ".")
    return engine.format_number(value, purpose).text


@cache
def _number_engine(language: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
