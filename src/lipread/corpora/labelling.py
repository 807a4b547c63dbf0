"""Subtitles for a video from its own sound, so that it can be trained on with no transcript."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.corpora.sidecars import LABEL_NOTE, Video
from lipread.errors import MediaError
from lipread.files import write_text
from lipread.media.decode import Media
from lipread.text.subtitles import write_timed_vtt
from lipread.text.transcript import Segment, Word

# Sound to sentences, with times from its start.
Listener = Callable[[Floats], list[Segment]]

MIN_CONFIDENCE = 0.7
# In seconds. A window ends at the longest pause in `CUT_BETWEEN`, and the rest is heard again in the next.
WINDOW = 24
CUT_BETWEEN = (16, 22)
# After a cut in running speech, the next window starts early, so that its first word is heard whole.
CLEAN_PAUSE, RUN_UP = 0.2, 1.0
LONGEST_CUE = 7.0
_BLOCKS_A_SECOND = 50
_SILENCE = 1e-4


@dataclass(frozen=True)
class Labels:
    kept: list[Segment]
    unsure: list[Segment]


def label_video(video: Video, listen: Listener, min_confidence: float = MIN_CONFIDENCE) -> Labels:
    """Write a `.vtt` beside the video, unless nothing in it is sure."""
    labels = Labels([], [])
    for cue in hear_file(video.path, listen):
        is_kept = min_confidence == 0 or (cue.sure and cue.confidence >= min_confidence)
        (labels.kept if is_kept else labels.unsure).append(cue)
    path = video.path.with_name(f"{video.name}.vtt")
    if labels.kept and not path.exists():  # the user may have saved one since the folder was listed
        write_text(path, write_timed_vtt(labels.kept).replace("\n", f"\n\nNOTE {LABEL_NOTE}\n", 1))
    return labels


def hear_file(path: Path, listen: Listener) -> Iterator[Segment]:
    """Every cue of a file of any length, holding only one window of its sound."""
    media = Media(path)
    if not media.has_audio:
        raise MediaError(f"{path}: there is no sound to label it from")
    gap = np.zeros(SAMPLE_RATE // _BLOCKS_A_SECOND, np.float32)
    blocks = (
        gap if each.sound is None else each.sound for each in media.frames(_BLOCKS_A_SECOND, video=False)
    )
    window: list[Floats] = []
    start = heard = 0.0  # where the window begins in the file, and how much of it the last one covered
    while True:
        window += islice(blocks, WINDOW * _BLOCKS_A_SECOND - len(window))
        if not window:
            return
        sound = np.concatenate(window)
        sentences = listen(sound) if np.abs(sound).max() > _SILENCE else []
        is_last = len(window) < WINDOW * _BLOCKS_A_SECOND
        pause, cut = (0.0, math.inf) if is_last else _longest_pause(sentences)
        for sentence in sentences:
            words = [
                replace(word, start=start + word.start, end=start + word.end)
                for word in sentence.words
                if heard <= (word.start + word.end) / 2 < cut
            ]
            yield from _cues(words, sentence.sure)
        if is_last:
            return
        taken = int((cut if pause >= CLEAN_PAUSE else cut - RUN_UP) * _BLOCKS_A_SECOND)
        start, heard = start + taken / _BLOCKS_A_SECOND, cut - taken / _BLOCKS_A_SECOND
        del window[:taken]


def _longest_pause(sentences: list[Segment]) -> tuple[float, float]:
    """Its length, and a moment in it. Of equal pauses, the latest."""
    earliest, latest = CUT_BETWEEN
    words = [(word.start, word.end) for sentence in sentences for word in sentence.words]
    pauses = [
        (start - end, min(max((end + start) / 2, earliest), latest))
        for (_, end), (start, _) in pairwise([(0.0, 0.0), *words, (WINDOW, WINDOW)])
        if start >= earliest and end <= latest
    ]
    return max(pauses, default=(0.0, latest))


def _cues(words: Sequence[Word], sure: bool) -> Iterator[Segment]:
    """Too long a run is parted at its longest pause, or failing one at the word nearest its middle."""
    if len(words) > 1 and words[-1].end - words[0].start > LONGEST_CUE:
        at = max(
            range(1, len(words)),
            key=lambda at: (round(words[at].start - words[at - 1].end, 2), -abs(2 * at - len(words))),
        )
        yield from _cues(words[:at], sure)
        yield from _cues(words[at:], sure)
    elif words:
        text = " ".join(word.word for word in words)
        confidence = fmean(word.probability for word in words)
        yield Segment(words[0].start, words[-1].end, text, None, confidence, sure, tuple(words))
