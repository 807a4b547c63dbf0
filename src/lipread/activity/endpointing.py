"""Where speech begins and ends, and where a stretch that is still going on may be cut."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from lipread.activity.lip_motion import Flags, is_moving, lip_motion
from lipread.arrays import Pixels
from lipread.text.transcript import Segment, Word

# Everything here is in seconds.
# What a network sees on each side of the frames whose output is kept.
CONTEXT = 1.2
# Live, lips that have been still this long have finished, if the reading agrees.
REST = 0.28
# A file no longer than this is one take, however its lips pause.
SHORT_TAKE = 4.0
_TAKE_MARGIN = 0.3
# A word that is held can outlast its first reading by this much.
_WORD_TAIL = 0.16


@dataclass(frozen=True)
class Rhythm:
    """How one kind of model wants speech to be cut."""

    # Stillness that ends a stretch of speech, and the stillness that is kept on each side of it.
    pause: float
    margin: float
    # A stretch is cut by force once this much of it is unsettled.
    longest: float
    # Whether a sure reading is known to be complete, so that an unsure one is worth waiting for.
    closed: bool


SENTENCES = Rhythm(pause=2.0, margin=0.8, longest=15.0, closed=True)
FREE_SPEECH = Rhythm(pause=0.8, margin=0.4, longest=8.0, closed=False)
TAKES = Rhythm(pause=0.6, margin=_TAKE_MARGIN, longest=8.0, closed=True)


def find_stretches(active: Flags, pause: int, first: int = 0) -> list[range]:
    """The frames from each onset to the last activity before a pause. `active[0]` is frame `first`."""
    frames = np.flatnonzero(active) + first
    groups = np.split(frames, np.flatnonzero(np.diff(frames) > pause) + 1)
    return [range(group[0], group[-1] + 1) for group in groups if len(group)]


def widen(frames: range, by: int, within: range) -> range:
    return range(max(frames.start - by, within.start), min(frames.stop + by, within.stop))


def trim_to_speech(crops: Pixels, frame_rate: int) -> Pixels:
    """One take, cut as a reader cuts it. If the lips never move, it is left whole."""
    for stretch in find_stretches(is_moving(lip_motion(crops), frame_rate), pause=len(crops)):
        take = widen(stretch, round(_TAKE_MARGIN * frame_rate), range(len(crops)))
        return crops[take.start : take.stop]
    return crops


def settle(
    segments: list[Segment], start: float, now: float, rhythm: Rhythm, wait: float
) -> tuple[list[Segment], float]:
    """Of a reading that runs from `start` and goes on at `now`, what is final and where the rest begins.

    A sure sentence is final `wait` seconds after its last word.
    """
    for count in range(len(segments), 0, -1):
        last, rest = segments[count - 1], segments[count:]
        patience = wait if last.sure and rhythm.closed else max(rhythm.pause, CONTEXT)
        if last.words and last.end + patience <= now:
            return segments[:count], _between(last.end, rest[0].start if rest else now)
    if now - start <= rhythm.longest:
        return [], start
    if not segments or segments[0].start > now - rhythm.longest / 2:
        return [], now - rhythm.longest / 2
    return _cut_by_force(segments[0], now, rhythm)


def shift(segment: Segment, seconds: float) -> Segment:
    def moved(time: float) -> float:
        return round(time + seconds, 3)

    words = tuple(replace(word, start=moved(word.start), end=moved(word.end)) for word in segment.words)
    return replace(segment, start=moved(segment.start), end=moved(segment.end), words=words)


def overlap(one: Segment, other: Segment) -> float:
    return min(one.end, other.end) - max(one.start, other.start)


def _between(end: float, next_start: float) -> float:
    return end + min(max(next_start - end, 0) / 2, _WORD_TAIL)


def _cut_by_force(segment: Segment, now: float, rhythm: Rhythm) -> tuple[list[Segment], float]:
    """Cut at the widest gap between words that have all their context, the later the better."""

    def merit(pair: tuple[Word, Word]) -> tuple[bool, float, float]:
        before, after = pair
        return before.end > now - rhythm.longest / 2, round(after.start - before.end, 2), before.end

    gaps = [pair for pair in pairwise(segment.words) if pair[1].start + CONTEXT <= now]
    if not gaps:
        return [segment], segment.end
    before, after = max(gaps, key=merit)
    words = segment.words[: segment.words.index(before) + 1]
    first_part = replace(segment, end=before.end, text=" ".join(word.word for word in words), words=words)
    return [first_part], _between(before.end, after.start)
