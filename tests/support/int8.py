"""What an x86 processor without VNNI makes of a graph's 8-bit weights, worked out on any processor."""

import numpy as np
import onnx
from onnx import numpy_helper

PRODUCTS = {"DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat", "DequantizeLinear"}


def can_overflow(path):
    """It adds pairs of products of a signed weight and an unsigned byte in 16 bits, and clips the sum."""
    graph = onnx.load(path).graph
    multiplied = {name for node in graph.node if node.op_type in PRODUCTS for name in node.input[:2]}
    weights = [
        numpy_helper.to_array(tensor).astype(np.int32)
        for tensor in graph.initializer
        if tensor.name in multiplied and tensor.data_type == onnx.TensorProto.INT8
    ]
    assert weights, f"{path} has no 8-bit weights"
    return any(2 * 255 * np.abs(each).max() > np.iinfo(np.int16).max for each in weights)
