"""Whisper's log-mel spectrogram."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipread.arrays import Floats
from lipread.runtime.spectra import slaney_filters

FFT_SIZE, HOP = 400, 160
# Few enough that their spectra stay in the processor's cache.
_BLOCK_FRAMES = 128


def log_mel(sound: Floats, bands: int, length: int) -> Floats:
    """[bands, length], with silence after the sound."""
    padded = np.pad(np.pad(sound, (0, length * HOP - len(sound))), FFT_SIZE // 2, mode="reflect")
    frames = sliding_window_view(padded, FFT_SIZE)[::HOP][:length]
    taper = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
    power = np.empty((FFT_SIZE // 2 + 1, length), np.float32)
    for at in range(0, length, _BLOCK_FRAMES):
        spectra = np.fft.rfft(frames[at : at + _BLOCK_FRAMES] * taper)
        power[:, at : at + _BLOCK_FRAMES] = (spectra.real**2 + spectra.imag**2).T
    # Not a matrix product: that wakes BLAS's threads, which then spin on cores that others need.
    mel = [np.einsum("f,ft->t", each[each > 0], power[each > 0]) for each in slaney_filters(bands, FFT_SIZE)]
    level = np.log10(np.maximum(mel, 1e-10))
    return np.asarray((np.maximum(level, level.max() - 8) + 4) / 4, np.float32)
