"""Whisper's tokens, and how they make words in any script."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from lipread.recognisers.whisper.folder import TOKENS_FILE
from lipread.text.languages import language_code

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BROKEN = "\N{REPLACEMENT CHARACTER}"
# The vocabulary writes each byte as a character: a visible one as itself, and the others from U+0100 on.
_HIDDEN_BYTES = [byte for byte in range(256) if byte <= 0x20 or 0x7F <= byte <= 0xA0 or byte == 0xAD]
_TO_BYTES = dict(enumerate(_HIDDEN_BYTES, 0x100))
_FROM_BYTES = {byte: char for char, byte in _TO_BYTES.items()}
# No token spans two of these pieces: an English suffix, or a run of letters, digits, other signs or spaces.
_PIECE = re.compile(r"'(?:[stmd]|re|ve|ll)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")


@dataclass(frozen=True)
class Spelling:
    """A word, with any space before it and its punctuation, and the positions of its tokens."""

    text: str
    tokens: range
    # Those that are spoken, and so not the punctuation on either side.
    spoken: range


@dataclass(frozen=True)
class _Piece:
    text: str
    tokens: range

    @property
    def is_spoken(self) -> bool:
        return any(unicodedata.category(char)[0] in "LMN" for char in self.text)


class Vocabulary:
    """Turns text into the tokens of a converted model, and its tokens into words."""

    def __init__(self, folder: Path) -> None:
        self._byte_spellings = (folder / TOKENS_FILE).read_text(encoding="utf-8").split("\n")
        config = json.loads((folder / "generation_config.json").read_bytes())
        # Every token after this one is a marker too.
        self.end: int = config["eos_token_id"]
        self.start: int = config["decoder_start_token_id"]
        self.no_speech: int = config["no_timestamps_token_id"] - 1
        self.translate, self.previous = self.no_speech - 4, self.no_speech - 1
        markers, untimed = config.get("lang_to_id", {}), config["no_timestamps_token_id"]
        # What follows the start for each language. A model of English alone has no token for it.
        self.prompts: dict[str, list[int]] = {
            language_code(marker.strip("<|>")): [token, config["task_to_id"]["transcribe"], untimed]
            for marker, token in markers.items()
        } or {"en": [untimed]}
        self.time_zero: int = untimed + 1
        # Brackets, musical notes and the like, with which subtitles describe sounds.
        self.annotations: list[int] = [
            token for token in config.get("suppress_tokens") or () if token < self.end
        ]

    def encode(self, text: str) -> list[int]:
        """The tokens of a text, by byte-pair encoding. Whisper puts a space before its first word too."""
        ids = self._ids
        tokens: list[int] = []
        for piece in _PIECE.findall(text):
            parts = list(piece.encode(errors="replace").decode("latin-1").translate(_FROM_BYTES))
            # A token's number is also the rank of the merge that makes it.
            while merges := [(ids[a + b], at) for at, (a, b) in enumerate(pairwise(parts)) if a + b in ids]:
                _, at = min(merges)
                parts[at : at + 2] = [parts[at] + parts[at + 1]]
            tokens += (ids[part] for part in parts)
        return tokens

    def outside(self, script: str) -> tuple[int, ...]:
        """The tokens with a Chinese character that only the other script has. `script` is Hans or Hant."""
        return self._foreign[script]

    @cached_property
    def _foreign(self) -> dict[str, tuple[int, ...]]:
        """Each script's old encoding lists its characters."""
        texts = [_text(spelling) for spelling in self._byte_spellings[: self.end]]
        chars = {char for char in set("".join(texts)) if _is_unspaced(char)}
        hans, hant = (
            {char for char in chars if char.encode(codec, "ignore")} for codec in ("gb2312", "big5")
        )
        return {
            script: tuple(token for token, text in enumerate(texts) if not wrong.isdisjoint(text))
            for script, wrong in (("Hans", hant - hans), ("Hant", hans - hant))
        }

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {spelling: token for token, spelling in enumerate(self._byte_spellings[: self.end])}

    def spell(self, tokens: Sequence[int]) -> list[Spelling]:
        """The words of these tokens. In a script without spaces, each token of whole characters is one."""
        groups: list[list[_Piece]] = []
        for piece in self._pieces(tokens):
            if not groups or _begins_word(groups[-1][-1].text, piece):
                groups.append([])
            groups[-1].append(piece)
        # Punctuation that stands alone, as in the French "Quoi ?", joins the word before, or the next.
        words: list[list[_Piece]] = []
        for group in groups:
            if not words or all(any(each.is_spoken for each in side) for side in (words[-1], group)):
                words.append([])
            words[-1] += group
        return [
            Spelling("".join(each.text for each in word).rstrip(), _span(word), _span(spoken))
            for word in words
            if (spoken := [each for each in word if each.is_spoken])
        ]

    def _pieces(self, tokens: Sequence[int]) -> Iterator[_Piece]:
        """The shortest runs of tokens that are whole characters. Bytes that make none are dropped."""
        first = 0
        for stop in range(1, len(tokens) + 1):
            text = _text("".join(self._byte_spellings[token] for token in tokens[first:stop]))
            if text and not text.endswith(_BROKEN):
                yield _Piece(text.replace(_BROKEN, ""), range(first, stop))
                first = stop


def _text(spelling: str) -> str:
    return spelling.translate(_TO_BYTES).encode("latin-1").decode(errors="replace")


def _begins_word(before: str, piece: _Piece) -> bool:
    last, first = before[-1], piece.text[0]
    if last.isspace() or first.isspace():
        return not last.isspace()
    after_wide_mark = unicodedata.east_asian_width(last) in ("W", "F") and not last.isalnum()
    return first.isalnum() and (after_wide_mark or _is_unspaced(last) or _is_unspaced(first))


def _span(pieces: Sequence[_Piece]) -> range:
    return range(pieces[0].tokens.start, pieces[-1].tokens.stop)


def _is_unspaced(char: str) -> bool:
    return bool(char) and unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS)
