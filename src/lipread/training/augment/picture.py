"""Other faces, light and cameras, from the ones at hand."""

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from lipread.arrays import Floats
from lipread.models.view import View
from lipread.training.augment.settings import AugmentSettings

_DRIFT_FRAMES = 6
_STYLE_MODES = 3
# At full strength: how far they move the face, in pixels of the crop, and how much shade they add.
_STYLE_WARP, _STYLE_SHADE, _STYLE_FOLD = 2.5, 1.5, 0.8


def vary_picture(video: Floats, view: View, settings: AugmentSettings, rng: Generator) -> Floats:
    """Change the face, the light and the camera.

    Shrunken crops, [T, H, W] or [T, H, W, 3], give a changed view of them.
    """
    colour = video.ndim == 4
    planes = video.transpose(0, 3, 1, 2) if colour else video[:, None]
    if any(
        (settings.zoom, settings.tilt, settings.warp, settings.drift, settings.sway, settings.speaking_style)
    ):
        planes = _warp(planes, view, settings, rng)
    else:
        planes = _cut(planes, view, round(settings.shift / view.shrink), rng)
    if settings.turn and rng.random() < settings.turn:
        planes = _turn(planes, view, rng)
    if rng.random() < settings.flip:
        planes = planes[..., ::-1]
    planes = np.ascontiguousarray(planes)
    if settings.motion_gain or settings.speaking_style:
        still = planes.mean(0)
        motion = (
            _reshade(planes - still, view, settings.speaking_style, rng)
            if settings.speaking_style
            else planes - still
        )
        gain = np.exp(
            rng.uniform(-1, 1) * settings.motion_gain + _smooth(view, 4, settings.motion_gain / 2, rng)
        )
        planes = motion * gain + still
    if settings.negative and rng.random() < settings.negative:
        planes = 255 - planes
    if settings.light:
        planes = _relight(planes, view, settings.light, rng)
    if settings.blur:
        planes = _blur(planes, rng.random() ** 2 * settings.blur / view.shrink, rng)
    return planes.transpose(0, 2, 3, 1) if colour else planes[:, 0]


def hide_face(video: Floats, rng: Generator) -> Floats:
    """Cover the mouth, or freeze it, for a stretch or for the whole clip."""
    start, stop = (0, len(video)) if rng.random() < 0.5 else sorted(rng.integers(len(video) + 1, size=2))
    covers = (0.0, rng.uniform(0, 255), video[min(start, len(video) - 1)])
    hidden = video.copy()
    hidden[start:stop] = covers[rng.integers(len(covers))]
    if rng.random() < 0.5:  # a camera's grain goes on moving
        hidden[start:stop] += rng.uniform(0, 3) * rng.standard_normal(hidden[start:stop].shape, np.float32)
    return hidden


def _cut(planes: Floats, view: View, shift: int, rng: Generator) -> Floats:
    spare = np.array([planes.shape[2] - view.height, planes.shape[3] - view.width])
    top, left = np.clip(spare // 2 + rng.integers(-shift, shift + 1, 2), 0, spare)
    return planes[..., top : top + view.height, left : left + view.width]


def _warp(planes: Floats, view: View, settings: AugmentSettings, rng: Generator) -> Floats:
    frames, _, height, width = planes.shape
    x = np.arange(view.width, dtype=np.float32)[None] - (view.width - 1) / 2
    y = np.arange(view.height, dtype=np.float32)[:, None] - (view.height - 1) / 2
    x_scale, y_scale = np.exp(rng.uniform(-1, 1, 2) * settings.zoom).tolist()
    angle = math.radians(rng.uniform(-1, 1) * settings.tilt)
    cos, sin = math.cos(angle), math.sin(angle)
    grid = np.stack([(x * cos - y * sin) * x_scale, (x * sin + y * cos) * y_scale], -1)
    grid += np.stack([_smooth(view, 5, settings.warp / view.shrink, rng) for _ in range(2)], -1)
    grid += rng.uniform(-1, 1, 2) * settings.shift / view.shrink
    to_unit = np.array([2 / width, 2 / height], np.float32)
    source = torch.from_numpy(np.ascontiguousarray(planes))
    if settings.drift or settings.sway or settings.speaking_style:
        knots = rng.normal(0, rng.random() * settings.drift / view.shrink, (frames // _DRIFT_FRAMES + 2, 2))
        path = cv2.resize(knots.astype(np.float32), (2, frames)) * to_unit
        grids = (grid * to_unit).reshape(1, -1) + np.tile(path, view.height * view.width)
        if settings.sway:
            grids += _sway(frames, view, rng.random() * settings.sway / view.shrink, to_unit, rng)
        if settings.speaking_style:
            deviation = rng.random() * settings.speaking_style * _STYLE_WARP / view.shrink
            pulls = [
                [_smooth(view, 6, deviation, rng) * unit for unit in to_unit] for _ in range(_STYLE_MODES)
            ]
            grids += _courses(planes - planes.mean(0), rng) @ np.array(pulls).transpose(0, 2, 3, 1).reshape(
                _STYLE_MODES, -1
            )
    else:
        # With one grid for all frames they can be sampled as channels, which is several times faster.
        source, grids = source.view(1, -1, height, width), grid * to_unit
    places = torch.from_numpy(grids).view(-1, view.height, view.width, 2)
    warped = functional.grid_sample(source, places, padding_mode="border", align_corners=False)
    return warped.view(frames, -1, view.height, view.width).numpy()


def _sway(frames: int, view: View, deviation: float, to_unit: Floats, rng: Generator) -> Floats:
    """[T, height * width * 2]: broad warps that wax and wane with no regard to the speech."""
    pulls = np.array([[_smooth(view, 3, deviation, rng) * unit for unit in to_unit] for _ in range(2)])
    knots = rng.standard_normal((frames // _DRIFT_FRAMES + 2, 2), np.float32)
    return np.asarray(cv2.resize(knots, (2, frames)) @ pulls.transpose(0, 2, 3, 1).reshape(2, -1), np.float32)


def _turn(planes: Floats, view: View, rng: Generator) -> Floats:
    """To the left, as a flip may follow. The cheek's outline wanders as the head does."""
    x, y = (np.linspace(-1, 1, size, dtype=np.float32) for size in (view.width, view.height))
    amount = float(rng.uniform(0.2, 1))
    sources = (x * (1 + 0.2 * amount) - 0.35 * amount * x**2).clip(-1, 1)
    squeezed = planes @ (1 - np.abs(x[:, None] - sources) * (view.width - 1) / 2).clip(0)
    knots = rng.normal(0, 0.1 * rng.random(), (len(planes) // _DRIFT_FRAMES + 2, 1)).astype(np.float32)
    outline = 0.55 * amount - 1.1 + float(rng.uniform(0.1, 0.5)) * y[:, None] + 0.1 * y[:, None] ** 2
    beyond = (outline + cv2.resize(knots, (1, len(planes)))[..., None, None] - x) * float(rng.uniform(4, 16))
    return np.asarray(squeezed + beyond.clip(0, 1) * (255 * rng.random() ** 2 - squeezed), np.float32)


def _blur(planes: Floats, deviation: float, rng: Generator) -> Floats:
    """Grain is added first, so that it becomes the flickering blotches of a low bit rate."""
    grainy = planes + (rng.random(planes.shape, np.float32) - 0.5) * rng.uniform(0, 20 * deviation)
    sheet = cv2.GaussianBlur(grainy.reshape(-1, planes.shape[-1]), (0, 0), deviation + 0.01)
    return np.asarray(sheet, np.float32).reshape(planes.shape)


def _courses(motion: Floats, rng: Generator) -> Floats:
    """[T, mannerisms]: random signals that rise and fall with the clip's own main movements."""
    flat = motion.reshape(len(motion), -1)
    courses = flat @ (flat.T @ rng.standard_normal((len(flat), _STYLE_MODES), np.float32))
    result: Floats = courses / (np.sqrt(np.square(courses).sum(1).mean()) + 1e-6)
    return result


def _reshade(motion: Floats, view: View, strength: float, rng: Generator) -> Floats:
    """Where one mouth shows teeth as it opens, another shows a dark gap."""
    fold = _smooth(view, 7, rng.random() * strength * _STYLE_FOLD, rng)
    folded: Floats = np.add(motion, np.abs(motion) * fold)
    spread = np.sqrt(np.square(folded).mean(0)) * (rng.random() * strength * _STYLE_SHADE)
    # Lips and teeth are wider than they are high.
    bands = rng.standard_normal((_STYLE_MODES, 12, 6), np.float32)
    shades = np.array([cv2.resize(each, (view.width, view.height)) * spread for each in bands])
    result: Floats = folded + np.tensordot(_courses(folded, rng), shades, 1)
    return result


def _relight(planes: Floats, view: View, strength: float, rng: Generator) -> Floats:
    # A random tone curve changes how lips, teeth and skin stand out from each other.
    slopes = cv2.resize(np.exp(rng.normal(0, 0.8 * strength, (1, 10))), (256, 1))[0]
    curve = (np.cumsum(slopes) * (255 / slopes.sum())).astype(np.float32)
    sheet = cv2.LUT(cv2.convertScaleAbs(np.maximum(planes.reshape(-1, view.width), 0)), curve)
    # A random small filter stands for focus, sharpening and light from one side.
    kernel = rng.normal(0, 0.25 * strength * rng.random(), (3, 3)).astype(np.float32)
    softness = rng.uniform(-0.5, 1.2) * min(strength, 1)
    kernel += softness / 16 * np.outer([1, 2, 1], [1, 2, 1]) - kernel.mean()
    kernel[1, 1] += 1 - softness
    planes = cv2.filter2D(sheet, -1, kernel).reshape(planes.shape).astype(np.float32, copy=False)
    planes *= np.exp(_smooth(view, 4, 0.15 * strength, rng))
    if rng.random() < 0.3:
        planes += (rng.random(planes.shape, np.float32) - 0.5) * rng.uniform(0, 12 * strength)
    return planes


def _smooth(view: View, knots: int, deviation: float, rng: Generator) -> Floats:
    coarse = rng.normal(0, deviation, (knots, knots)).astype(np.float32)
    return np.asarray(
        cv2.resize(coarse, (view.width, view.height), interpolation=cv2.INTER_CUBIC), np.float32
    )
