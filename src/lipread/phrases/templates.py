"""Comparing a take with every enrolled take at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipread.arrays import Floats
from lipread.phrases.features import misalignments, resample, unit

_STEPS = (16, 48)  # every take is resampled to the length of the longest, within these limits
_COMPONENTS = 48
# Components with more than this share of the variance are turned down to it.
_WHITENING_SHARE = 0.005
# Likewise for the variance that a misplaced crop would cause.
_MISALIGNMENT_SHARE = 0.001
# How much of a take's own average is taken off it: part is the day's pose and light, part is the phrase.
_OWN_MEAN = 0.5
_MOST_FITTED_FRAMES = 2000
_LEAST_MOTION = 0.01
_WARP_PENALTY = 0.1


class Similarity(NamedTuple):
    """Mean cosines, one for each enrolled take."""

    ordered: Floats  # along the best warping of time
    unordered: Floats  # of each frame with its best match anywhere in the take


class Templates:
    """Takes in a space fitted to them, where how the mouth opens no longer drowns the finer differences."""

    def __init__(self, takes: Sequence[Floats]) -> None:
        self._steps = int(np.clip(max(map(len, takes)), *_STEPS))
        resampled = np.stack([self._normalise(take) for take in takes])
        frames = resampled.reshape(-1, resampled.shape[-1])
        self._mean = frames.mean(axis=0)
        steady = _damping(misalignments(_some(np.concatenate(takes))), _MISALIGNMENT_SHARE)
        self._projection = steady @ _damping(
            (_some(frames) - self._mean) @ steady, _WHITENING_SHARE, _COMPONENTS
        )
        # [steps * takes, width], so that one product gives every cosine in the layout that warping wants.
        self._embedded = np.concatenate(self._embed(resampled).swapaxes(0, 1))

    def compare(self, take: Floats) -> Similarity:
        cosines = self._embed(self._normalise(take)) @ self._embedded.T
        cosines = cosines.reshape(self._steps, self._steps, -1)
        return Similarity(1 - warp(1 - cosines, _WARP_PENALTY), cosines.max(axis=1).mean(axis=0))

    def _normalise(self, take: Floats) -> Floats:
        steps = resample(take, self._steps)
        return np.asarray(steps - _OWN_MEAN * steps.mean(axis=0), np.float32)

    def _embed(self, takes: Floats) -> Floats:
        shape = (takes - self._mean) @ self._projection
        motion = unit(2 * np.gradient(shape, axis=-2), _LEAST_MOTION)
        return np.asarray(np.concatenate([unit(shape), motion], axis=-1) / 2**0.5, np.float32)


def warp(costs: Floats, penalty: float) -> Floats:
    """Dynamic time warping of [rows, columns, pairs]: the mean cost along each pair's cheapest path.

    A diagonal step counts twice, so all paths weigh the same. Any other step pays `penalty`.
    """
    rows, columns, pairs = costs.shape
    totals = np.full((columns + 1, pairs), np.inf, np.float32)
    totals[0] = 0
    for row in costs:
        straight = row + penalty
        from_above = np.minimum(totals[:-1] + 2 * row, totals[1:] + straight)
        # Steps along the row, for all its cells at once: a running minimum, less the running cost.
        running = straight.cumsum(axis=0)
        totals[0], totals[1:] = np.inf, running + np.minimum.accumulate(from_above - running, axis=0)
    return np.asarray(totals[-1] / (rows + columns), np.float32)


def _damping(rows: Floats, share: float, keep: int | None = None) -> Floats:
    """A projection on the principal axes of `rows` that damps those with over `share` of the variance."""
    variances, axes = np.linalg.eigh(rows.T @ rows)
    shares = np.abs(variances) / max(variances.sum(), 1e-12)
    projection = np.asarray(axes / np.sqrt(1 + shares / share), np.float32)
    # A very small book has fewer axes than are wanted; the rest would be rounding error.
    return projection if keep is None else (projection * (shares > 1e-5))[:, -keep:]


def _some(frames: Floats) -> Floats:
    return frames[np.linspace(0, len(frames) - 1, min(len(frames), _MOST_FITTED_FRAMES), dtype=int)]
