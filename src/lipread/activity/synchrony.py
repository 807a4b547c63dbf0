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
# Scores are set against their spread over this long to either side, so that a poor picture counts in full.
_SPREAD_REACH_S = 0.5


@cache
def load_network(folder: Path) -> SynchronyNetwork:
    """The synchrony model in this folder, opened once."""
    return SynchronyNetwork(folder)


@dataclass(frozen=True)
class Match:
    """One face against the sound. Each is [frames of sound, lags], from the earliest sound to the latest."""

    # By how many standard deviations the lips match the sound better than they do at other lags.
    scores: Floats
    # The log-odds that the lips speak, whatever is heard.
    speaking: Floats
    in_view: Flags


class SynchronyScorer:
    """Scores the faces of one file or stream, of any crop and frame rate, wherever there is a voice."""

    def __init__(self, crop: CropSettings, frame_rate: int, max_lag: int, folder: Path) -> None:
        self._crop, self._rate, self.max_lag, self._folder = crop, frame_rate, max_lag, folder
        # By frame, the embeddings that had all their context. They only save work.
        self._settled: dict[LipTrack | SoundTrack, dict[int, Floats]] = {}

    def matches(self, sound: SoundTrack, tracks: Sequence[LipTrack], voiced: Flags) -> dict[int, Match]:
        """By face, over the held frames. A face that is never in view near a voice is left out."""
        held, reach = sound.frames, self.max_lag
        every: list[LipTrack | SoundTrack] = [sound, *tracks]
        self._settled = {track: self._settled.get(track, {}) for track in every}
        near_voice = moving_sum(voiced, reach) > 0
        seen: dict[int, dict[int, Floats]] = {}
        for track in tracks:
            if rows := self._embeddings(track, near_voice[track.frames.start - held.start :], held):
                seen.setdefault(track.face, {}).update(rows)
        if not seen:
            return {}
        heard = _stacked(self._embeddings(sound, voiced, held), held)[0] * voiced[:, None]
        return {face: self._match(rows, heard, voiced, held) for face, rows in seen.items()}

    def _match(self, rows: dict[int, Floats], heard: Floats, voiced: Flags, held: range) -> Match:
        width = 2 * self.max_lag + 1
        stacked, present = _stacked(rows, range(held.start - self.max_lag, held.stop + self.max_lag))
        lips = sliding_window_view(stacked, width, axis=0)[..., ::-1]
        in_view = sliding_window_view(present, width)[:, ::-1]
        scores, counts = np.einsum("tdl,td->tl", lips[:, :-1], heard), in_view.sum(1, dtype=np.float32)
        scores = (scores - (scores.sum(1) / counts.clip(1))[:, None]) * in_view
        reach = round(_SPREAD_REACH_S * self._rate)
        variance = moving_sum((scores**2).sum(1), reach) / moving_sum(counts * voiced, reach).clip(1)
        return Match(scores / np.sqrt(variance + 1e-6)[:, None], lips[:, -1], in_view)

    def _embeddings(self, track: LipTrack | SoundTrack, wanted: Flags, held: range) -> dict[int, Floats]:
        """`wanted` starts at the track's first frame."""
        frames, settled = track.frames, self._settled[track]
        indices = np.flatnonzero(wanted[: len(frames)]) + frames.start
        rows = {index: settled[index] for index in indices.tolist() if index in settled}
        missing = wanted[: len(frames)] & [index not in rows for index in frames]
        self._settled[track] = settled = dict(rows)
        if not missing.any():
            return rows
        network = load_network(self._folder)
        context = math.ceil(network.info.context * self._rate / FRAME_RATE)
        # A track that has ended will get no more context.
        limit = frames.stop if frames.stop < held.stop else frames.stop - context
        runs = find_runs(missing, 2 * context, frames.start)
        chunks = [run[at : at + _CHUNK_FRAMES] for run in runs for at in range(0, len(run), _CHUNK_FRAMES)]
        for chunk in chunks:
            window = widen(chunk, context, frames)
            found = self._embed(network, track, window)[chunk.start - window.start :]
            rows.update(zip(chunk, found, strict=False))
            settled.update(zip(range(chunk.start, min(chunk.stop, limit)), found, strict=False))
        return rows

    def _embed(self, network: SynchronyNetwork, track: LipTrack | SoundTrack, frames: range) -> Floats:
        """The lips' rows end with the log-odds that they speak."""
        step = self._rate / FRAME_RATE
        count = math.ceil(len(frames) / step)
        if isinstance(track, SoundTrack):
            samples, length = track.samples(frames), sample_count(0, FRAME_RATE, count)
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
