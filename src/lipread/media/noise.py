"""Babble, and mixing it into speech at a set signal-to-noise ratio."""

from collections.abc import Iterable

import numpy as np

from lipread.arrays import Floats


def babble(talkers: Iterable[Floats], length: int, rng: np.random.Generator) -> Floats:
    """All the recordings at once, equally loud. Each starts at a random point, and loops."""
    total = np.zeros(length, np.float32)
    for talker in talkers:
        if (power := _power(talker)) > 0:
            total += np.resize(np.roll(talker, -rng.integers(len(talker))), length) / power**0.5
    return total


def mix(speech: Floats, noise: Floats, snr: float) -> Floats:
    """Add noise of the same length, so that over the whole clip the speech has `snr` dB more energy.

    A sum that would pass full scale is turned down as a whole, as a recorder's gain would be.
    """
    noise_power = _power(noise)
    if noise_power == 0:
        return speech
    gain = (_power(speech) / noise_power) ** 0.5 * 10 ** (-snr / 20)
    mixed = speech + gain * noise
    return np.asarray(mixed / max(1.0, float(np.abs(mixed).max())), np.float32)


def _power(samples: Floats) -> float:
    return float(np.square(samples).mean()) if len(samples) else 0.0
