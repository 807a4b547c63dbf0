"""Endpointers for CTC models, whose words become final while the utterance goes on."""

import math
from collections.abc import Iterator
from itertools import pairwise

from lipread.activity.endpointing import CONTEXT_S, EARLY_SILENCE_S, Activity, Endpointer, Settled
from lipread.text.segments import Segment

# A word can outlast the time that an early reading gave it by this much.
_WORD_TAIL_S = 0.16
# Live, the time without a word that makes a complete sentence final.
_EARLY_FINAL_S = 0.16


class IncrementalEndpointer(Endpointer):
    """Words are final once their context has come. `max_duration_s` limits how much may be waiting."""

    def reads_early(self, silent_frames: int) -> bool:
        return True

    def rests(self, silent_frames: int) -> bool:
        return self.live and silent_frames >= round(EARLY_SILENCE_S * self.rate)

    def settle(self, segments: list[Segment], frames: range, silent_frames: int) -> Settled:
        if (whole := super().settle(segments, frames, silent_frames)).frames:
            return whole
        final, cut_s = self._final(segments, frames.start / self.rate, frames.stop / self.rate)
        covered = range(frames.start, min(math.ceil(round(cut_s * self.rate, 3)), frames.stop))
        pending = [each for each in segments if not covered or each.start >= cut_s - _WORD_TAIL_S]
        return Settled(final, covered, pending)

    def _is_complete(self, last: Segment) -> bool:
        return True

    def _split(self, run: range, activity: Activity) -> Iterator[range]:
        yield run

    def _wait_s(self, segment: Segment) -> float:
        return max(self.options.min_silence_s, CONTEXT_S)

    def _final(self, segments: list[Segment], start_s: float, now_s: float) -> tuple[list[Segment], float]:
        """What is final at `now_s`, and the time where the rest begins."""
        for count in range(len(segments), 0, -1):
            last, rest = segments[count - 1], segments[count:]
            if last.words and last.end + self._wait_s(last) <= now_s:
                return segments[:count], _between(last.end, rest[0].start if rest else now_s)
        if now_s - start_s <= self.options.max_duration_s:
            return [], start_s
        halfway_s = now_s - self.options.max_duration_s / 2
        if not segments or segments[0].start > halfway_s:
            return [], halfway_s
        return _cut_between_words(segments[0], now_s, halfway_s)


class SentenceEndpointer(IncrementalEndpointer):
    """Under a grammar, a sure sentence is complete, and final sooner. An unsure one is worth waiting for."""

    def _is_complete(self, last: Segment) -> bool:
        return last.sure

    def _wait_s(self, segment: Segment) -> float:
        if not segment.sure:
            return super()._wait_s(segment)
        return _EARLY_FINAL_S if self.live else self.options.min_silence_s


def _between(end_s: float, next_start_s: float) -> float:
    return end_s + min(max(next_start_s - end_s, 0) / 2, _WORD_TAIL_S)


def _cut_between_words(segment: Segment, now_s: float, halfway_s: float) -> tuple[list[Segment], float]:
    """Cut at the widest gap between words that have all their context, the later the better."""
    merits = {
        count: (before.end > halfway_s, round(after.start - before.end, 2), before.end)
        for count, (before, after) in enumerate(pairwise(segment.words), 1)
        if after.start + CONTEXT_S <= now_s
    }
    if not merits:
        return [segment], segment.end
    count = max(merits, key=merits.__getitem__)
    head = segment.part(0, count)
    return [head], _between(head.end, segment.words[count].start)
