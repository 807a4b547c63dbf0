"""The words that were spoken, out of a transcript that also describes."""

from collections.abc import Iterable

from lipread.text.normalise import normalise
from lipread.text.script import DESCRIPTION
from lipread.text.segments import Word


def spoken_text(text: str) -> str:
    """Normalised text, without what stands in brackets."""
    return normalise(DESCRIPTION.sub(" ", text))


def spoken_lines(text: str) -> list[str]:
    """The spoken text of each line, which may be empty. A description may run over several."""
    plain = DESCRIPTION.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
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
