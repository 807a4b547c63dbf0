"""What each word of a reading rested on, found by hiding frames and pixels and running the model again.

Like the saliency of LipNet (Assael et al., 2016), it follows each word's tokens in the frames where they were
read. It needs no gradients, so it runs on the exported network.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from lipread.arrays import Floats, Integers
from lipread.evaluation.samples import Sample
from lipread.recognisers.model import ModelRecogniser, streams_of
from lipread.runtime.network import count_frames, without_padding
from lipread.search.greedy import greedy_search
from lipread.search.hypothesis import FLOOR, WordSpan
from lipread.search.trellis import Trellis
from lipread.text.tokens import BLANK, Tokenizer

# The network runs once for each frame, so the time grows with the square of the length.
LONGEST_S = 15.0
HIDDEN_FRAMES = 3
# Patches lie on a grid with this many to a side, and overlap their neighbours by half.
PATCHES = 12


@dataclass(frozen=True)
class WordSaliency:
    """One word, and how far the log-odds of its tokens fall as each part of the clip is hidden."""

    span: WordSpan
    frames: dict[str, Floats]  # [frames], for each stream that was read
    pixels: Floats | None  # [height, width] of the crop

    def weightiest_frames(self, stream: str) -> range:
        """The run of frames round the one that mattered most, in which each mattered half as much or more."""
        falls = self.frames[stream]
        peak = int(falls.argmax())
        weak = np.flatnonzero(falls < min(falls[peak] / 2, falls[peak]))
        return range(weak[weak < peak].max(initial=-1) + 1, weak[weak > peak].min(initial=len(falls)))


@dataclass(frozen=True)
class Explanation:
    """A model's reading of one clip, with the evidence for each word."""

    model: str
    sample: Sample
    frame_rate: int
    tokens: tuple[str, ...]
    probabilities: Floats  # [frames, tokens], or [classes] from a classifier
    words: list[WordSaliency]


class _Target(NamedTuple):
    """The rows of the network's output in which a word was read, and its token in each."""

    rows: Integers
    tokens: Integers


def explain(
    reader: ModelRecogniser, sample: Sample, progress: Callable[[float, float | None], None] | None = None
) -> Explanation:
    """Read a clip, and measure how much each word owes to each frame and to each part of the picture."""
    info, video, audio = reader.info, sample.video, sample.audio
    frames = count_frames(info, video, audio)
    outputs = reader.network.run(video, audio, sample.boundaries)
    sentences = reader.search(outputs, frames, True, reader.scale(streams_of(video, audio)).gaps)
    spans = [span for sentence in sentences for span in sentence.words]
    shown = outputs.log_probs if info.head == "classes" else without_padding(outputs.log_probs, frames)
    explanation = Explanation(info.name, sample, info.frame_rate, info.tokens, np.exp(shown), [])
    if not spans:
        return explanation
    targets = [_target(span, outputs.log_probs, frames, reader.tokenizer) for span in spans]
    whole = _log_odds(outputs.log_probs, targets)
    streams = [name for name in ("video", "audio") if getattr(sample, name) is not None]
    runs, done = frames * len(streams) + (video is not None) * PATCHES**2, 0

    def falls(hidden: Iterator[Sample]) -> Floats:
        """[words, samples]."""
        nonlocal done
        rows = []
        for each in hidden:
            log_probs = reader.network.run(each.video, each.audio, each.boundaries).log_probs
            rows.append(whole - _log_odds(log_probs, targets))
            done += 1
            if progress:
                progress(done, runs)
        return np.stack(rows, 1)

    by_frame = {stream: falls(_hide_frames(sample, stream, frames)) for stream in streams}
    by_pixel: list[Floats | None] = [None] * len(spans)
    if video is not None:
        grids = falls(_hide_patches(sample)).reshape(-1, PATCHES, PATCHES)
        size = video.shape[2], video.shape[1]
        by_pixel = [np.asarray(cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)) for grid in grids]
    words = [
        WordSaliency(span, {stream: by_frame[stream][at] for stream in streams}, by_pixel[at])
        for at, span in enumerate(spans)
    ]
    return replace(explanation, words=words)


def _target(span: WordSpan, log_probs: Floats, frames: int, tokenizer: Tokenizer) -> _Target:
    if tokenizer.kind == "classes":
        return _Target(np.array([0]), np.array(tokenizer.encode(span.word)))
    rows = np.arange(span.start, span.stop) + (len(log_probs) - frames) // 2
    # Pieces can spell a word in several ways, and the model's own is the one to follow.
    greedy = greedy_search(log_probs[rows])
    tokens = greedy if tokenizer.decode(greedy) == span.word else tokenizer.encode(span.word)
    trellis = Trellis.chain(tokens)
    path = trellis.best_path(np.maximum(log_probs[rows], FLOOR, dtype=np.float32))
    # A search may have spelt the word in fewer frames than this spelling takes.
    columns = log_probs[rows].argmax(1) if path is None else trellis.columns[path]
    spoken = columns != BLANK if (columns != BLANK).any() else np.ones(len(rows), bool)
    return _Target(rows[spoken], columns[spoken])


def _log_odds(log_probs: Floats, targets: list[_Target]) -> Floats:
    """Of each word's tokens, on average. A probability would hardly move while the model was still sure."""
    odds = []
    for rows, tokens in targets:
        rivals = np.maximum(np.atleast_2d(log_probs)[rows], FLOOR)
        places = np.arange(len(rows)), tokens
        own = rivals[places]
        rivals[places] = -np.inf
        odds.append((own - np.logaddexp.reduce(rivals, axis=1)).mean())
    return np.array(odds, np.float32)


def _hide_frames(sample: Sample, stream: str, frames: int) -> Iterator[Sample]:
    """Round each frame in turn, the face is held still or the sound is silent."""
    given = getattr(sample, stream)
    filler = np.median(given, 0) if stream == "video" else 0
    for frame in range(frames):
        start, stop = max(frame - HIDDEN_FRAMES // 2, 0), frame + HIDDEN_FRAMES // 2 + 1
        hidden = given.copy()
        hidden[start * len(given) // frames : stop * len(given) // frames] = filler
        yield replace(sample, **{stream: hidden})


def _hide_patches(sample: Sample) -> Iterator[Sample]:
    """Each patch in turn becomes a still blur throughout, which has neither movement nor shape."""
    assert sample.video is not None
    video = sample.video.astype(np.float32)
    height, width = video.shape[1:3]
    blur = cv2.GaussianBlur(np.median(video, 0), (0, 0), max(height, width) / 8)
    # Soft edges, since a hard one would itself be something to see.
    down, across = (
        np.clip(
            1.5 - np.abs((np.arange(side) + 0.5) * PATCHES / side - np.arange(PATCHES)[:, None] - 0.5), 0, 1
        )
        for side in (height, width)
    )
    change = blur - video
    for row, column in product(down, across):
        mask = np.outer(row, column).astype(np.float32).reshape(height, width, *[1] * (video.ndim - 3))
        yield replace(sample, video=(video + mask * change + 0.5).astype(np.uint8))
