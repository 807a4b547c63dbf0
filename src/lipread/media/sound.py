"""Finding the voice among a file's channels and tracks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.errors import MediaError


@dataclass(frozen=True)
class SoundOptions:
    """The thresholds by which channels are mixed and a track is chosen."""

    # Left and right are subtracted, not added, once that leaves this much more, and until the reverse holds.
    polarity_margin_db: float = 3.0
    # Surround sound has its dialogue in the centre, so the other channels prevail only if this much louder.
    centre_margin_db: float = 25.0
    # Channels are weighed by their level over about this long.
    memory_s: float = 1.0
    # A track is silent unless this many of its half seconds are this loud and rise this far, between
    # windows of this length. Hiss, hum and a line-up tone do not rise.
    min_lively_pieces: int = 2
    min_level_dbfs: float = -65.0
    min_rise_db: float = 12.0
    window_s: float = 0.02


class Downmixer:
    """Channels become one, even if half of a stereo pair is inverted, or few of many are in use.

    With `has_centre`, they are left, right and centre.
    """

    def __init__(self, has_centre: bool = False, options: SoundOptions = SoundOptions()) -> None:
        self._has_centre, self._options = has_centre, options
        self._polarity = 1
        self._energies: Floats | float = 0.0

    def __call__(self, channels: Floats) -> Floats:
        """`channels` is [channels, samples]."""
        if self._has_centre:
            # A channel's level counts twice, once in its weight and once in its samples.
            preference = np.array([1, 10 ** (self._options.centre_margin_db / 10)])
            return self._weighed(np.stack([self._stereo(*channels[:2]), channels[2]]), preference)
        return self._stereo(*channels) if len(channels) == 2 else self._weighed(channels)

    def _weighed(self, channels: Floats, preference: Floats | float = 1.0) -> Floats:
        kept = math.exp(-channels.shape[1] / SAMPLE_RATE / self._options.memory_s)
        self._energies = kept * self._energies + np.square(channels).sum(axis=1) + 1e-12
        weights = preference * np.sqrt(self._energies)
        return np.asarray(weights / weights.sum() @ channels, np.float32)

    def _stereo(self, left: Floats, right: Floats) -> Floats:
        usual, other = (left + self._polarity * right) / 2, (left - self._polarity * right) / 2
        if other @ other > 10 ** (self._options.polarity_margin_db / 10) * (usual @ usual):
            self._polarity, usual = -self._polarity, other
        return np.asarray(usual, np.float32)


def check_sound(samples: Floats) -> None:
    """Refuse samples that are not mono sound."""
    if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
        raise MediaError("sound must be one row of finite floats, at 16 kHz")


def is_silent(pieces: Iterable[Floats], options: SoundOptions = SoundOptions()) -> bool:
    """Whether nothing in a track could be a voice. It reads only as far as it must."""
    window = round(options.window_s * SAMPLE_RATE)

    def is_lively(piece: Floats) -> bool:
        powers = np.square(piece[: len(piece) // window * window]).reshape(-1, window).mean(axis=1)
        levels = 10 * np.log10(powers + 1e-12)
        return (
            len(levels) > 1 and levels.max() > options.min_level_dbfs and np.ptp(levels) > options.min_rise_db
        )

    return len(list(islice(filter(is_lively, pieces), options.min_lively_pieces))) < options.min_lively_pieces
