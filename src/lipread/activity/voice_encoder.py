"""Speaker embeddings, by Resemblyzer's network."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipread.arrays import Floats
from lipread.runtime.onnx_session import Session, open_session
from lipread.runtime.spectra import slaney_filters

_NETWORK = Path(__file__).with_name("weights") / "resemblyzer.onnx"
WIDTH = 256
# What the network was trained on: pieces of this length, at this level, as these spectra.
PIECE_S = 1.6
_LEVEL = 10 ** (-30 / 20)
_WINDOW_SAMPLES, _HOP_SAMPLES, _BANDS = 400, 160, 40
_BATCH = 16


def embed_voices(pieces: Sequence[Floats]) -> Floats:
    """A row of unit length for each piece of speech. Rows of one voice lie close together."""
    embeddings = np.zeros((len(pieces), WIDTH), np.float32)
    # Pieces of one length run together, since a batch takes as long as its longest.
    order = np.argsort([len(piece) for piece in pieces], kind="stable")
    for rows in (order[at : at + _BATCH] for at in range(0, len(order), _BATCH)):
        spectra = [_mel_power(pieces[row]) for row in rows]
        lengths = np.array([len(each) for each in spectra], np.int32)
        mels = np.stack([np.pad(each, ((0, lengths[-1] - len(each)), (0, 0))) for each in spectra], 1)
        embeddings[rows] = _session().run(None, {"mels": mels, "lengths": lengths})[0]
    return np.asarray(embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-6))


def _mel_power(samples: Floats) -> Floats:
    levelled = (samples - samples.mean()) * (_LEVEL / max(float(samples.std()), 1e-6))
    windows = sliding_window_view(np.pad(levelled, _WINDOW_SAMPLES // 2), _WINDOW_SAMPLES)[::_HOP_SAMPLES]
    spectra = np.fft.rfft(windows * np.hanning(_WINDOW_SAMPLES + 1)[:-1].astype(np.float32))
    # Row by row: one large product wakes BLAS's threads, which then spin on cores that others need.
    filters = slaney_filters(_BANDS, _WINDOW_SAMPLES).T
    return np.asarray((spectra.real**2 + spectra.imag**2)[:, None] @ filters, np.float32)[:, 0]


@cache
def _session() -> Session:
    return open_session(_NETWORK, threads=1)
