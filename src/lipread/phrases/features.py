"""The features by which takes are compared: the mouth's edges, and the bundled model's embedding."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Pixels
from lipread.runtime.onnx_network import OnnxNetwork

# The frame rate of a book's takes.
FRAME_RATE = 15
_MODEL = Path(__file__).parents[1] / "bundled" / "grid"
# The standard deviation of a take's histograms. A still face has a quarter of this, and speech twice.
MIN_SPREAD = 0.3


class Features(NamedTuple):
    """Two descriptions of a take, each as [frames, width]."""

    # Keeps the small details that tell one person's phrases apart.
    hog: Floats
    # Coarser, but it changes less with the light and the pose.
    embedding: Floats

    @classmethod
    def of(cls, crops: Pixels) -> "Features":
        """The features of square grey mouth crops."""
        return cls(hog_features(crops), embedding(crops))


@dataclass(frozen=True)
class FeatureOptions:
    """The settings of `hog_features`. Lengths are in pixels of a crop that is shrunk to `size`."""

    size: int = 48
    # The part that is read, from the nostrils to the chin. The cheeks and the background are left out.
    top: int = 4
    bottom: int = 40
    side_margin: int = 6
    # Added before the logarithm, as a share of the mean brightness, so that noise in shadows stays small.
    black_level: float = 0.4
    # A band-pass filter, as two Gaussians' widths. Finer detail is noise, and coarser shading is the light.
    noise_sigma: float = 1.0
    shading_sigma: float = 6.0
    orientations: int = 8
    cell_size: int = 4
    # Edges above this multiple of the frame's average are compressed, so that no one edge decides a match.
    compression_knee: float = 2.0


@dataclass(frozen=True)
class JitterOptions:
    """How a crop may differ from one day to the next, as standard deviations."""

    # Stretch, shear and rotation, as when the head or the camera is turned.
    warp: float = 0.05
    # As a share of the crop's width.
    shift: float = 0.016
    # In grey levels, in blotches of `noise_grain` pixels, as compression leaves it.
    noise: float = 2.0
    noise_grain: int = 3
    samples: int = 48


def embedding(crops: Pixels) -> Floats:
    """What the bundled model's front end for the lips makes of each crop, as [frames, width]."""
    network, frames = _network(), np.arange(len(crops))
    stretch, shape = network.info.frame_rate / FRAME_RATE, network.info.crop.shape
    times = np.linspace(0, frames[-1], round(frames[-1] * stretch) + 1)
    pixels = np.stack([cv2.resize(crop, shape[::-1]).ravel() for crop in crops])
    video = (interpolation(times, len(crops)) @ pixels).round().astype(np.uint8).reshape(-1, *shape)
    embedded = network.embed(video, None)
    return np.asarray(interpolation(np.linspace(0, len(times) - 1, len(crops)), len(times)) @ embedded)


def interpolation(positions: NDArray[np.floating], frames: int) -> Floats:
    """The [positions, frames] weights that read a sequence between its frames, linearly."""
    return np.asarray(np.maximum(1 - np.abs(positions[:, None] - np.arange(frames)), 0), np.float32)


def hog_features(crops: Pixels, options: FeatureOptions = FeatureOptions()) -> Floats:
    """Histograms of oriented gradients, as [frames, features]. They are the same in a mirror."""
    size, sheet = options.size, crops.reshape(-1, crops.shape[2])
    small = cv2.resize(sheet, (size, size * len(crops)), interpolation=cv2.INTER_AREA).reshape(-1, size, size)
    window = np.s_[:, options.top : options.bottom, options.side_margin : size - options.side_margin]
    light = np.log(small / np.float32(small[window].mean() + 1) + options.black_level, dtype=np.float32)
    fine, coarse = _gaussian(size, options.noise_sigma), _gaussian(size, options.shading_sigma)
    detail = fine @ (light - coarse @ light @ coarse.T) @ fine.T
    gradient = np.stack([slope[window] for slope in np.gradient(detail, axis=(1, 2))])
    # After the logarithm, light from one side is one slope across the whole window.
    gradient -= gradient.mean(axis=(2, 3), keepdims=True)
    angles = np.linspace(0, 2 * np.pi, options.orientations, endpoint=False, dtype=np.float32)
    along = np.maximum(np.tensordot(np.stack([np.cos(angles), np.sin(angles)], axis=1), gradient, 1), 0)
    # An edge's strength times the cube of a cosine: it counts mostly towards its nearest orientation.
    edges = along * along * along / ((gradient**2).sum(axis=0) + 1e-10)
    rows, columns = (_pooling(pixels, options.cell_size) for pixels in edges.shape[2:])
    cells = rows @ edges @ columns.T
    # Adding the mirror image makes the two halves equal, so one is kept.
    mirrored = cells[-np.arange(options.orientations), ..., ::-1]
    half = (cells + mirrored)[..., : (len(columns) + 1) // 2].swapaxes(0, 1).reshape(len(crops), -1)
    features = np.log1p(half / (options.compression_knee * half.mean(axis=1, keepdims=True) + 1e-3))
    return np.asarray(features - features.mean(axis=1, keepdims=True), np.float32)


def nuisance(crops: Pixels, options: JitterOptions = JitterOptions()) -> Floats:
    """How the histograms move when the same mouth is filmed a little differently, as [samples, features]."""
    random, size = np.random.default_rng(crops[0].sum()), crops.shape[1]
    chosen = crops[random.integers(len(crops), size=options.samples)]
    centre, grains = np.full(2, size / 2), (size // options.noise_grain,) * 2
    jittered = np.empty_like(chosen)
    for at, crop in enumerate(chosen):
        linear = np.eye(2) + random.normal(0, options.warp, (2, 2))
        affine = np.c_[linear, centre - linear @ centre + random.normal(0, options.shift * size, 2)]
        warped = cv2.warpAffine(crop, affine, (size, size), borderMode=cv2.BORDER_REPLICATE)
        jittered[at] = (warped + cv2.resize(random.normal(0, options.noise, grains), (size, size))).clip(
            0, 255
        )
    return hog_features(jittered) - hog_features(chosen)


def is_still(hog: Floats, min_spread: float = MIN_SPREAD) -> bool:
    """Whether the mouth keeps one shape throughout."""
    return bool(np.sqrt(hog.var(axis=0).sum()) < min_spread)


def changes(features: Floats) -> Floats:
    """How far the mouth moves from each frame to the next."""
    return np.asarray(np.linalg.norm(np.diff(features, axis=0), axis=1), np.float32)


def unit(vectors: Floats, least: float = 1e-6) -> Floats:
    """Vectors at unit length. Those much shorter than `least` stay short."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + least), np.float32)


@cache
def _network() -> OnnxNetwork:
    return OnnxNetwork(_MODEL, threads=1)


@cache
def _gaussian(pixels: int, sigma: float) -> Floats:
    weights = np.exp(-0.5 * ((np.arange(pixels) - np.arange(pixels)[:, None]) / sigma) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@cache
def _pooling(pixels: int, cell_size: int) -> Floats:
    """[cells, pixels] of overlapping weights, so that a small shift changes the cells only a little."""
    count = pixels // cell_size - 2
    centres = (np.arange(count)[:, None] - (count - 1) / 2) * cell_size + (pixels - 1) / 2
    return np.exp(-2 * ((np.arange(pixels) - centres) / cell_size) ** 2).astype(np.float32)
