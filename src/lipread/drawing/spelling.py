"""From spelling to phonemes: a short dictionary, and rough rules of English for every other word."""

import re
import unicodedata

_DICTIONARY_TEXT = """
a EH IH, b B IY, c S IY, d D IY, e IY, f EH F, g JH IY, h EH IH CH, i AA IH, j JH EH IH, k K EH IH,
l EH L, m EH M, n EH N, o AH UH, p P IY, q K Y UW, r AA R, s EH S, t T IY, u Y UW, v V IY,
w D AH B L Y UW, x EH K S, y W AA IH, z Z EH D,
zero Z IH R AH UH, one W AH N, two T UW, three TH R IY, four F AO, five F AA IH V, six S IH K S,
seven S EH V AH N, eight EH IH T, nine N AA IH N,
again AH G EH N, are AA, by B AA IH, come K AH M, do D UW, give G IH V, have HH AE V, is IH Z, of AH V,
please P L IY Z, some S AH M, that DH AE T, the DH AH, there DH EH AH, they DH EH IH, this DH IH S, to T UW,
was W AH Z, water W AO T AH, what W AO T, where W EH AH, who HH UW, with W IH DH, you Y UW
"""
_DICTIONARY = {word: sounds for word, *sounds in map(str.split, _DICTIONARY_TEXT.split(","))}
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

_LONG = "(?=[^aeiou]e[sd]?$)"  # a vowel that a silent final e lengthens
# The first rule that matches at a position wins.
_RULES = {
    "tion": "SH AH N", "sion": "ZH AH N", "igh": "AA IH", "t?ch": "CH", "sh": "SH", "th": "TH", "ph": "F",
    "wh": "W", "ng": "NG", "ck": "K", "qu": "K W", "^kn": "N", "^wr": "R", "gh": "",
    "ee|ea|ie": "IY", "oo|ue|ew": "UW", "ai|ay|ei|ey": "EH IH", "oa|o$": "AH UH", "ou|ow": "AA UH",
    "oi|oy": "AO IH", "au|aw|or": "AO", "ar": "AA", "[eiu]r": "ER",
    f"a{_LONG}": "EH IH", f"e{_LONG}": "IY", f"[iy]{_LONG}": "AA IH", f"o{_LONG}": "AH UH", f"u{_LONG}": "UW",
    "(?<=^.)e$": "IY", "e$": "", "(?<=^.)y$": "AA IH", "y$": "IY", "y(?=[aeiou])": "Y",
    "a": "AE", "e": "EH", "[iy]": "IH", "o": "AO", "u": "AH",
    "c(?=[eiy])": "S", "c+|q": "K", "g(?=e$)|j": "JH", "x": "K S", "h": "HH",
    **{f"{letter}+": letter.upper() for letter in "bdfgklmnprstvwz"},
}  # fmt: skip
_RULE_PATTERN = re.compile("|".join(f"({pattern})" for pattern in _RULES))
_RULE_SOUNDS = [sounds.split() for sounds in _RULES.values()]
_SYLLABLES = ("ma", "ti", "so", "ku", "le", "fa", "shi", "wo", "pe", "nu", "ra")


def pronounce(word: str) -> list[str]:
    """The phonemes of one written word; none if it is only punctuation."""
    latin = "".join(map(_to_latin, unicodedata.normalize("NFKD", word.casefold())))
    return [sound for part in latin.split() for sound in _DICTIONARY.get(part) or _by_rule(part)]


def _to_latin(char: str) -> str:
    if char.isdecimal():
        return f" {_DIGITS[int(char)]} "
    if not char.isalpha():
        return ""
    # Other scripts get a made-up syllable for each letter, so that different words still look different.
    return char if char.isascii() else _SYLLABLES[ord(char) % len(_SYLLABLES)]


def _by_rule(word: str) -> list[str]:
    rules = [match.lastindex for match in _RULE_PATTERN.finditer(word) if match.lastindex]
    return [sound for rule in rules for sound in _RULE_SOUNDS[rule - 1]] or ["AH"]
