"""Running a causal Transformer one token at a time, for many prefixes at once.

The prefixes of a beam share most of their tokens, so they form a tree. Each node keeps its own keys and
values once. A step attends over all living nodes in one matrix product, with a mask that shows each prefix
its ancestors. Nothing is copied per prefix, and prefixes may differ in length.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipread.arrays import Floats, Integers
from lipread.runtime.onnx_session import Session
from lipread.search.language_model import Prediction


@dataclass(frozen=True, eq=False)
class _Node:
    ancestors: tuple["_Node", ...]
    keys_and_values: Floats  # [2 * layers, width]


class CachedTransformer:
    """A causal Transformer as a `LanguageModel`. It keeps nothing, so threads may share it."""

    def __init__(self, step: Session, start_token: int, clip: Mapping[str, Floats] | None = None) -> None:
        """`step` is an export of `Decoder.step`, and `clip` holds its further inputs."""
        self._step, self._start_token, self._clip = step, start_token, clip or {}
        self._shapes = {argument.name: argument.shape for argument in step.get_inputs()}
        # An exported graph cannot take an empty past, so it always opens with a row that nothing sees.
        self._filler = np.zeros(self._shapes["past"][::2], np.float32)

    def start(self) -> Prediction:
        return self._run([()], np.array([self._start_token]))

    def advance(self, states: NDArray[Any], tokens: Integers) -> Prediction:
        return self._run([(*node.ancestors, node) for node in states[:, 0]], tokens)

    def _run(self, paths: list[tuple[_Node, ...]], tokens: Integers) -> Prediction:
        columns: dict[_Node, int] = {}
        seen = [[columns.setdefault(node, len(columns) + 1) for node in path] for path in paths]
        past = np.stack([self._filler, *(node.keys_and_values for node in columns)], axis=1)
        visible = np.eye(len(paths), past.shape[1] + len(paths), past.shape[1], dtype=bool)
        for row, ancestors in zip(visible, seen, strict=True):
            row[ancestors] = True
        positions = np.array([len(path) for path in paths], np.int64)
        inputs = {"tokens": tokens.astype(np.int64), "positions": positions, "visible": visible, "past": past}
        offered = {**inputs, **self._clip}
        log_probs, present = self._step.run(None, {name: offered[name] for name in self._shapes})
        nodes = [[_Node(path, present[:, row].copy())] for row, path in enumerate(paths)]
        return Prediction(np.array(nodes, dtype=object), log_probs)
