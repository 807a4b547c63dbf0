"""Noise, other microphones, and sound that cannot be trusted."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.media.noise import babble, mix
from lipread.training.augment.settings import AugmentSettings

# Gives the sound of a random training clip.
Voice = Callable[[], Floats]

_HISS_SNR = (10.0, 50.0)
_ECHO_SECONDS = (0.1, 0.7)
_DIRECT_TO_ECHO_DB = (0.0, 15.0)


def vary_sound(samples: Floats, voice: Voice, settings: AugmentSettings, rng: Generator) -> Floats:
    """Change the room, the noise and the microphone."""
    if settings.reverberation and rng.random() < settings.reverberation:
        samples = _reverberate(samples, rng)
    if rng.random() < settings.babble:
        talkers = rng.integers(settings.talkers[0], settings.talkers[1] + 1)
        noise = babble((voice() for _ in range(talkers)), len(samples), rng)
        samples = mix(samples, _colour(noise, settings.microphone, rng), rng.uniform(*settings.snr))
    elif rng.random() < settings.microphone / 2:
        samples = mix(samples, _hiss(len(samples), rng), rng.uniform(*_HISS_SNR))
    return _colour(samples, settings.microphone, rng)


def spoil_sound(samples: Floats, voice: Voice, rng: Generator) -> Floats:
    """Someone else's speech, hiss, silence, or the right sound with holes in it."""
    kind = rng.random()
    if kind < 0.55:
        other = voice()
        # Half the time the other speech keeps its place in the clip, where it is hardest to tell apart.
        start = rng.integers(len(other)) if rng.random() < 0.5 else max(len(other) - len(samples), 0) // 2
        return np.resize(np.roll(other, -start), len(samples))
    if kind < 0.6:
        return _hiss(len(samples), rng)
    if kind < 0.7:
        return np.zeros_like(samples)
    holed = samples.copy()
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(samples))
        holed[start : start + rng.integers(len(samples) // 2 + 1)] = 0
    return holed


def _reverberate(samples: Floats, rng: Generator) -> Floats:
    length = round(rng.uniform(*_ECHO_SECONDS) * SAMPLE_RATE)
    # Noise that dies away by 60 dB, after the direct sound.
    response = rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
    response *= 10 ** (-rng.uniform(*_DIRECT_TO_ECHO_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(samples) + length).bit_length()
    heard = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))
    return np.asarray(heard[: len(samples)], np.float32)


def _hiss(length: int, rng: Generator) -> Floats:
    return _colour((rng.random(length, np.float32) - 0.5) * 0.01, 2.0, rng)


def _colour(samples: Floats, strength: float, rng: Generator) -> Floats:
    if not strength:
        return samples
    taps = np.append(1, rng.normal(0, 0.35 * strength * rng.random(), 7)).astype(np.float32)
    return np.convolve(samples, taps, "same")
