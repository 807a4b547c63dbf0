"""The words that were spoken, out of a transcript that also describes."""

import re
from collections.abc import Iterable

from lipread.text.normalise import normalise
from lipread.text.segments import Word

# {LG}, [applause] and (laughs), in Western or full-width brackets.
_BRACKETS = {"{": "}", "[": "]", "(": ")", "\uff08": "\uff09", "\u3010": "\u3011"}
_DESCRIPTION = re.compile(
    "|".join(rf"\{left}[^\{left}\{right}]*\{right}" for left, right in _BRACKETS.items())
)


def spoken_text(text: str) -> str:
    return normalise(_DESCRIPTION.sub(" ", text))


def spoken_lines(text: str) -> list[str]:
    """One for each line, which may be empty. A description may run over several."""
    plain = _DESCRIPTION.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    return [normalise(line) for line in plain.split("\n")]


def spoken_words(words: Iterable[Word], text: str) -> tuple[Word, ...]:
    """The times of the words of `text`, or none unless they are all there. Parts of a word share its time."""
    parts = []
    for word in words:
        names = spoken_text(word.word).split()
        step = (word.end - word.start) / max(len(names), 1)
        parts += [
            Word(name, word.start + at * step, word.start + (at + 1) * step) for at, name in enumerate(names)
        ]
    return tuple(parts) if [part.word for part in parts] == text.split() else ()
