"""Halving a model folder's size by storing weights in float16. They are widened again when it is opened."""

import copy
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import nn

Module = TypeVar("Module", bound=nn.Module)
# A smaller tensor may be a shape or a setting, and saves less than its extra node costs.
_FEWEST_NUMBERS = 256


def round_to_half(model: Module) -> Module:
    """A copy whose weights are float32 numbers that float16 can hold."""
    rounded = copy.deepcopy(model)
    for weight in rounded.parameters():
        weight.data = weight.data.half().float()
    return rounded


def store_as_half(path: Path) -> None:
    """Store a graph's weights in float16.

    Only what float16 holds exactly is changed, so the graph's outputs stay the same.
    """
    model, casts = onnx.load(path), []
    for tensor in model.graph.initializer:
        numbers, name = numpy_helper.to_array(tensor), tensor.name
        if numbers.dtype == np.float32 and numbers.size >= _FEWEST_NUMBERS:
            with np.errstate(over="ignore"):
                halves = numbers.astype(np.float16)
            if np.array_equal(halves, numbers):
                tensor.CopyFrom(numpy_helper.from_array(halves, f"{name}.half"))
                casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx.save(model, path)
