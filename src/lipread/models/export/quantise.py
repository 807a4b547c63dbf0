"""Turning a model's heavy graphs to 8-bit integers, with ranges calibrated on real clips."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize_dynamic, quantize_static

from lipread.models.export.onnx_graph import save_tidy

Feed = dict[str, NDArray[Any]]


class _Calibration:
    def __init__(self, graph: onnx.GraphProto, feeds: Sequence[Feed]) -> None:
        """Each clip starts with no past, in a graph that has one."""
        past = {
            value.name: np.zeros([axis.dim_value for axis in value.type.tensor_type.shape.dim], np.float32)
            for value in graph.input
            if value.name.startswith("past")
        }
        self._feeds = (past | feed for feed in feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantise_graph(source: Path, target: Path, feeds: Sequence[Feed] = ()) -> bool:
    """Write an int8 form of `source` and say so, unless it has no layer that would gain.

    Without `feeds` to calibrate on, ranges are found at run time, and only matrix products gain.
    """
    model = onnx.load(source)
    weights = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}
    kinds = ["MatMul", "Gemm", "Conv"] if feeds else ["MatMul", "Gemm"]
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}"
    heavy = [node for node in model.graph.node if node.op_type in kinds and _is_heavy(node, weights)]
    if not heavy:
        return False
    # A ReLU after a convolution costs nothing: it becomes the lower end of the integers' range.
    maps = {node.output[0] for node in heavy if node.op_type == "Conv"}
    heavy += [node for node in model.graph.node if node.op_type == "Relu" and node.input[0] in maps]
    # With 7-bit weights, processors that lack VNNI cannot overflow.
    options: dict[str, Any] = {"weight_type": QuantType.QInt8, "per_channel": True, "reduce_range": True}
    with _without_advice():
        if feeds:
            quantize_static(
                model,
                target,
                _Calibration(model.graph, feeds),
                op_types_to_quantize=sorted({node.op_type for node in heavy}),
                nodes_to_quantize=[node.name for node in heavy],
                activation_type=QuantType.QUInt8,
                extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"]},
                **options,
            )
        else:
            light = [*{node.name for node in model.graph.node} - {node.name for node in heavy}]
            quantize_dynamic(
                model, target, op_types_to_quantize=["MatMul"], nodes_to_exclude=light, **options
            )
    save_tidy(target)
    return True


def _is_heavy(node: onnx.NodeProto, weights: dict[str, int]) -> bool:
    """`weights` gives each one's number of axes. A stack of matrices cannot have a scale for each column."""
    if node.op_type != "Conv":
        return weights.get(node.input[1]) == 2
    depthwise = any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
    return node.input[1] in weights and not depthwise


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser tells the root logger to optimise the graph first, which has been done."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(level)
