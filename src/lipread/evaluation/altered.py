"""Copies of a clip for calibration: some harder to read, and some that no longer say its sentence."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Integers, Pixels
from lipread.evaluation.samples import Sample
from lipread.media.noise import babble, mix
from lipread.text.segments import Word

Kind = Literal[
    "clean",
    "strained",
    "reversed",
    "reordered",
    "cut short",
    "word missing",
    "word barred",
    "slowed",
    "other speech",
]
ONE_WORD_FAULTS: tuple[Kind, ...] = ("word missing", "word barred")


class Copy(NamedTuple):
    """An altered clip."""

    kind: Kind
    sample: Sample
    text: str  # what it says now; empty if that is no words at all


def strain(sample: Sample, rng: np.random.Generator) -> Sample:
    """Give a clip worse light, aim and sound. Held-out clips alone hold too few mistakes to fit on."""
    video = None if sample.video is None else _strain_video(sample.video, rng)
    audio = None if sample.audio is None else _strain_audio(sample.audio, rng)
    return Sample(video, audio, sample.boundaries)


def spoil(sample: Sample, words: Sequence[Word], frame_rate: int, rng: np.random.Generator) -> Iterator[Copy]:
    """The clip backwards and, given the times of enough words, with them reordered and with some gone."""
    video = None if sample.video is None else sample.video[::-1].copy()
    audio = None if sample.audio is None else sample.audio[::-1].copy()
    yield Copy("reversed", Sample(video, audio, sample.boundaries), "")
    if len(words) < 3:
        return
    first, count = rng.integers(2), rng.integers(max(1, len(words) // 3), len(words) - 1)
    remaining = np.arange(count) + first * (len(words) - count)
    yield from _rearrange("reordered", sample, words, rng.permutation(len(words)), frame_rate)
    yield from _rearrange("cut short", sample, words, remaining, frame_rate)


def slow_down(sample: Sample, frame_rate: int) -> Sample:
    """At half speed and the same pitch: each frame, and its sound, comes twice."""
    return _splice(sample, np.arange(sample.frames(frame_rate)).repeat(2), frame_rate)


def omit_word(
    sample: Sample, words: Sequence[Word], frame_rate: int, rng: np.random.Generator
) -> Iterator[Copy]:
    """The clip with a word cut from its middle, if it has the times of enough words."""
    if len(words) >= 3:
        order = np.delete(np.arange(len(words)), rng.integers(1, len(words) - 1))
        yield from _rearrange("word missing", sample, words, order, frame_rate)


def _rearrange(
    kind: Kind, sample: Sample, words: Sequence[Word], order: Integers, frame_rate: int
) -> Iterator[Copy]:
    frames = sample.frames(frame_rate)
    edges = [min(round(time * frame_rate), frames) for time in (*(w.start for w in words), words[-1].end)]
    spans = [(0, edges[0]), *((edges[index], edges[index + 1]) for index in order), (edges[-1], frames)]
    chosen = np.concatenate([np.arange(*span) for span in spans])
    if len(chosen):
        yield Copy(kind, _splice(sample, chosen, frame_rate), " ".join(words[i].word for i in order))


def _splice(sample: Sample, frames: Integers, frame_rate: int) -> Sample:
    video = None if sample.video is None else sample.video[frames]
    if sample.audio is None:
        return Sample(video, None)
    edges = (np.stack([frames, frames + 1], 1) * SAMPLE_RATE / frame_rate).round().astype(int)
    return Sample(video, np.concatenate([sample.audio[start:stop] for start, stop in edges.tolist()]))


def _strain_video(video: Pixels, rng: np.random.Generator) -> Pixels:
    height, width = video.shape[1:3]
    corners = np.array([[0, 0], [width, 0], [0, height]], np.float32)
    moved = corners + rng.normal(0, 0.1, (3, 2)) * (width, height)
    warp = cv2.getAffineTransform(corners, moved.astype(np.float32))
    tones = ((np.arange(256) / 255) ** rng.lognormal(0, 0.4) * 255).astype(np.uint8)
    blur = rng.uniform(0.003, 0.025) * width
    # A slower camera, whose frames are repeated to fill the rate.
    rate = rng.uniform(0.45, 1)
    shown = np.minimum((np.arange(len(video)) * rate).round() / rate, len(video) - 1).round().astype(int)
    frames = (cv2.warpAffine(video[i], warp, (width, height), borderMode=cv2.BORDER_REPLICATE) for i in shown)
    return np.array([cv2.LUT(cv2.GaussianBlur(frame, (0, 0), blur), tones) for frame in frames], np.uint8)


def _strain_audio(audio: Floats, rng: np.random.Generator) -> Floats:
    # Backwards, the clip's own voice makes babble with no words in it.
    return mix(audio, babble([audio[::-1]] * 6, len(audio), rng), rng.uniform(-8, 8))
