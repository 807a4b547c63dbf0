"""A small formant synthesiser: harmonics shaped by three resonances, and a band of noise."""

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.drawing.articulation import Articulation, Phone
from lipread.drawing.phonemes import Sound

_HOP = 80  # samples between settings of the synthesiser
_HARMONICS = 36
_BANDWIDTHS = (90, 120, 170)
_FORMANT_GAINS = (1, 0.55, 0.3)
_CLOSURE = 0.55  # the part of a stop that comes before its burst
_ROOM_NOISE = 4e-4


def speak(articulation: Articulation, samples: int, random: np.random.Generator) -> Floats:
    """Synthesise this many samples of a sentence, in a voice that varies at random."""
    times = np.arange(samples // _HOP + 2) * _HOP / SAMPLE_RATE
    settings = _settings(articulation, times)
    pitch = random.uniform(112, 150) * (1.12 - 0.24 * times / times[-1] + 0.025 * np.sin(9 * times))
    formants = settings[:, 1:4] * random.uniform(0.97, 1.05)
    sound = 0.16 * _harmonics(pitch, settings[:, 0], formants, samples)
    sound += 0.2 * _noise(settings[:, 4:], random)[:samples] + random.normal(0, _ROOM_NOISE, samples)
    return np.asarray(sound.clip(-1, 1), np.float32)


def _settings(articulation: Articulation, times: np.ndarray) -> np.ndarray:
    """[times, fields of Sound], gliding from each phone to the next."""
    knots = [knot for phone in articulation.phones for knot in _knots(phone)]
    at, sounds = [time for time, _ in knots], np.array([sound for _, sound in knots])
    return np.stack([np.interp(times, at, column) for column in sounds.T], axis=1)


def _knots(phone: Phone) -> list[tuple[float, Sound]]:
    sound, length = phone.phoneme.sound, phone.end - phone.start
    glide = min(0.015, length / 5)
    if not phone.phoneme.stop:
        return [(phone.start + glide, sound), (phone.end - glide, sound)]
    release, closed = phone.start + _CLOSURE * length, sound._replace(noise=0)
    fading = sound._replace(noise=sound.noise / 2)
    return [(phone.start + glide, closed), (release, closed), (release + 0.004, sound), (phone.end, fading)]


def _harmonics(pitch: np.ndarray, voicing: np.ndarray, formants: np.ndarray, samples: int) -> np.ndarray:
    steps, positions = np.arange(len(pitch)), np.arange(samples) / _HOP
    phase = 2 * np.pi * np.cumsum(np.interp(positions, steps, pitch)) / SAMPLE_RATE
    sound = np.zeros(samples)
    for harmonic in range(1, _HARMONICS + 1):
        detuning = (harmonic * pitch[:, None] - formants) / _BANDWIDTHS
        gain = voicing * (_FORMANT_GAINS / (1 + detuning**2)).sum(axis=1)
        sound += np.interp(positions, steps, gain) * np.sin(harmonic * phase + harmonic**2 / 8)
    return sound


def _noise(bands: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Overlapping grains of noise, one for each row of level, centre and width."""
    level, centre, width = bands.T[:, :, None]
    shape = np.exp(-(((np.fft.rfftfreq(2 * _HOP, 1 / SAMPLE_RATE) - centre) / width) ** 2) / 2)
    shape *= level / np.sqrt((shape**2).mean(axis=1, keepdims=True))
    white = np.fft.rfft(random.standard_normal((len(bands), 2 * _HOP)))
    grains = np.fft.irfft(white * shape) * np.sqrt(np.hanning(2 * _HOP))
    return np.ravel(grains[:-1, _HOP:] + grains[1:, :_HOP])
