"""How much the lips change in a run of mouth crops."""

from functools import cache

import numpy as np

from lipread.arrays import Floats, Pixels

# Motion is the change since this many frames ago, in a thumbnail of this many cells to a side.
LAG_FRAMES = 2
_CELLS = 16
_LIPS = np.s_[:, 4:13, 3:13]
# Keeps the noise of a flat picture from being amplified, in grey levels.
_MIN_CONTRAST = 3.0
# The ratio of the mean to the median of squared Gaussian noise, with room for chance.
_NOISE_ALLOWANCE = 3.0
# A shake is only roughly linear, so this share of its energy is taken to be left behind.
_SHAKE_ALLOWANCE = 0.1


def lip_motion(crops: Pixels) -> Floats:
    """The change in the lips that no shake, flicker or noise explains, as a share of the contrast."""
    now = _thumbnails(crops)
    before = now[np.maximum(np.arange(len(now)) - LAG_FRAMES, 0)]
    change = now - before
    shake = _explain(change, (now + before) / 2)
    energy = (change - shake) ** 2
    noise = np.sort(energy.reshape(len(now), -1))[:, _CELLS**2 // 2]
    excess = (energy - _SHAKE_ALLOWANCE * shake**2)[_LIPS].mean((1, 2)) - _NOISE_ALLOWANCE * noise
    return np.asarray(np.sqrt(excess.clip(0)) / (now.std((1, 2)) + _MIN_CONTRAST), np.float32)


def _thumbnails(crops: Pixels) -> Floats:
    """Grey, and of zero mean. Averaging so many pixels removes most of a camera's noise."""
    grey = crops.mean(-1, np.float32) if crops.ndim == 4 else crops.astype(np.float32)
    small = _shrinking(grey.shape[1]) @ grey @ _shrinking(grey.shape[2]).T
    return np.asarray(small - small.mean((1, 2), keepdims=True), np.float32)


@cache
def _shrinking(pixels: int) -> Floats:
    """[cells, pixels]. The cells overlap, so that a small shift changes them smoothly."""
    place = (np.arange(pixels) + 0.5) * _CELLS / pixels - 0.5
    weights = (max(1, _CELLS / pixels) - np.abs(place - np.arange(_CELLS)[:, None])).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _explain(change: Floats, image: Floats) -> Floats:
    """The part of each change that a shift, a turn and a gain of the whole image would give."""
    down, across = np.gradient(image, axis=(1, 2))
    place = np.linspace(-1, 1, _CELLS, dtype=np.float32)
    turn = down * place - across * place[:, None]
    causes = np.stack([down, across, turn, image], axis=1).reshape(len(image), 4, -1)
    gram = causes @ causes.mT + np.eye(4, dtype=np.float32)
    amounts = np.linalg.solve(gram, causes @ change.reshape(len(image), -1, 1))
    return np.asarray(amounts.mT @ causes, np.float32).reshape(change.shape)
