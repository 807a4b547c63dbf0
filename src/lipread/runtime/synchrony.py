"""A synchrony model's folder: one graph for the lips and one for the sound, which embed frames alike."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.errors import ModelError
from lipread.face.settings import CropSettings
from lipread.runtime.onnx_session import open_session
from lipread.settings import Settings, read_versioned

FORMAT_VERSION = 1
INFO_FILE, LIPS_FILE, SOUND_FILE = "synchrony.json", "lips.onnx", "sound.onnx"
FRAME_RATE, SPECTRA_PER_FRAME, BANDS = 25, 4, 24
_WINDOW_SAMPLES = 512
_HOP_SAMPLES = SAMPLE_RATE // FRAME_RATE // SPECTRA_PER_FRAME


class SynchronyInfo(Settings):
    """What a synchrony model's folder says about itself."""

    format_version: int = FORMAT_VERSION
    name: str
    # The grey picture that the lips' graph takes.
    view: CropSettings
    # An embedding depends on this many frames to either side.
    context: PositiveInt
    licence: str = ""
    scores: dict[str, float] = {}


class SynchronyNetwork:
    """Embeds lips and sound, so that their dot product is high where the lips made the sound."""

    def __init__(self, folder: Path) -> None:
        self.info = read_versioned(folder / INFO_FILE, SynchronyInfo, FORMAT_VERSION, ModelError)
        self._lips, self._sound = (open_session(folder / name, threads=1) for name in (LIPS_FILE, SOUND_FILE))

    def embed_lips(self, views: Floats) -> tuple[Floats, Floats]:
        """[T, height, width] of 0 to 255 gives [T, D], and the log-odds that the lips speak, [T]."""
        embeddings, speaking = self._lips.run(None, {"views": views})
        return embeddings, speaking

    def embed_sound(self, samples: Floats) -> Floats:
        """Whole frames of samples give [T, D]."""
        embeddings: Floats = self._sound.run(None, {"energies": mel_energies(samples)})[0]
        return embeddings


def mel_energies(samples: Floats) -> Floats:
    """Mel energies as [T, spectra per frame * bands]. In the graph, they would outweigh the model."""
    padded = np.pad(samples, (_WINDOW_SAMPLES - _HOP_SAMPLES) // 2)
    windows = sliding_window_view(padded, _WINDOW_SAMPLES)[::_HOP_SAMPLES]
    spectra = np.fft.rfft(windows * np.hanning(_WINDOW_SAMPLES).astype(np.float32))
    # Frame by frame: one large product wakes BLAS's threads, which then spin on cores that others need.
    power = (spectra.real**2 + spectra.imag**2).reshape(-1, SPECTRA_PER_FRAME, spectra.shape[1])
    energies = power @ _mel_filters()
    return np.asarray(energies, np.float32).reshape(-1, SPECTRA_PER_FRAME * BANDS)


@cache
def _mel_filters() -> Floats:
    mels = np.log1p(np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / SAMPLE_RATE) / 700)
    places = mels[:, None] / mels[-1] * (BANDS + 1)
    return np.asarray((1 - np.abs(places - np.arange(1, BANDS + 1))).clip(0), np.float32)
