"""How well a face's lips match the sound, frame by frame and at every lag."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipread.activity.frames import Flags, find_runs, moving_sum, widen
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.arrays import Floats, Pixels
from lipread.face.settings import CropSettings
from lipread.media.clock import sample_count
from lipread.runtime.synchrony import FRAME_RATE, SynchronyNetwork

BUNDLED = Path(__file__).parents[1] / "bundled" / "synchrony"
# The most that are embedded at once, which bounds the memory.
_CHUNK_FRAMES = 200


@cache
def load_network(folder: Path) -> SynchronyNetwork:
    return SynchronyNetwork(folder)


@dataclass(frozen=True)
class Match:
    """Each is [frames of sound, lags], from the sound's being earliest to its being latest."""

    # Above zero where the lips match the sound better than they do at other lags.
    scores: Floats
    # Of the two embeddings, which leaves out how clear each stream is.
    cosines: Floats
    # The log-odds that the lips speak, whatever is heard.
    speaking: Floats
    motion: Floats
    in_view: Flags


class SynchronyScorer:
    """Follows one file or stream, of any crop and frame rate. Only frames near a voice are embedded."""

    def __init__(
        self, sound: SoundTrack, crop: CropSettings, frame_rate: int, max_lag: int, folder: Path
    ) -> None:
        self._sound, self._crop, self._rate = sound, crop, frame_rate
        self._max_lag, self._folder = max_lag, folder
        # By frame, the embeddings that had all their context. None is the sound.
        self._settled: dict[LipTrack | None, dict[int, Floats]] = {}

    def matches(self, tracks: Sequence[LipTrack], voiced: Flags) -> dict[int, Match]:
        """By face, over the held frames. A face that is never in view near a voice is left out."""
        held, reach = self._sound.frames, self._max_lag
        self._settled = {track: self._settled.get(track, {}) for track in (None, *tracks)}
        near_voice = moving_sum(voiced, reach) > 0
        seen: dict[int, dict[int, Floats]] = {}
        for track in tracks:
            if rows := self._embeddings(track, near_voice[track.frames.start - held.start :]):
                seen.setdefault(track.face, {}).update(rows)
        if not seen:
            return {}
        sound, _ = _stacked(self._embeddings(None, voiced), held)
        matches = {}
        for face, rows in seen.items():
            frames = range(held.start - reach, held.stop + reach)
            motion = np.sum([track.measurements(frames) for track in tracks if track.face == face], 0)
            lips, in_view, motion = (
                sliding_window_view(each, 2 * reach + 1, axis=0)[..., ::-1]
                for each in (*_stacked(rows, frames), motion)
            )
            scores = np.einsum("tdl,td->tl", lips[:, :-1], sound)
            usual = scores.sum(1, keepdims=True) / in_view.sum(1, keepdims=True, dtype=np.float32).clip(1)
            lengths = np.sqrt(np.einsum("tdl,tdl->tl", lips[:, :-1], lips[:, :-1]))
            lengths *= np.linalg.norm(sound, axis=1, keepdims=True)
            cosines = scores / lengths.clip(1e-6)
            matches[face] = Match((scores - usual) * in_view, cosines, lips[:, -1], motion, in_view)
        return matches

    def _embeddings(self, track: LipTrack | None, wanted: Flags) -> dict[int, Floats]:
        """`wanted` starts at the track's first frame."""
        frames, settled = (track or self._sound).frames, self._settled[track]
        indices = np.flatnonzero(wanted[: len(frames)]) + frames.start
        rows = {index: settled[index] for index in indices.tolist() if index in settled}
        missing = wanted[: len(frames)] & [index not in rows for index in frames]
        self._settled[track] = settled = dict(rows)
        if not missing.any():
            return rows
        network = load_network(self._folder)
        context = math.ceil(network.info.context * self._rate / FRAME_RATE)
        # A track that has ended will get no more context.
        limit = frames.stop if frames.stop < self._sound.frames.stop else frames.stop - context
        runs = find_runs(missing, 2 * context, frames.start)
        chunks = [run[at : at + _CHUNK_FRAMES] for run in runs for at in range(0, len(run), _CHUNK_FRAMES)]
        for chunk in chunks:
            window = widen(chunk, context, frames)
            found = self._embed(network, track, window)[chunk.start - window.start :]
            rows.update(zip(chunk, found, strict=False))
            settled.update(zip(range(chunk.start, min(chunk.stop, limit)), found, strict=False))
        return rows

    def _embed(self, network: SynchronyNetwork, track: LipTrack | None, frames: range) -> Floats:
        """The lips' rows end with the log-odds that they speak."""
        step = self._rate / FRAME_RATE
        count = math.ceil(len(frames) / step)
        if track is None:
            samples, length = self._sound.samples(frames), sample_count(0, FRAME_RATE, count)
            rows = network.embed_sound(np.pad(samples[:length], (0, max(length - len(samples), 0))))
        else:
            views = _reframed(track.crops(frames), self._crop, network.info.view)
            rows = np.column_stack(network.embed_lips(_retimed(views, step, count)))
        return _retimed(rows, 1 / step, len(frames))


def _stacked(rows: dict[int, Floats], frames: range) -> tuple[Floats, Flags]:
    """Zero where there is no row, and where there is one."""
    found, places = np.stack(list(rows.values())), np.array(list(rows)) - frames.start
    stacked, present = np.zeros((len(frames), found.shape[1]), np.float32), np.zeros(len(frames), bool)
    stacked[places], present[places] = found, True
    return stacked, present


def _retimed(rows: Floats, step: float, count: int) -> Floats:
    """`count` rows, each of which lasts as long as `step` of these."""
    if step == 1:
        return rows
    weights = _resampling((np.arange(count) + 0.5) * step, step, len(rows))
    return np.tensordot(weights, rows, 1)


def _reframed(crops: Pixels, crop: CropSettings, view: CropSettings) -> Floats:
    """Grey pictures of the view's geometry. Where it reaches past the crop, the edge is repeated."""
    step = crop.eye_distance / view.eye_distance
    across, down = (
        _resampling((np.arange(size) + 0.5 - mouth * size) * step + old_mouth * old_size, step, old_size)
        for size, mouth, old_size, old_mouth in zip(
            (view.width, view.height), view.mouth, (crop.width, crop.height), crop.mouth, strict=True
        )
    )
    return np.stack(
        [down @ (each.mean(-1, np.float32) if each.ndim == 3 else each) @ across.T for each in crops]
    )


def _resampling(centres: NDArray[np.floating], step: float, size: int) -> Floats:
    """[centres, size]: how much of each old cell lies within half a step of each centre."""
    distances = np.abs(centres.clip(0.5, size - 0.5)[:, None] - np.arange(size) - 0.5)
    weights = ((max(step, 1) + 1) / 2 - distances).clip(0, 1)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
