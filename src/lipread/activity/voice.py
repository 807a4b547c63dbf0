"""Voice activity detection, by Silero's network."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from lipread.activity.frames import Flags, find_runs
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.runtime.onnx_session import Session, open_session

_NETWORK = Path(__file__).with_name("weights") / "silero_vad_16k_sequence.onnx"
# The network scores one chunk at a time, and is shown the end of the chunk before it.
_CHUNK_SAMPLES, _OVERLAP_SAMPLES = 512, 64
_STATE_SHAPE = (1, 1, 128)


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
        self._unscored = np.zeros(_OVERLAP_SAMPLES, np.float32)
        self._hidden = self._cell = np.zeros(_STATE_SHAPE, np.float32)
        self._latest = 0.0

    def probabilities(self, frames: list[Floats]) -> Floats:
        """The probability of speech in each of the next frames, which are given as their samples."""
        ends = np.cumsum([len(frame) for frame in frames]) + len(self._unscored) - _OVERLAP_SAMPLES
        samples = np.concatenate([self._unscored, *frames])
        count = (len(samples) - _OVERLAP_SAMPLES) // _CHUNK_SAMPLES
        self._unscored, scores = samples[count * _CHUNK_SAMPLES :], [self._latest]
        if count:
            chunks = np.lib.stride_tricks.sliding_window_view(samples, _OVERLAP_SAMPLES + _CHUNK_SAMPLES)
            feed = {"input": chunks[::_CHUNK_SAMPLES].copy(), "h": self._hidden, "c": self._cell}
            scored, self._hidden, self._cell = _session().run(None, feed)
            scores += scored.ravel().tolist()
        self._latest = scores[-1]
        # A frame takes the score of the last chunk that ends in it, so pieces of any size score alike.
        return np.array([scores[end // _CHUNK_SAMPLES] for end in ends.tolist()], np.float32)


def is_voiced(probabilities: Floats, frame_rate: int, options: VoiceOptions) -> Flags:
    voiced = np.zeros(len(probabilities), bool)
    for run in find_runs(probabilities > options.offset_probability):
        part = slice(run.start, run.stop)
        long_enough = len(run) >= options.min_speech_s * frame_rate
        voiced[part] = long_enough and probabilities[part].max() > options.onset_probability
    return voiced


def holds_speech(frames: Iterable[Floats | None], frame_rate: int, options: VoiceOptions) -> bool:
    """Reads only as far as the first speech."""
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
