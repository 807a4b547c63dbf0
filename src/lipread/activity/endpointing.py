"""Endpointing: where utterances begin and end. A recogniser brings the endpointer that suits it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipread.activity.frames import Flags, find_runs, moving_sum, widen
from lipread.activity.lip_motion import is_moving
from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.face.motion import lip_motion
from lipread.text.segments import Segment

# How much of what lies to either side a network needs, to read a frame as it would in the whole input.
CONTEXT_S = 1.2
# Live, the silence after which a complete reading is final.
EARLY_SILENCE_S = 0.28


@dataclass(frozen=True)
class EndpointingOptions:
    """The times by which speech is cut into utterances. For a face, silence means still lips."""

    # The silence that ends an utterance, and how much of it is read on each side.
    min_silence_s: float
    padding_s: float
    # A longer utterance is cut.
    max_duration_s: float

    def __post_init__(self) -> None:
        if min(self.min_silence_s, self.padding_s) < 0 or self.max_duration_s - 2 * self.padding_s < 0.5:
            raise LipreadError("endpointing needs times of 0 or more, and 0.5 s between the paddings")


class Activity(NamedTuple):
    """One speaker's frames that have no final reading yet."""

    first: int
    active: Flags
    # The probability of a voice, or the lips' motion.
    strength: Floats
    of_lips: bool
    # The length of the whole input, once it has ended.
    total_frames: int | None = None


class Settled(NamedTuple):
    """What has become final of an utterance that goes on, the frames that it covers, and the rest."""

    final: list[Segment]
    frames: range
    pending: list[Segment]


class Endpointer:
    """Cuts speech at its silences, and has each utterance read once it has ended."""

    # Less activity than this, just after an utterance, is the mouth closing and is not read.
    min_trailing_s = 0.0

    def __init__(self, options: EndpointingOptions, frame_rate: int, *, live: bool) -> None:
        self.options, self.rate, self.live = options, frame_rate, live
        self.shows_partials = live
        # The frames of silence that end an utterance.
        self.closing_frames = round(options.min_silence_s * frame_rate)

    def utterances(self, activity: Activity) -> list[range]:
        """The frames from each onset to the last activity before a silence."""
        return self._cut(activity, self.closing_frames)

    def reads_early(self, silent_frames: int) -> bool:
        """Whether to read an utterance that may go on, and whose last frames are silent."""
        return self.shows_partials or self.rests(silent_frames)

    def rests(self, silent_frames: int) -> bool:
        """Whether such a reading may turn out to be the whole utterance."""
        return False

    def settle(self, segments: list[Segment], frames: range, silent_frames: int) -> Settled:
        """What is final of an early reading of these frames."""
        if segments and self.rests(silent_frames) and self._is_complete(segments[-1]):
            return Settled(segments, frames, [])
        return Settled([], frames[:0], segments)

    def _is_complete(self, last: Segment) -> bool:
        return last.sure

    def _cut(self, activity: Activity, silence_frames: int) -> list[range]:
        parts = (
            part for run in find_runs(activity.active, silence_frames) for part in self._split(run, activity)
        )
        return [range(part.start + activity.first, part.stop + activity.first) for part in parts]

    def _split(self, run: range, activity: Activity) -> Iterator[range]:
        """An overlong utterance is cut where its activity is least."""
        active, reach, padding_s = activity.active, self.rate // 8, self.options.padding_s
        limit = round((self.options.max_duration_s - 2 * padding_s) * self.rate)
        while len(run) > limit:
            # Smoothing twice ranks a long pause above a short one, and finds its middle.
            busy = moving_sum(moving_sum(np.where(active, activity.strength, 0), reach), reach)
            earliest = run.start + limit * 3 // 5
            # Some frames must follow a cut, or a word that it falls in would be seen only in part.
            latest = max(min(run.start + limit, len(active) - round(padding_s * self.rate)), earliest + 1)
            cut = latest - int(busy[latest:earliest:-1].argmin())
            yield range(run.start, int(np.flatnonzero(active[:cut])[-1]) + 1)
            run = range(cut + int(active[cut:].argmax()), run.stop)
        yield run


class PackingEndpointer(Endpointer):
    """For a recogniser whose every call costs the same: in a file, utterances that fit are read together."""

    def __init__(self, options: EndpointingOptions, frame_rate: int, *, live: bool) -> None:
        super().__init__(options, frame_rate, live=live)
        if not live:
            self.closing_frames = round(options.max_duration_s * frame_rate)


class EveryFrameEndpointer(Endpointer):
    """Takes every frame for speech, so that still lips are read too."""

    def utterances(self, activity: Activity) -> list[range]:
        return super().utterances(activity._replace(active=np.ones_like(activity.active)))


class PhraseEndpointer(Endpointer):
    """For a classifier or a phrase book, which gives one answer for each utterance."""

    min_trailing_s = 0.3
    # A file no longer than this is one utterance, however it pauses.
    single_utterance_s = 4.0

    def __init__(self, options: EndpointingOptions, frame_rate: int, *, live: bool) -> None:
        super().__init__(options, frame_rate, live=live)
        self.shows_partials = False

    def utterances(self, activity: Activity) -> list[range]:
        first, active, strength, of_lips, total = activity
        longest = round(self.single_utterance_s * self.rate)
        if self.live or total is None or total > longest:
            return super().utterances(activity)
        # A take of a few frames can be over before its motion counts as speech.
        if of_lips and not active.any() and is_moving(strength, self.rate, brief=True).any():
            return [range(first, first + len(active))]
        return self._cut(activity, longest)

    def rests(self, silent_frames: int) -> bool:
        return self.live and silent_frames >= round(EARLY_SILENCE_S * self.rate)


ISOLATED_PHRASES = EndpointingOptions(min_silence_s=0.6, padding_s=0.3, max_duration_s=8.6)


def trim_to_speech(crops: Pixels, frame_rate: int) -> Pixels:
    """One isolated phrase, cut as the pipeline cuts it. If the lips never move, it is left whole."""
    for run in find_runs(is_moving(lip_motion(crops), frame_rate), max_gap=len(crops)):
        take = widen(run, round(ISOLATED_PHRASES.padding_s * frame_rate), range(len(crops)))
        return crops[take.start : take.stop]
    return crops
