"""Changes of pace, and of the camera's rate."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from lipread.arrays import Floats
from lipread.training.augment.excerpt import Excerpt, Span
from lipread.training.augment.settings import AugmentSettings

_TIME_WARP_FRAMES = 8
_FRAMES_PER_MASK = 40


def retime(excerpt: Excerpt, settings: AugmentSettings, rng: Generator, pace: float = 1.0) -> Excerpt:
    """Play picture and sound at another speed, about `pace`. The sound's pitch follows."""
    if settings.speed == (1.0, 1.0) and not settings.time_warp and pace == 1:
        return excerpt
    slowest, fastest = np.log(settings.speed)
    # Mostly near the true pace, since the sound at either extreme is like no real voice.
    speed = pace * np.exp(rng.triangular(slowest, np.clip(0, slowest, fastest), fastest + 1e-9))
    frames = max(round(excerpt.frames / speed), 1)
    knots = rng.normal(0, settings.time_warp, frames // _TIME_WARP_FRAMES + 2)
    steps = np.exp(np.interp(np.arange(frames) / _TIME_WARP_FRAMES, np.arange(len(knots)), knots))
    # Where the edges of the new frames lie among the old ones.
    edges = np.append(0, np.cumsum(steps)) * (excerpt.frames / steps.sum())
    spans = tuple(
        Span(word, *np.interp([start, end], edges, np.arange(frames + 1)))
        for word, start, end in excerpt.spans
    )
    middles = (edges[:-1] + edges[1:] - 1) / 2
    video, landmarks = (None if x is None else _blend(x, middles) for x in (excerpt.video, excerpt.landmarks))
    audio = None if excerpt.audio is None else _resample(excerpt.audio, edges)
    return Excerpt(frames, video, audio, excerpt.text, spans, landmarks)


def disturb_frames(video: Floats, settings: AugmentSettings, rng: Generator) -> Floats:
    """Faults of the camera: a low frame rate, frames out of order, and frames that are lost."""
    frames, order = len(video), np.arange(len(video))
    if rng.random() < settings.slow_camera:
        step = rng.uniform(1.0, settings.slowest_camera)
        moments = np.arange(-rng.uniform(0, step), frames + step, step)
        places = (order - moments[0]) / step
        video = _blend(_blend(video, moments), places.round() if rng.random() < 0.5 else places)
    if settings.frame_jitter:
        moves = rng.choice([-1, 1], len(order)) * (rng.random(len(order)) < settings.frame_jitter)
        video = video[np.clip(order + moves, 0, order[-1])]
    if settings.time_mask:
        video, still = video.copy(), video.mean(0)
        for _ in range(max(frames // _FRAMES_PER_MASK, 1)):
            length = rng.integers(min(settings.time_mask, frames // 2) + 1)
            start = rng.integers(frames - length + 1)
            video[start : start + length] = still
    return video


def _blend(video: Floats, moments: NDArray[np.floating]) -> Floats:
    moments = np.clip(moments, 0, len(video) - 1)
    earlier = moments.astype(int)
    share = torch.from_numpy((moments - earlier).astype(np.float32)).view(-1, *[1] * (video.ndim - 1))
    later = np.minimum(earlier + 1, len(video) - 1)
    return torch.from_numpy(video[earlier]).lerp_(torch.from_numpy(video[later]), share).numpy()


def _resample(audio: Floats, edges: NDArray[np.floating]) -> Floats:
    per_frame, samples = audio.shape[1], audio.reshape(-1)
    places = edges[:-1, None] * per_frame + np.diff(edges)[:, None] * np.arange(per_frame)
    earlier = np.minimum(places.astype(np.intp), len(samples) - 2)
    before = samples[earlier]
    result: Floats = before + (samples[1:][earlier] - before) * (places - earlier).astype(np.float32)
    return result
