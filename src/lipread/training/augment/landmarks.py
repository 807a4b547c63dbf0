"""Other speakers' lip shapes from the ones at hand, and the stillness round a sentence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lipread.arrays import Floats
from lipread.training.augment.excerpt import UNKNOWN, Excerpt, Span

# At full strength, as deviations: of the logarithm of each number's range, of how much of each number
# leaks into each other one, and of a tracker's jitter and offset.
_GAIN, _LEAK, _JITTER, _OFFSET = 0.15, 0.06, 0.1, 0.15
# A resting mouth moves to a new pose about this often, in frames.
_REST_FRAMES = (3, 12)
_SCRAP_FRAMES = (3, 9)


def vary_shapes(shapes: Floats, strength: float, rng: Generator) -> Floats:
    """Make one speaker's lip shapes into those of a made-up one."""
    width, still = shapes.shape[1], shapes.mean(0)
    gains = np.exp(rng.normal(0, _GAIN * strength, width) + rng.normal(0, _GAIN * strength))
    mixing = np.diag(gains) + rng.normal(0, _LEAK * strength, (width, width))
    jitter = rng.normal(0, _JITTER * strength * rng.random(), shapes.shape)
    # Where a tracker takes closed lips to be differs from face to face.
    still = still + rng.normal(0, _OFFSET * strength)
    return np.asarray(still + (shapes - shapes.mean(0)) @ mixing + jitter, np.float32)


def scramble(excerpt: Excerpt, others: Sequence[Excerpt], rng: Generator) -> Excerpt:
    """Speech that is none of the words: scraps of a speaker's clips, joined where they are alike."""
    clips = [each.landmarks for each in (excerpt, *others) if each.landmarks is not None]
    pool = np.concatenate([*clips, *(clip[::-1] for clip in clips)])
    # A join is smooth where both the shapes and the step that led to them are alike.
    poses = np.hstack([pool, np.roll(pool, 1, axis=0)])
    places = [int(rng.integers(len(pool)))]
    while len(places) < excerpt.frames:
        distances = np.square(poses - poses[places[-1]]).sum(1)
        distances[np.add.outer(places, [-1, 0, 1]) % len(pool)] = np.inf
        places += ((distances.argmin() + np.arange(1, rng.integers(*_SCRAP_FRAMES) + 1)) % len(pool)).tolist()
    shapes = pool[places[: excerpt.frames]]
    shapes[1:-1] = 0.8 * shapes[1:-1] + 0.1 * (shapes[:-2] + shapes[2:])
    return Excerpt(excerpt.frames, None, excerpt.audio, UNKNOWN, (Span(UNKNOWN, 0, excerpt.frames),), shapes)


def add_rest(excerpt: Excerpt, most_frames: int, rng: Generator) -> Excerpt:
    """Put a resting mouth before and after a clip of landmarks.

    Landmarks are often kept only for the words, and a reader must also know a mouth that says nothing.
    """
    shapes = excerpt.landmarks
    if shapes is None:
        return excerpt
    before, after = (_rest(shapes, edge, int(rng.integers(most_frames + 1)), rng) for edge in (0, -1))
    return replace(
        excerpt,
        frames=len(before) + excerpt.frames + len(after),
        landmarks=np.concatenate([before[::-1], shapes, after]),
        spans=tuple(Span(word, start + len(before), end + len(before)) for word, start, end in excerpt.spans),
    )


def _rest(shapes: Floats, edge: int, frames: int, rng: Generator) -> Floats:
    """From the first or last shape, a drift towards closed lips or others of the clip's own poses."""
    moments = np.cumsum([0, *rng.integers(*_REST_FRAMES, frames // _REST_FRAMES[0] + 1)])
    poses, closed = [shapes[edge]], shapes[shapes[:, 0].argmin()]
    for _ in moments[1:]:
        aim = closed if rng.random() < 0.5 else shapes[rng.integers(len(shapes))]
        poses.append(poses[-1] + rng.random() ** len(poses) * (aim - poses[-1]))
    places = np.interp(np.arange(1, frames + 1), moments, np.arange(len(moments)))
    shares = np.maximum(1 - np.abs(places[:, None] - np.arange(len(poses))), 0)
    return np.asarray(shares @ np.array(poses), np.float32)
