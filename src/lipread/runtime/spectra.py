"""Mel filters as librosa makes them, which Whisper and the voice encoder were trained with."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipread.arrays import SAMPLE_RATE, Floats


@cache
def slaney_filters(bands: int, fft_size: int) -> Floats:
    """[bands, frequencies]: triangles of equal area on a scale that is linear up to 1 kHz, or 15 mels."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    hertz, corners = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE), sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners], np.float32)
