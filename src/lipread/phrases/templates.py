"""Comparing a take with every enrolled take at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lipread.arrays import Floats
from lipread.phrases.book import Take
from lipread.phrases.features import Features, changes, interpolation, unit


@dataclass(frozen=True)
class TemplateOptions:
    """How takes are resampled, projected and compared."""

    # Every take is resampled to the length of the book's longest, within these limits.
    min_steps: int = 16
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
    whitening_share: float = 0.004
    components: int = 48
    # The most takes from which each of those two is estimated.
    max_nuisance_takes: int = 16
    max_whitening_takes: int = 100
    # The embedding's part in a cosine. The histograms have the rest.
    embedding_share: float = 0.2
    # The cost of holding one take still while the other goes on, in cosine distance.
    warp_penalty: float = 0.25


# One take has few frames to fit a space to, so it is damped less.
_SELF_COMPARISON = TemplateOptions(
    min_steps=60,
    max_steps=60,
    mean_normalisation=1,
    nuisance_share=0.01,
    whitening_share=0.05,
    components=8,
    warp_penalty=0.1,
)


class _Space:
    """A projection of one kind of features, in which the mouth's opening does not drown the rest."""

    def __init__(self, takes: Floats, nuisance: Floats | None, options: TemplateOptions) -> None:
        self._mean = takes.mean(axis=(0, 1))
        frames = np.concatenate(takes) - self._mean
        steady = np.eye(len(self._mean), dtype=np.float32)
        if nuisance is not None:
            steady = _damping(nuisance, options.nuisance_share)
        self._projection = steady @ _damping(frames @ steady, options.whitening_share, options.components)

    def project(self, steps: Floats) -> Floats:
        """A take's [steps, features] as unit vectors."""
        return unit((steps - self._mean) @ self._projection, 1e-3)


class Templates:
    """Compares a take with enrolled ones, in spaces that are fitted to those."""

    def __init__(self, takes: Sequence[Take], options: TemplateOptions = TemplateOptions()) -> None:
        self._options = options
        longest = max(len(take.features.hog) for take in takes)
        self._steps = min(max(longest, options.min_steps), options.max_steps)
        fitted = (takes[at].features for at in _spaced(len(takes), options.max_whitening_takes))
        hog, embedding = map(np.stack, zip(*map(self._resample, fitted), strict=True))
        jitter = np.concatenate(
            [takes[at].nuisance for at in _spaced(len(takes), options.max_nuisance_takes)]
        )
        self._spaces = _Space(hog, jitter, options), _Space(embedding, None, options)
        # [steps, takes, width], so that one product gives every cosine in the layout that warping wants.
        self._enrolled = np.stack([self._project(take.features) for take in takes], axis=1)

    def compare(self, features: Features) -> Floats:
        """A take's similarity to each enrolled one: their mean cosine along the best warping of time."""
        enrolled = self._enrolled.reshape(-1, self._enrolled.shape[-1])
        cosines = (self._project(features) @ enrolled.T).reshape(self._steps, self._steps, -1)
        return self._similarity(cosines)

    def compare_with(self, features: Features, others: Sequence[Features]) -> Floats:
        """The similarity of a take to others that are not enrolled."""
        projected = np.stack([self._project(each) for each in others])
        return self._similarity((self._project(features) @ projected.mT).transpose(1, 2, 0))

    def compare_enrolled(self, partners: Sequence[int]) -> Floats:
        """The similarity of each enrolled take to one other."""
        takes = self._enrolled.swapaxes(0, 1)
        return self._similarity((takes @ takes[list(partners)].mT).transpose(1, 2, 0))

    def repetition(self, times: int) -> float:
        """How like the first take is to itself one period later, if it is one movement made `times` times."""
        take, period = self._enrolled[:, 0], self._steps // times
        # The path may not drift to where each step meets itself.
        cosines = np.where(np.tri(self._steps, k=period // 2, dtype=bool), -1, take @ take.T)
        return float(self._similarity(cosines[:-period, period:, None])[0])

    def _similarity(self, cosines: Floats) -> Floats:
        return 1 - dtw(1 - cosines, self._options.warp_penalty)

    def _resample(self, features: Features) -> Features:
        """A take at the common length, on a clock that all but stops while the lips are still."""
        change, options, frames = changes(features.hog), self._options, len(features.hog)
        lively = np.percentile(change, 80) if len(change) else 0
        ticks = np.minimum(change / (options.full_speed_change * lively + 1e-9), 1) ** 2 + options.still_speed
        clock = np.r_[0, ticks.cumsum()]
        weights = interpolation(
            np.interp(np.linspace(0, clock[-1], self._steps), clock, range(frames)), frames
        )
        weights -= options.mean_normalisation * weights.mean(axis=0)
        return Features(*(weights @ each for each in features))

    def _project(self, features: Features) -> Floats:
        share = self._options.embedding_share
        parts = zip((1 - share, share), self._spaces, self._resample(features), strict=True)
        return np.hstack([weight**0.5 * space.project(steps) for weight, space, steps in parts])


def repetition(take: Take, most: int) -> float:
    """How far a take is one movement made up to `most` times.

    Its similarity to itself is weighed by the share that is compared, as a short match is often chance.
    """
    if most < 2:
        return 0.0
    alone = Templates([take], _SELF_COMPARISON)
    return max(alone.repetition(times) * (1 - 1 / times) for times in range(2, most + 1))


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


def _damping(rows: Floats, share: float, keep: int | None = None) -> Floats:
    """A projection on the principal axes of `rows` that damps those with over `share` of the variance."""
    variances, axes = np.linalg.eigh(rows.T @ rows)
    shares = np.abs(variances) / max(variances.sum(), 1e-12)
    projection = np.asarray(axes / np.sqrt(1 + shares / share), np.float32)
    # A very small book has fewer axes than are wanted; the rest would be rounding error.
    return projection if keep is None else (projection * (shares > 1e-5))[:, -keep:]


def _spaced(count: int, most: int) -> list[int]:
    return [at * count // min(count, most) for at in range(min(count, most))]
