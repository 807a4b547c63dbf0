"""Endpointing: where utterances begin and end, and where one that goes on may be cut."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lipread.activity.frames import Flags, find_runs, moving_sum, widen
from lipread.activity.lip_motion import is_moving
from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.face.motion import lip_motion
from lipread.text.transcript import Segment


@dataclass(frozen=True)
class EndpointingOptions:
    """How a recogniser wants speech to be cut. For a face, silence means still lips."""

    # The silence that ends an utterance, and how much of it is read on each side.
    min_silence_s: float
    padding_s: float
    # A longer utterance is cut. An `incremental` one is cut once this much of it is not yet final.
    max_duration_s: float
    # Words become final while the utterance goes on, once `context_s` of it follows them.
    incremental: bool = False
    context_s: float = 1.2
    # A word can outlast the time that an incremental reading gave it by this much.
    word_tail_s: float = 0.16
    # A sure reading is known to be complete, so it is final sooner, and an unsure one is worth waiting for.
    sure_is_complete: bool = False
    # Live, the silence after which a complete reading is final. None always waits for `min_silence_s`.
    early_silence_s: float | None = None
    # Live, the time without a word that makes a sure, complete and incremental reading final.
    early_final_s: float = 0.16
    # Live, whether the words so far are shown.
    partial_results: bool = True
    # In a file, utterances are read together while they fit in `max_duration_s`, as each call costs the same.
    pack_utterances: bool = False
    # A file no longer than this is one utterance, however it pauses.
    single_utterance_s: float = 0.0
    # Less activity than this, just after an utterance, is the mouth closing and is not read.
    min_trailing_s: float = 0.0
    # False takes every frame for speech, so that still lips are read too.
    skip_silence: bool = True

    def __post_init__(self) -> None:
        if min(self.min_silence_s, self.padding_s) < 0 or self.max_duration_s - 2 * self.padding_s < 0.5:
            raise LipreadError("endpointing needs times of 0 or more, and 0.5 s between the paddings")


# For a classifier or a phrase book, which gives one answer for each utterance.
ISOLATED_PHRASES = EndpointingOptions(
    min_silence_s=0.6,
    padding_s=0.3,
    max_duration_s=8.6,
    sure_is_complete=True,
    early_silence_s=0.28,
    partial_results=False,
    single_utterance_s=4.0,
    min_trailing_s=0.3,
)


def find_utterances(
    active: Flags, strength: Floats, first: int, frame_rate: int, options: EndpointingOptions, *, live: bool
) -> list[range]:
    """The frames from each onset to the last activity before a silence. Both arrays start at frame `first`.

    `strength` is the voice's probability or the lips' motion. An overlong utterance is cut where it is least.
    """
    active = active | (not options.skip_silence)
    silence_s = options.max_duration_s if options.pack_utterances and not live else options.min_silence_s
    runs = find_runs(active, round(silence_s * frame_rate))
    if not options.incremental:
        runs = [part for run in runs for part in _split(run, active, strength, frame_rate, options)]
    return [range(run.start + first, run.stop + first) for run in runs]


def _split(
    run: range, active: Flags, strength: Floats, frame_rate: int, options: EndpointingOptions
) -> Iterator[range]:
    limit = round((options.max_duration_s - 2 * options.padding_s) * frame_rate)
    while len(run) > limit:
        # Smoothing twice ranks a long pause above a short one, and finds its middle.
        busy = moving_sum(moving_sum(np.where(active, strength, 0), frame_rate // 8), frame_rate // 8)
        earliest = run.start + limit * 3 // 5
        # Some frames must follow a cut, or a word that it falls in would be seen only in part.
        latest = max(
            min(run.start + limit, len(active) - round(options.padding_s * frame_rate)), earliest + 1
        )
        cut = latest - int(busy[latest:earliest:-1].argmin())
        yield range(run.start, int(np.flatnonzero(active[:cut])[-1]) + 1)
        run = range(cut + int(active[cut:].argmax()), run.stop)
    yield run


def trim_to_speech(crops: Pixels, frame_rate: int) -> Pixels:
    """One isolated phrase, cut as the pipeline cuts it. If the lips never move, it is left whole."""
    for run in find_runs(is_moving(lip_motion(crops), frame_rate), max_gap=len(crops)):
        take = widen(run, round(ISOLATED_PHRASES.padding_s * frame_rate), range(len(crops)))
        return crops[take.start : take.stop]
    return crops


def final_segments(
    segments: list[Segment], start_s: float, now_s: float, options: EndpointingOptions, *, live: bool
) -> tuple[list[Segment], float]:
    """Of an incremental reading that goes on at `now_s`, what is final and the time where the rest begins."""
    for count in range(len(segments), 0, -1):
        last, rest = segments[count - 1], segments[count:]
        if last.sure and options.sure_is_complete:
            wait_s = options.early_final_s if live else options.min_silence_s
        else:
            wait_s = max(options.min_silence_s, options.context_s)
        if last.words and last.end + wait_s <= now_s:
            return segments[:count], _between(last.end, rest[0].start if rest else now_s, options)
    if now_s - start_s <= options.max_duration_s:
        return [], start_s
    halfway_s = now_s - options.max_duration_s / 2
    if not segments or segments[0].start > halfway_s:
        return [], halfway_s
    return _cut_between_words(segments[0], now_s, halfway_s, options)


def _between(end_s: float, next_start_s: float, options: EndpointingOptions) -> float:
    return end_s + min(max(next_start_s - end_s, 0) / 2, options.word_tail_s)


def _cut_between_words(
    segment: Segment, now_s: float, halfway_s: float, options: EndpointingOptions
) -> tuple[list[Segment], float]:
    """Cut at the widest gap between words that have all their context, the later the better."""
    merits = {
        count: (before.end > halfway_s, round(after.start - before.end, 2), before.end)
        for count, (before, after) in enumerate(pairwise(segment.words), 1)
        if after.start + options.context_s <= now_s
    }
    if not merits:
        return [segment], segment.end
    count = max(merits, key=merits.__getitem__)
    head = segment.part(0, count)
    return [head], _between(head.end, segment.words[count].start, options)
