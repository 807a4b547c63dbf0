"""Rewriting an ONNX graph's 3x3 convolutions on small maps into a third of their multiplications.

This is Winograd's minimal filtering (Lavin and Gray, 2016), which ONNX Runtime lacks on a CPU. It stays in
float32. Along one axis of a small map, cutting tiles and transforming them is one small matrix, and so is
the way back. The last three stages of ResNet-18 have such maps.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from lipread.runtime.folder import Graph, ModelInfo, graph_file, write_info

Matrix = NDArray[np.float64]

# A tile of n outputs takes n + 2 products, of polynomials at these points. Larger tiles lose precision.
TILES = (3, 4)
POINTS = (0, 1, -1, 2, -0.5)
# Beyond these, the transforms cost more than they save.
LARGEST_SIDE, FEWEST_CHANNELS = 14, 128
# The transformed weights are larger, so more frames must share each pass over them.
CHUNK = 48


def rewrite_folder(folder: Path, info: ModelInfo) -> ModelInfo:
    """Rewrite the float32 graphs that run on each frame, and return the folder's new description."""

    def rewritten(index: int, graph: Graph) -> Graph:
        if graph.chunk and not graph.int8 and rewrite_convolutions(folder / graph_file("video", index)):
            return graph.model_copy(update={"chunk": max(graph.chunk, CHUNK)})
        return graph

    if "video" in info.graphs:
        video = tuple(rewritten(index, graph) for index, graph in enumerate(info.graphs["video"]))
        info = info.model_copy(update={"graphs": info.graphs | {"video": video}})
        write_info(folder, info)
    return info


def rewrite_convolutions(path: Path) -> bool:
    """Say whether any convolution gained."""
    model = onnx.load(path)
    graph = model.graph
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    shapes = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *inferred)
    }
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        shape = shapes.get(node.input[0], []) if node.op_type == "Conv" else []
        if _gains(node, shape):
            kernel, *bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
            nodes += _replacement(node, shape[2], kernel, bias, weights)
        else:
            nodes.append(node)
    if len(nodes) == len(graph.node):
        return False
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in weights.items() if name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    onnx.save(model, path)
    return True


def _gains(node: onnx.NodeProto, shape: list[int]) -> bool:
    if len(shape) != 4 or shape[1] < FEWEST_CHANNELS or not TILES[0] <= shape[2] == shape[3] <= LARGEST_SIDE:
        return False
    plain = {"kernel_shape": [3, 3], "strides": [1, 1], "dilations": [1, 1], "pads": [1] * 4, "group": 1}
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return plain.items() <= given.items()


def _replacement(
    node: onnx.NodeProto,
    side: int,
    kernel: NDArray[np.float32],
    bias: list[NDArray[np.float32]],
    weights: dict[str, onnx.TensorProto],
) -> list[onnx.NodeProto]:
    """The nodes that take the place of `node`. Their constants are added to `weights`."""
    nodes: list[onnx.NodeProto] = []

    def constant(values: object, dtype: type = np.float32) -> str:
        name = f"{node.output[0]}/constant{len(weights)}"
        weights[name] = numpy_helper.from_array(np.asarray(values, dtype), name)
        return name

    def apply(operation: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"{node.output[0]}/{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def reshape(x: str, *shape: int) -> str:
        return apply("Reshape", x, constant(shape, np.int64))

    outputs, inputs = kernel.shape[:2]
    tile = min(TILES, key=lambda tile: -(-side // tile) * (tile + 2))
    span, tiles = tile + 2, -(-side // tile)
    there, back = map(constant, _transforms(side, tile))
    filters = np.einsum("ia,jb,ocab->ijco", _evaluation(span, 3), _evaluation(span, 3), kernel, optimize=True)
    # Each product transforms the last axis and puts it first, or the reverse, so nothing is transposed.
    x = node.input[0]
    for _ in "xy":
        x = apply("Gemm", there, reshape(x, -1, side), transB=1)
    x = apply("MatMul", reshape(x, span, tiles, span, -1, inputs), constant(filters[:, None]))
    for _ in "yx":
        x = apply("Gemm", reshape(x, span * tiles, -1), back, transA=1)
    x = reshape(x, -1, outputs, side, side)
    if bias:
        apply("Add", x, constant(bias[0][:, None, None]))
    nodes[-1].output[0] = node.output[0]
    return nodes


def _evaluation(span: int, terms: int) -> Matrix:
    """[span, terms]: a polynomial's coefficients give its values at the first points and at infinity."""
    return np.vstack([np.vander(POINTS[: span - 1], terms, increasing=True), np.eye(terms)[-1]])


def _transforms(side: int, tile: int) -> tuple[Matrix, Matrix]:
    """Both are [span * tiles, side]: from one axis of a map to its tiles' values, and from products back."""
    span, starts = tile + 2, range(0, side, tile)
    interpolation = np.linalg.inv(_evaluation(span, span)).T
    there = np.stack([interpolation @ np.eye(span, side, start - 1) for start in starts], 1)
    back = np.stack([_evaluation(span, tile) @ np.eye(tile, side, start) for start in starts], 1)
    return there.reshape(-1, side), back.reshape(-1, side)
