"""Running Whisper's encoder and decoder."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import SAMPLE_RATE, Floats, Integers
from lipread.recognisers.whisper.features import HOP, log_mel
from lipread.recognisers.whisper.folder import EMBEDDING_FILE
from lipread.runtime.onnx_session import default_threads, open_session

# Of the encoder's frames, and so of word times.
FRAME_RATE = 50
WINDOW_S = 30


@dataclass(frozen=True)
class Window:
    """Encoded sound: what each decoder layer attends to. The first `frames` are not padding."""

    memory: dict[str, NDArray[Any]]
    frames: int

    def part(self, frames: range) -> "Window":
        """The same encoding with only these frames and the padding left to attend to."""

        def kept(array: NDArray[Any], axis: int) -> NDArray[Any]:
            return np.delete(array, [*range(frames.start), *range(frames.stop, self.frames)], axis)

        memory = {
            name: kept(array, 2 if name.startswith("sound_k") else 1) if name.startswith("sound") else array
            for name, array in self.memory.items()
        }
        return Window(memory, len(frames))


@dataclass(frozen=True)
class Cache:
    """The keys and values of the tokens so far: [hypotheses, heads, tokens, head width] for each layer."""

    arrays: list[Floats]

    @property
    def length(self) -> int:
        """How many tokens it holds."""
        return int(self.arrays[0].shape[2])

    def select(self, hypotheses: Sequence[int]) -> "Cache":
        """The cache of these hypotheses, in this order."""
        if list(hypotheses) == list(range(len(self.arrays[0]))):
            return self
        return Cache([each[list(hypotheses)] for each in self.arrays])


@dataclass(frozen=True)
class Step:
    """What the decoder expects after each token that it was given, and where it listened for that."""

    logits: Floats  # [hypotheses, tokens, vocabulary]
    attention: Floats  # [hypotheses, tokens, alignment heads, frames]
    cache: Cache


class WhisperNetwork:
    """Runs the graphs that `graphs.convert` wrote. Threads may share it."""

    def __init__(self, folder: Path, threads: int | None = None) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self.max_tokens: int = config["max_target_positions"]
        # Turbo and the distilled models lost decoder layers, and were then trained only to transcribe.
        self.is_pruned: bool = config["decoder_layers"] < config["encoder_layers"]
        self._bands, heads = config["num_mel_bins"], config["decoder_attention_heads"]
        self._embedding, self._width = folder / EMBEDDING_FILE, config["d_model"]
        self._encoder = open_session(folder / "encoder.onnx", threads)
        # Its steps are small and wait on memory, so the other cores do more good tracking faces.
        self._decoder = open_session(folder / "decoder.onnx", max((threads or default_threads()) // 2, 1))
        self._layers = [f"{part}{index}" for index in range(config["decoder_layers"]) for part in "kv"]
        self._empty = Cache([np.zeros((1, heads, 0, self._width // heads), np.float32)] * len(self._layers))

    def encode(self, sound: Floats, dense_padding_s: float = WINDOW_S, padding_stride: int = 1) -> Window:
        """Encode up to 30 s. Past `dense_padding_s` of padding, one frame in `padding_stride` is kept."""
        frames, full = math.ceil(len(sound) * FRAME_RATE / SAMPLE_RATE), WINDOW_S * FRAME_RATE
        dense = min(frames + round(dense_padding_s * FRAME_RATE), full)
        positions = np.concatenate([np.arange(dense), np.arange(full - 1, dense - 1, -padding_stride)[::-1]])
        # Past the convolutions' reach, frames of padding differ only in position, so one stands for all.
        computed = min(frames + 4, full)
        mel = log_mel(sound, self._bands, computed * SAMPLE_RATE // FRAME_RATE // HOP)
        taken = np.minimum(positions, computed - 2)
        taken[-1] = computed - 1
        names = [output.name for output in self._encoder.get_outputs()]
        memory = self._encoder.run(names, {"mel": mel[None], "frames": taken, "positions": positions})
        return Window(dict(zip(names, memory, strict=True)), frames)

    def decode(self, window: Window, tokens: Sequence[Sequence[int]], cache: Cache | None = None) -> Step:
        """Give each hypothesis its next tokens."""
        given: Integers = np.array(tokens, np.int64)
        past = (cache or self._empty.select([0] * len(given))).arrays
        feed = {f"past_{layer}": array for layer, array in zip(self._layers, past, strict=True)}
        positions = past[0].shape[2] + np.arange(given.shape[1])
        logits, attention, *present = self._decoder.run(
            ["logits", "attention", *(f"present_{layer}" for layer in self._layers)],
            {"embedded": self._embed(given), "positions": positions, **feed, **window.memory},
        )
        attention = (
            attention[:, :, : window.frames].transpose(1, 0, 2).reshape(*given.shape, -1, window.frames)
        )
        return Step(logits, attention, Cache(present))

    def _embed(self, tokens: Integers) -> Floats:
        """Read from the file, since a map of it would come to hold most of its pages."""
        size = self._width * np.dtype(np.float16).itemsize
        rows = bytearray()
        with self._embedding.open("rb", buffering=0) as file:
            for token in tokens.ravel().tolist():
                file.seek(token * size)
                rows += file.read(size)
        return np.frombuffer(rows, np.float16).astype(np.float32).reshape(*tokens.shape, -1)
