"""A mouth crop as the strength of its edges, by direction and place, which light changes little."""

import cv2
import numpy as np

from lipread.arrays import Floats, Pixels

_SIZE = 48
# The lips and a margin for pooling, in a crop of that size; the cheeks and the background are left out.
_WINDOW = np.s_[:, 8:40, 6:42]
_CELL = 4
_TURNS = np.arange(8) * np.pi / 4
_DIRECTIONS = np.stack([np.cos(_TURNS), np.sin(_TURNS)], axis=1).astype(np.float32)
_BLUR = 0.7
_BLACK_LEVEL = 8
# Directions, rows and columns.
_LAYOUT = (8, 6, 7)
# A frame counts in full if it changes by this share of a lively frame's change, and never less than this.
_FULL_CHANGE, _LEAST_WEIGHT = 0.5, 0.02


def describe(crops: Pixels) -> Floats:
    """Square grey crops give [frames, features], each row of unit length."""
    sheet = crops.reshape(-1, crops.shape[2])
    small = cv2.resize(sheet, (_SIZE, _SIZE * len(crops)), interpolation=cv2.INTER_AREA).astype(np.float32)
    smooth = cv2.GaussianBlur(np.log(small + _BLACK_LEVEL), (0, 0), _BLUR)
    slopes = [cv2.Sobel(smooth, -1, across, 1 - across, ksize=1) for across in (1, 0)]
    gradient = np.stack([slope.reshape(-1, _SIZE, _SIZE)[_WINDOW] for slope in slopes])
    # After the logarithm, light from one side is one slope across the whole window.
    gradient -= gradient.mean(axis=(2, 3), keepdims=True)
    along = np.maximum(np.tensordot(_DIRECTIONS, gradient, 1), 0)
    # An edge's strength times the cube of a cosine: it counts mostly towards its nearest direction.
    edges = along * along * along / ((gradient**2).sum(axis=0) + 1e-10)
    cells = _pooling(edges.shape[2]) @ edges @ _pooling(edges.shape[3]).T
    return unit(np.sqrt(cells).swapaxes(0, 1).reshape(len(crops), -1))


def spread(features: Floats) -> float:
    """How much the mouth changes in the course of a take."""
    return float(np.sqrt(features.var(axis=0).sum()))


def resample(features: Floats, steps: int) -> Floats:
    """A take as [steps, features], on a clock that all but stops while the lips are still."""
    change = np.linalg.norm(np.diff(features, axis=0), axis=1)
    lively = np.percentile(change, 80) if len(change) else 0
    ticks = np.minimum(change / (_FULL_CHANGE * lively + 1e-9), 1) ** 2 + _LEAST_WEIGHT
    clock, frames = np.r_[0, ticks.cumsum()], np.arange(len(features))
    positions = np.interp(np.linspace(0, clock[-1], steps), clock, frames)
    return np.asarray(np.maximum(1 - np.abs(positions[:, None] - frames), 0).astype(np.float32) @ features)


def misalignments(features: Floats) -> Floats:
    """The directions in which features move when a crop is slightly shifted, scaled or turned."""
    down, across = np.gradient(features.reshape(-1, *_LAYOUT), axis=(2, 3))
    y, x = np.linspace(-1, 1, _LAYOUT[1])[:, None], np.linspace(-1, 1, _LAYOUT[2])
    moves = np.concatenate([down, across, down * y + across * x, down * x - across * y], dtype=np.float32)
    return moves.reshape(-1, features.shape[1])


def unit(vectors: Floats, least: float = 1e-6) -> Floats:
    """Vectors much shorter than `least` stay short."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + least), np.float32)


def _pooling(pixels: int) -> Floats:
    """[cells, pixels] of overlapping weights, so that a small shift changes the cells only a little."""
    centres = np.arange(1.5 * _CELL, pixels - _CELL, _CELL)[:, None]
    return np.exp(-2 * ((np.arange(pixels) - centres) / _CELL) ** 2).astype(np.float32)
