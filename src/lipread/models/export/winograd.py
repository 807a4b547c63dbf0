"""Rewriting an ONNX graph's convolutions on small maps into a fraction of their multiplications.

This is Winograd's minimal filtering (Lavin and Gray, 2016), which ONNX Runtime lacks on a CPU. It stays in
float32. Along one axis of a small map, cutting tiles and transforming them is one small matrix, and so is
the way back. ResNet-18, LipNet and the later layers of VGG-16 have such maps.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Matrix = NDArray[np.float64]

# A tile's products are of polynomials at these points, and at infinity. More points lose precision.
POINTS = (1, 0, -1, 2, -0.5, -2, 0.5)
# The rewritten form moves more data, so it gains only on wide maps, and if it saves this much.
FEWEST_CHANNELS, LEAST_SAVING = 64, 1.8


class Tiling(NamedTuple):
    """One axis of a map of `side`, cut into tiles of `tile` outputs for a kernel of `taps`."""

    side: int
    taps: int
    tile: int

    @classmethod
    def best(cls, side: int, taps: int) -> "Tiling":
        tilings = (cls(side, taps, tile) for tile in range(1, len(POINTS) + 3 - taps))
        return min(tilings, key=lambda tiling: tiling.products)

    @property
    def tiles(self) -> int:
        return -(-self.side // self.tile)

    @property
    def points(self) -> int:
        return self.tile + self.taps - 1

    @property
    def products(self) -> int:
        return self.tiles * self.points

    def evaluation(self, terms: int) -> Matrix:
        """[points, terms]: a polynomial's coefficients give its values."""
        return np.vstack([np.vander(POINTS[: self.points - 1], terms, increasing=True), np.eye(terms)[-1]])

    def transforms(self, axis: int) -> tuple[Matrix, Matrix]:
        """[products, side] to the tiles' values, and [side, products] back. The tiles lie along `axis`."""
        side, starts = self.side, range(0, self.side, self.tile)
        interpolation = np.linalg.inv(self.evaluation(self.points)).T
        there = [interpolation @ np.eye(self.points, side, start - self.taps // 2) for start in starts]
        back = [self.evaluation(self.tile) @ np.eye(self.tile, side, start) for start in starts]
        return np.stack(there, axis).reshape(-1, side), np.stack(back, axis).reshape(-1, side).T


def rewrite_convolutions(path: Path) -> bool:
    """Put a graph's wide convolutions in Winograd's form. Say whether any convolution gained."""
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
        fixed = node.op_type == "Conv" and all(name in weights for name in node.input[1:])
        if fixed and (tilings := _tilings(node, shapes.get(node.input[0], []), weights[node.input[1]])):
            nodes += _replacement(node, *tilings, weights)
        else:
            nodes.append(node)
    if len(nodes) == len(graph.node):
        return False
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in weights.items() if name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    onnx.save(model, path)
    return True


def _tilings(
    node: onnx.NodeProto, shape: list[int], kernel: onnx.TensorProto
) -> tuple[Tiling, Tiling] | None:
    """Those of the rows and the columns, if the convolution would gain."""
    outputs, inputs, taps = kernel.dims[:3]
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    plain = {"kernel_shape": [taps] * 2, "strides": [1, 1], "dilations": [1, 1], "pads": [taps // 2] * 4}
    if taps not in (3, 5) or not (plain | {"group": 1}).items() <= given.items():
        return None
    if len(shape) != 4 or not all(shape[2:]) or min(inputs, outputs) < FEWEST_CHANNELS:
        return None
    rows, columns = (Tiling.best(side, taps) for side in shape[2:])
    transforms = rows.side * columns.products * (columns.side + rows.products) * (inputs + outputs)
    cost = transforms + rows.products * columns.products * inputs * outputs
    return (rows, columns) if LEAST_SAVING * cost <= rows.side * columns.side * np.prod(kernel.dims) else None


def _replacement(
    node: onnx.NodeProto, rows: Tiling, columns: Tiling, weights: dict[str, onnx.TensorProto]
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

    kernel, *bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
    outputs, inputs = kernel.shape[:2]
    evaluation = np.kron(rows.evaluation(rows.taps), columns.evaluation(columns.taps))
    filters = (evaluation @ kernel.transpose(2, 3, 1, 0).reshape(-1, inputs * outputs)).astype(np.float32)
    (down, up), (across, back) = rows.transforms(0), columns.transforms(1)
    # Between two such convolutions, ONNX Runtime cancels the transpositions.
    x = apply("Transpose", node.input[0], perm=[2, 3, 0, 1])
    x = apply("MatMul", constant(across), reshape(x, rows.side, columns.side, -1))
    x = apply("MatMul", constant(down), reshape(x, rows.side, -1))
    # One product for each point, since only a single matrix of weights is packed ahead of time.
    x = reshape(x, rows.tiles, len(filters), -1, inputs)
    values = [f"{x}/{point}" for point in range(len(filters))]
    nodes.append(helper.make_node("Split", [x], values, axis=1, num_outputs=len(values)))
    products = [
        apply("MatMul", value, constant(matrix.reshape(inputs, outputs)))
        for value, matrix in zip(values, filters, strict=True)
    ]
    if bias:
        # The first point is 1, whose product counts once in every output.
        products[0] = apply("Add", products[0], constant(bias[0]))
    x = apply("MatMul", constant(up), reshape(apply("Concat", *products, axis=1), rows.products, -1))
    x = apply("MatMul", constant(back), reshape(x, rows.side, columns.products, -1))
    apply("Transpose", reshape(x, rows.side, columns.side, -1, outputs), perm=[2, 3, 0, 1])
    nodes[-1].output[0] = node.output[0]
    return nodes
