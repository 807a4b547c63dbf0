"""Comparing a take with every enrolled take at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipread.arrays import Floats
from lipread.phrases.book import Take
from lipread.phrases.features import changes, unit


@dataclass(frozen=True)
class TemplateOptions:
    """How takes are resampled, projected and compared."""

    # Every take is resampled to the length of the book's longest, within these limits.
    min_steps: int = 24
    max_steps: int = 48
    # Resampling runs at full speed while a frame changes by this share of a lively frame's change,
    # and slows to `still_speed` as the lips come to rest.
    full_speed_change: float = 0.5
    still_speed: float = 0.02
    # How much of a take's own mean is subtracted: part is the day's pose and light, and part is the phrase.
    mean_normalisation: float = 0.3
    # Directions with more than this share of the variance that filming differently causes are damped to it.
    nuisance_share: float = 0.002
    # Likewise for the variance of the book's own frames, of which the strongest `components` are kept.
    whitening_share: float = 0.008
    components: int = 48
    # The most takes from which each of those two is estimated.
    max_nuisance_takes: int = 16
    max_whitening_takes: int = 100
    # The weight of the change between steps, beside 1 for the shape. Much less than `min_delta` is stillness.
    delta_weight: float = 0.5
    min_delta: float = 0.01
    # The cost of holding one take still while the other goes on, in cosine distance.
    warp_penalty: float = 0.25


# One take has few frames to fit a space to, so it is damped less.
_SELF_COMPARISON = TemplateOptions(
    max_steps=60, nuisance_share=0.01, whitening_share=0.05, components=8, warp_penalty=0.1
)


class Similarity(NamedTuple):
    """How like a take is to each enrolled take, as mean cosines."""

    ordered: Floats  # along the best warping of time
    unordered: Floats  # of each frame with its best match anywhere in the take


class Templates:
    """Compares a take with enrolled ones, in a space where the mouth's opening does not drown the rest."""

    def __init__(self, takes: Sequence[Take], options: TemplateOptions = TemplateOptions()) -> None:
        self._options = options
        longest = max(len(take.features) for take in takes)
        self._steps = min(max(longest, options.min_steps), options.max_steps)
        resampled = np.stack([self._normalise(take.features) for take in takes])
        self._mean = resampled.mean(axis=(0, 1))
        jitter = [takes[at].nuisance for at in _spaced(len(takes), options.max_nuisance_takes)]
        steady = _damping(np.concatenate(jitter), options.nuisance_share)
        frames = np.concatenate(resampled[_spaced(len(takes), options.max_whitening_takes)]) - self._mean
        self._projection = steady @ _damping(frames @ steady, options.whitening_share, options.components)
        # [steps, takes, width], so that one product gives every cosine in the layout that warping wants.
        self._embedded = np.ascontiguousarray(self._embed(resampled).swapaxes(0, 1))

    def compare(self, features: Floats) -> Similarity:
        enrolled = self._embedded.reshape(-1, self._embedded.shape[-1])
        cosines = (self._embed(self._normalise(features)) @ enrolled.T).reshape(self._steps, self._steps, -1)
        return Similarity(self._ordered(cosines), cosines.max(axis=1).mean(axis=0))

    def compare_with(self, features: Floats, others: Sequence[Floats]) -> Floats:
        """The ordered similarity of a take to others that are not enrolled."""
        query, *rest = self._embed(np.stack([self._normalise(each) for each in (features, *others)]))
        return self._ordered((query @ np.stack(rest).mT).transpose(1, 2, 0))

    def compare_enrolled(self, partners: Sequence[int]) -> Floats:
        """The ordered similarity of each enrolled take to one other."""
        takes = self._embedded.swapaxes(0, 1)
        return self._ordered((takes @ takes[list(partners)].mT).transpose(1, 2, 0))

    def _ordered(self, cosines: Floats) -> Floats:
        return 1 - dtw(1 - cosines, self._options.warp_penalty)

    def _normalise(self, features: Floats) -> Floats:
        steps = resample(features, self._steps, self._options)
        return np.asarray(steps - self._options.mean_normalisation * steps.mean(axis=0), np.float32)

    def _embed(self, takes: Floats) -> Floats:
        return _with_deltas((takes - self._mean) @ self._projection, self._options)


def repetition(take: Take, most: int) -> float:
    """How far a take is one movement made up to `most` times: its similarity to itself, one period later.

    The similarity is weighed by the share of the take that is compared, as a short match is often chance.
    """
    options = _SELF_COMPARISON
    steps = options.max_steps
    frames = resample(take.features, steps, options)
    frames = (frames - frames.mean(axis=0)) @ _damping(take.nuisance, options.nuisance_share)
    embedded = _with_deltas(frames @ _damping(frames, options.whitening_share, options.components), options)
    distances, best = 1 - embedded @ embedded.T, 0.0
    for period in (steps // times for times in range(2, most + 1)):
        # The path may not drift to where each step meets itself.
        apart = np.where(np.tri(steps, k=period // 2, dtype=bool), 2, distances)[:-period, period:, None]
        best = max(best, (1 - float(dtw(apart, options.warp_penalty)[0])) * (1 - period / steps))
    return best


def resample(features: Floats, steps: int, options: TemplateOptions = TemplateOptions()) -> Floats:
    """A take as [steps, features], on a clock that all but stops while the lips are still."""
    change = changes(features)
    lively = np.percentile(change, 80) if len(change) else 0
    ticks = np.minimum(change / (options.full_speed_change * lively + 1e-9), 1) ** 2 + options.still_speed
    clock, frames = np.r_[0, ticks.cumsum()], np.arange(len(features))
    positions = np.interp(np.linspace(0, clock[-1], steps), clock, frames)
    return np.asarray(np.maximum(1 - np.abs(positions[:, None] - frames), 0).astype(np.float32) @ features)


def dtw(costs: Floats, penalty: float) -> Floats:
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


def _with_deltas(shapes: Floats, options: TemplateOptions) -> Floats:
    """Each step beside its rate of change, at unit length."""
    weight = options.delta_weight
    deltas = weight**0.5 * unit(np.gradient(shapes, axis=-2), options.min_delta)
    return np.asarray(np.concatenate([unit(shapes), deltas], axis=-1) / (1 + weight) ** 0.5, np.float32)


def _damping(rows: Floats, share: float, keep: int | None = None) -> Floats:
    """A projection on the principal axes of `rows` that damps those with over `share` of the variance."""
    variances, axes = np.linalg.eigh(rows.T @ rows)
    shares = np.abs(variances) / max(variances.sum(), 1e-12)
    projection = np.asarray(axes / np.sqrt(1 + shares / share), np.float32)
    # A very small book has fewer axes than are wanted; the rest would be rounding error.
    return projection if keep is None else (projection * (shares > 1e-5))[:, -keep:]


def _spaced(count: int, most: int) -> list[int]:
    return [at * count // min(count, most) for at in range(min(count, most))]
