"""Voice activity detection, by Silero's network."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipread.activity.frames import Flags, find_runs
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.runtime.onnx_session import Session, open_session

_NETWORK = Path(__file__).with_name("weights") / "silero_vad_16k_sequence.onnx"
# The network scores one chunk at a time, and is shown the end of the chunk before it.
_CHUNK_SAMPLES, _OVERLAP_SAMPLES = 512, 64
_STATE_SHAPE = (1, 1, 128)
# The network misses quiet speech, so sound whose recent peak is below this level is raised towards it.
_TARGET_DBFS, _MAX_GAIN_DB, _RELEASE_DB_PER_S = -32.0, 40.0, 10.0
# It also misses a whisper, which has no pitch. A comb filter with these delays, in samples, lends it one.
_COMB_DELAYS = range(0, 500, 100)
_HISTORY_SAMPLES = _OVERLAP_SAMPLES + _COMB_DELAYS[-1]
# Sound may be a whisper when little of its recent power lies where a voice has its pitch.
_PITCH_HZ, _MAX_PITCH_SHARE, _POWER_MEMORY = (90, 400), 0.15, 0.9


@dataclass(frozen=True)
class VoiceOptions:
    """Speech is a run of frames above `offset_probability`, one of which is above `onset_probability`."""

    onset_probability: float = 0.5
    offset_probability: float = 0.2
    # A shorter run is a cough or a knock.
    min_speech_s: float = 0.12


class VoiceDetector:
    """Scores one unbroken sound, piece by piece. Each sound needs its own."""

    def __init__(self) -> None:
        self._unscored = np.zeros(0, np.float32)
        self._plain, self._combed = _Network(), _Network()
        self._peak_dbfs = -math.inf
        self._pitch_power = self._power = self._latest = 0.0

    def probabilities(self, frames: list[Floats]) -> Floats:
        """The probability of speech in each of the next frames, which are given as their samples."""
        if not len(self._unscored):
            # Zeros would make a click of any DC offset.
            self._unscored = np.pad(frames[0], (_HISTORY_SAMPLES, 0), mode="reflect")[:_HISTORY_SAMPLES]
        ends = np.cumsum([len(frame) for frame in frames]) + len(self._unscored) - _HISTORY_SAMPLES
        samples = np.concatenate([self._unscored, *frames])
        count = (len(samples) - _HISTORY_SAMPLES) // _CHUNK_SAMPLES
        self._unscored, scores = samples[count * _CHUNK_SAMPLES :], [self._latest]
        if count:
            chunks = sliding_window_view(samples, _HISTORY_SAMPLES + _CHUNK_SAMPLES)
            scores += self._score(chunks[::_CHUNK_SAMPLES])
        self._latest = scores[-1]
        # A frame takes the score of the last chunk that ends in it, so pieces of any size score alike.
        return np.array([scores[end // _CHUNK_SAMPLES] for end in ends.tolist()], np.float32)

    def _score(self, chunks: Floats) -> list[float]:
        """Each row is a chunk with its history. Taking its mean away removes any DC offset."""
        chunks = chunks - chunks.mean(axis=1, keepdims=True)
        chunks *= self._gains(chunks[:, -_CHUNK_SAMPLES:])[:, None]
        width = _OVERLAP_SAMPLES + _CHUNK_SAMPLES
        scores = self._plain(chunks[:, -width:])
        if (thin := self._lacks_pitch(chunks[:, -_CHUNK_SAMPLES:])).any():
            combed = np.sum([chunks[thin, delay : delay + width] for delay in _COMB_DELAYS], axis=0)
            whispered = self._combed(combed / math.sqrt(len(_COMB_DELAYS)))
            # Hiss gets a pitch too, so this score is held to a higher bar.
            scores[thin] = np.maximum(scores[thin], whispered**2)
        return list(scores)

    def _gains(self, chunks: Floats) -> Floats:
        """Automatic gain control, which falls at once and rises slowly."""
        release_db = np.arange(1, len(chunks) + 1) * _RELEASE_DB_PER_S * _CHUNK_SAMPLES / SAMPLE_RATE
        levels_dbfs = 10 * np.log10(chunks.var(axis=1) + 1e-12)
        peaks_dbfs = np.maximum.accumulate(np.maximum(levels_dbfs + release_db, self._peak_dbfs)) - release_db
        self._peak_dbfs = peaks_dbfs[-1]
        return np.asarray(10 ** (np.clip(_TARGET_DBFS - peaks_dbfs, 0, _MAX_GAIN_DB) / 20), np.float32)

    def _lacks_pitch(self, chunks: Floats) -> Flags:
        low, high = (round(hertz * _CHUNK_SAMPLES / SAMPLE_RATE) for hertz in _PITCH_HZ)
        spectra, flags = np.abs(np.fft.rfft(chunks * np.hanning(_CHUNK_SAMPLES))) ** 2, []
        for pitch, power in zip(spectra[:, low:high].sum(axis=1), spectra[:, low:].sum(axis=1), strict=True):
            self._pitch_power = _POWER_MEMORY * self._pitch_power + pitch
            self._power = _POWER_MEMORY * self._power + power
            flags.append(self._pitch_power < _MAX_PITCH_SHARE * self._power)
        return np.array(flags)


class _Network:
    """Silero's network, with its memory of the chunks so far."""

    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros(_STATE_SHAPE, np.float32)

    def __call__(self, chunks: Floats) -> Floats:
        feed = {"input": np.ascontiguousarray(chunks, np.float32), "h": self._hidden, "c": self._cell}
        scores, self._hidden, self._cell = _session().run(None, feed)
        return np.array(scores.ravel())


def is_voiced(probabilities: Floats, frame_rate: int, options: VoiceOptions) -> Flags:
    """Which frames hold speech, given the probability of each."""
    voiced = np.zeros(len(probabilities), bool)
    for run in find_runs(probabilities > options.offset_probability):
        part = slice(run.start, run.stop)
        long_enough = len(run) >= options.min_speech_s * frame_rate
        voiced[part] = long_enough and probabilities[part].max() > options.onset_probability
    return voiced


def holds_speech(frames: Iterable[Floats | None], frame_rate: int, options: VoiceOptions) -> bool:
    """Whether anyone speaks in these frames. It reads only as far as the first speech."""
    detector, silence = VoiceDetector(), np.zeros(SAMPLE_RATE // frame_rate, np.float32)
    pieces, recent = (silence if frame is None else frame for frame in frames), np.zeros(0, np.float32)
    while block := list(islice(pieces, 2 * frame_rate)):
        recent = np.concatenate([recent[-frame_rate:], detector.probabilities(block)])
        if is_voiced(recent, frame_rate, options).any():
            return True
    return False


@cache
def _session() -> Session:
    return open_session(_NETWORK, threads=1)
