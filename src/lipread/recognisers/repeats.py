"""A sentence whose voice is not tied to its face is read twice: from the sound, and from the lips."""

from collections.abc import Iterable

from lipread.text.segments import Segment


def distinct(readings: Iterable[Segment]) -> list[Segment]:
    """One reading of each sentence: that of both streams, or else the longer, or else the sound's."""
    done: list[Segment] = []
    current: list[Segment] = []
    for each in sorted(readings, key=lambda it: it.start):
        done += [other for other in current if other.end <= each.start]
        current = [other for other in current if other.end > each.start]
        ranked, current = sorted([*current, each], key=_preference), []
        for one in ranked:
            if not any(_repeats(one, other) for other in current):
                current.append(one)
    return done + current


def _preference(reading: Segment) -> tuple[bool, int, bool]:
    return reading.streams != "both", -len(reading.words), reading.streams == "video"


def _repeats(one: Segment, other: Segment) -> bool:
    """Whether two readings at one time are of one sentence. Lips that are out of step say another."""
    if (one.face is None) == (other.face is None) or not (one.sure and other.sure):
        return False
    shared = {word.word for word in one.words} & {word.word for word in other.words}
    return other.streams == "both" or 2 * len(shared) > len(one.words)
