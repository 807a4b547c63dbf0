"""Clips that lie in `.npz` and `.pt` files. Loading them runs no code from them."""

import pickle
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Pixels
from lipread.corpora.corpus import ClipStreams
from lipread.corpora.footage import fit_sound
from lipread.corpora.pictures import fit_crops
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings

FRAME_RATE = 25
# The statistics of LRW's crops, with which the field standardises every corpus.
MEAN, DEVIATION = 0.421, 0.165


@dataclass(frozen=True)
class ArrayFile:
    """A clip whose crops, and perhaps whose sound, were saved as arrays."""

    path: Path
    sound: Path | None = None

    def read(self, crop: CropSettings, frame_rate: int) -> ClipStreams:
        frames = _as_frames(_load(self.path), self.path)
        video = fit_crops(list(frames), FRAME_RATE, crop, frame_rate)
        if not self.sound:
            return ClipStreams(video)
        return ClipStreams(
            video, fit_sound(_load(self.sound).astype(np.float32).ravel(), len(video), frame_rate)
        )


def holds_sound(paths: list[Path]) -> bool:
    """Whether the first of these files that can be read holds samples, not pictures."""
    for path in paths:
        try:
            return _load(path).ndim == 1
        except LipreadError:
            continue
    return False


def _load(path: Path) -> NDArray[Any]:
    array = _load_tensor(path) if path.suffix.lower() == ".pt" else _load_npz(path)
    if array.dtype.kind not in "uif" or not array.size or not np.isfinite(array).all():
        raise LipreadError(f"{path}: empty, or holds values that are not finite numbers")
    return array


def _load_npz(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            array: NDArray[Any] = np.load(file, allow_pickle=False)["data"]
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise LipreadError(f"{path}: not an .npz file with an array named data") from error
    return array[..., ::-1] if array.ndim == 4 else array  # colour was saved as BGR


def _load_tensor(path: Path) -> NDArray[Any]:
    import torch

    try:
        tensor = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, ValueError, LookupError, EOFError) as error:
        raise LipreadError(f"{path}: damaged, or holds objects other than tensors") from error
    if not isinstance(tensor, torch.Tensor):
        raise LipreadError(f"{path}: holds a {type(tensor).__name__}, not a tensor")
    return (tensor.detach().float() if tensor.is_floating_point() else tensor).numpy()


def _as_frames(array: NDArray[Any], path: Path) -> Pixels:
    """uint8 `[T, H, W]` or `[T, H, W, 3]`, wherever the channels were and whatever the range of values."""
    shape = list(array.shape)
    if array.ndim == 4 and (axis := next((at for at in (3, 1, 0) if shape[at] in (1, 3)), None)) is not None:
        array = np.moveaxis(array, axis, 3)
        array = array[..., 0] if shape[axis] == 1 else array
    elif array.ndim != 3:
        raise LipreadError(f"{path}: expected frames as [T, H, W], not {shape}")
    if array.dtype.kind == "f" and array.max() < 16:
        standardised = array.min() < 0 or array.max() > 1.001
        array = np.rint(255 * (array * DEVIATION + MEAN if standardised else array))
    return np.asarray(np.clip(array, 0, 255), np.uint8)
