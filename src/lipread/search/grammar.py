"""A grammar: the sentences that may be read, as plain text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lipread.errors import LipreadError
from lipread.files import StrPath, read_text
from lipread.text.normalise import normalise

MAX_GRAMMAR_BYTES = 1 << 20
_RULE = re.compile(r"-{3,}")
_OTHER_NOTATION = re.compile(r"[\[\](){}<>=*]")

Phrase = tuple[str, ...]
Lines = list[tuple[int, str]]


@dataclass(frozen=True)
class Slot:
    """One place in a sentence, and the phrases that may fill it."""

    alternatives: tuple[Phrase, ...]
    optional: bool = False


@dataclass(frozen=True)
class Grammar:
    """The sentences that may be read.

    A sentence follows one of the patterns, taking one alternative from each slot in turn.
    """

    patterns: tuple[tuple[Slot, ...], ...]

    @classmethod
    def one_of(cls, phrases: Iterable[str]) -> "Grammar":
        """A choice among whole phrases, as they are written."""
        return cls(((Slot(tuple((phrase,) for phrase in phrases)),),))

    @classmethod
    def parse(cls, text: str) -> "Grammar":
        """One slot a line, with `|` between alternatives and `[ ]` round an optional slot.

        `---` begins another pattern, and `#` a comment. Where a pattern has no `|` and no `[`,
        each of its lines is a whole sentence.
        """
        blocks: list[Lines] = [[]]
        for number, line in enumerate(text.split("\n"), 1):
            content = line.partition("#")[0].strip()
            if _RULE.fullmatch(content):
                blocks.append([])
            elif normalise(content):
                blocks[-1].append((number, content))
        if not any(blocks):
            raise LipreadError("the grammar holds no words")
        return cls(tuple(_pattern(block) for block in blocks if block))

    @classmethod
    def read(cls, path: StrPath) -> "Grammar":
        text = read_text(path, MAX_GRAMMAR_BYTES)
        try:
            return cls.parse(text)
        except LipreadError as error:
            raise LipreadError(f"{path}: {error}") from error

    def without(self, word: str) -> str:
        """The text of this grammar, less each alternative that holds the word and is not its slot's last."""
        patterns = []
        for slots in self.patterns:
            lines = []
            for slot in slots:
                kept = [each for each in slot.alternatives if word not in each] or [*slot.alternatives]
                # Said twice, a lone alternative still reads as a slot, and not as a whole sentence.
                line = " | ".join(" ".join(each) for each in [*kept, kept[0]])
                lines.append(f"[{line}]" if slot.optional else line)
            patterns.append("\n".join(lines))
        return "\n---\n".join(patterns)


def _pattern(lines: Lines) -> tuple[Slot, ...]:
    slots = tuple(_slot(number, line) for number, line in lines)
    if any("|" in line or "[" in line for _, line in lines):
        return slots
    return (Slot(tuple(dict.fromkeys(slot.alternatives[0] for slot in slots))),)


def _slot(number: int, line: str) -> Slot:
    optional = line.startswith("[") and line.endswith("]")
    body = line[1:-1] if optional else line
    if mark := _OTHER_NOTATION.search(body):
        raise LipreadError(
            f"line {number}: {mark[0]!r} has no meaning here; write one slot a line, "
            "with | between alternatives and [ ] round the whole of an optional one"
        )
    alternatives = [tuple(normalise(part).split()) for part in body.split("|")]
    if not all(alternatives):
        raise LipreadError(f"line {number}: an empty alternative; put [ ] round a slot to make it optional")
    return Slot(tuple(dict.fromkeys(alternatives)), optional)
