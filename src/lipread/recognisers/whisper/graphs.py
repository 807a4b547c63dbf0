"""Whisper's weights, as Transformers stores them, become an encoder and a decoder in ONNX, in int8."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from lipread.recognisers.whisper.folder import EMBEDDING_FILE, TOKENS_FILE

Weights = Callable[[str], NDArray[Any]]

# GELU never falls this far below zero.
_GELU_DIP = 0.2
# Without VNNI, x86 adds two products of a weight and a byte in 16 bits, and larger weights overflow that.
_WEIGHT_PEAK = 64


def convert(source: Path, target: Path) -> None:
    """Write the folder that `WhisperNetwork` opens."""
    target.mkdir(parents=True)
    for name in ("config.json", "generation_config.json"):
        shutil.copyfile(source / name, target / name)
    ids = json.loads((source / "tokenizer.json").read_bytes())["model"]["vocab"]
    (target / TOKENS_FILE).write_text("\n".join(sorted(ids, key=ids.get)), encoding="utf-8")
    config = json.loads((source / "config.json").read_bytes())
    alignment_heads = json.loads((source / "generation_config.json").read_bytes())["alignment_heads"]
    with safe_open(source / "model.safetensors", "numpy") as file:

        def weights(name: str) -> NDArray[Any]:
            return np.asarray(file.get_tensor(f"model.{name}"), np.float32)

        weights("decoder.embed_tokens.weight").astype(np.float16).tofile(target / EMBEDDING_FILE)
        _encoder(weights, config).save(target / "encoder.onnx")
        _decoder(weights, config, alignment_heads).save(target / "decoder.onnx")


def _encoder(weights: Weights, config: dict[str, Any]) -> "_Graph":
    """`mel` [1, bands, time] -> each decoder layer's keys and values, for these `frames` at `positions`."""
    graph = _Graph(weights, config["encoder_attention_heads"], config["d_model"])
    x, positions = graph.input("mel"), graph.input("positions", TensorProto.INT64)
    for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
        x = graph.op("Conv", x, *graph.parameters(name), pads=[1, 1], strides=[stride])
        x = graph.op("Gelu", x)
    x = graph.op(
        "Gather", graph.op("Transpose", x, perm=[0, 2, 1]), graph.input("frames", TensorProto.INT64), axis=1
    )
    x = graph.op("Add", x, graph.op("Gather", weights("encoder.embed_positions.weight"), positions))
    for index in range(config["encoder_layers"]):
        layer = f"encoder.layers.{index}"
        normed = graph.norm(x, f"{layer}.self_attn_layer_norm")
        projected = [graph.linear(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
        attended = graph.op("MultiHeadAttention", *projected, domain="com.microsoft", num_heads=graph.heads)
        x = graph.op("Add", x, graph.linear(attended, f"{layer}.self_attn.out_proj"))
        x = graph.feed_forward(x, layer, slices=4)
    x = graph.norm(x, "encoder.layer_norm")
    for index in range(config["decoder_layers"]):
        for part, order in (("k", [1, 2, 0]), ("v", [1, 0, 2])):
            projected_once = graph.linear(x, f"decoder.layers.{index}.encoder_attn.{part}_proj")
            # Every step of decoding reads all of these, so they are in int8, with a scale for each channel.
            peaks = graph.op("ReduceMax", graph.op("Abs", projected_once), np.array([0, 1]), keepdims=0)
            scales = graph.op(
                "Div", graph.op("Max", peaks, np.array(1e-6, np.float32)), np.array(127, np.float32)
            )
            whole = graph.op(
                "QuantizeLinear",
                graph.op("Div", projected_once, scales),
                np.array(1, np.float32),
                np.array(0, np.int8),
            )
            graph.output(f"sound_{part}{index}", graph.by_head(whole, order), TensorProto.INT8)
            graph.output(f"scales_{part}{index}", scales)
    return graph


def _decoder(weights: Weights, config: dict[str, Any], alignment_heads: list[list[int]]) -> "_Graph":
    """`embedded` [hypotheses, tokens, width] -> `logits`, alignment heads' `attention`, and the cache."""
    graph = _Graph(weights, config["decoder_attention_heads"], config["d_model"])
    x, positions = graph.input("embedded"), graph.input("positions", TensorProto.INT64)
    x = graph.op("Add", x, graph.op("Gather", weights("decoder.embed_positions.weight"), positions))
    shape, aligning = graph.op("Shape", x), []
    for index in range(config["decoder_layers"]):
        layer = f"decoder.layers.{index}"
        normed = graph.norm(x, f"{layer}.self_attn_layer_norm")
        projected = [graph.linear(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
        past = [graph.input(f"past_{part}{index}") for part in "kv"]
        present = [f"present_{part}{index}" for part in "kv"]
        attended = graph.op(
            "MultiHeadAttention",
            *(*projected, "", "", "", *past),
            also=present,
            domain="com.microsoft",
            num_heads=graph.heads,
            unidirectional=1,
        )
        x = graph.op("Add", x, graph.linear(attended, f"{layer}.self_attn.out_proj"))

        # Written out, because word times need the weights, and so that all hypotheses share one sound.
        query = graph.linear(
            graph.norm(x, f"{layer}.encoder_attn_layer_norm"), f"{layer}.encoder_attn.q_proj"
        )
        keys, values = (
            graph.op("Cast", graph.input(f"sound_{part}{index}", TensorProto.INT8), to=TensorProto.FLOAT)
            for part in "kv"
        )
        # Scaled before the heads are split: a factor next to the product is fused into a slower kernel.
        query = graph.op("Mul", query, np.array(graph.head_width**-0.5, np.float32))
        query = graph.by_head(graph.op("Mul", query, graph.input(f"scales_k{index}")), [1, 0, 2])
        attention = graph.op("Softmax", graph.op("MatMul", query, keys))
        attended = graph.op("Transpose", graph.op("MatMul", attention, values), perm=[1, 0, 2])
        attended = graph.op("Mul", graph.op("Reshape", attended, shape), graph.input(f"scales_v{index}"))
        x = graph.op("Add", x, graph.linear(attended, f"{layer}.encoder_attn.out_proj"))
        x = graph.feed_forward(x, layer)
        if heads := [head for at, head in alignment_heads if at == index]:
            aligning.append(graph.op("Gather", attention, np.array(heads, np.int64)))
    embedding = weights("decoder.embed_tokens.weight")
    graph.output("logits", graph.project(graph.norm(x, "decoder.layer_norm"), embedding))
    graph.output("attention", graph.op("Concat", *aligning, axis=0))
    return graph


class _Graph:
    """An ONNX graph in the making. A value is its name, and an array given as one becomes a constant."""

    def __init__(self, weights: Weights, heads: int, width: int) -> None:
        self.heads, self.head_width = heads, width // heads
        self._weights = weights
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        self._model = helper.make_model(
            helper.make_graph([], "whisper", [], []), opset_imports=opsets, ir_version=9
        )
        self._graph = self._model.graph

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def output(self, name: str, value: str, kind: int = TensorProto.FLOAT) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, None))

    def op(self, kind: str, *inputs: str | NDArray[Any], also: Sequence[str] = (), **attributes: Any) -> str:
        """`also` names the node's further results, which are outputs of the graph."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{kind}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, names, [result, *also], **attributes))
        self._graph.output.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in also
        )
        return result

    def parameters(self, name: str) -> list[NDArray[Any]]:
        """A layer's weight, and its bias, which keys lack."""
        return [
            self._weights(f"{name}.{part}") for part in ("weight", "bias")[: 1 if "k_proj" in name else 2]
        ]

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.parameters(name))

    def linear(self, x: str, name: str) -> str:
        return self.project(x, *self.parameters(name))

    def project(self, x: str, weight: NDArray[Any], *bias: NDArray[Any]) -> str:
        """Weights have a scale for each output. The input gets one for all of it, at run time."""
        scale = np.abs(weight).max(axis=1) / _WEIGHT_PEAK + np.finfo(np.float32).tiny
        whole = np.rint(weight.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, whole, scale, "", *bias, domain="com.microsoft")

    def feed_forward(self, x: str, layer: str, slices: int = 1) -> str:
        """Only one of the `slices` of the hidden layer is in memory at a time."""
        normed = self.norm(x, f"{layer}.final_layer_norm")
        (first, first_bias), (second, second_bias) = (self.parameters(f"{layer}.fc{at}") for at in (1, 2))
        for units in np.array_split(np.arange(len(first)), slices):
            hidden = self.op("Gelu", self.project(normed, first[units], first_bias[units]))
            # A few rows hold huge values, and one scale for all would leave the others no precision.
            peak = self.op("ReduceMax", hidden, np.array([-1], np.int64))
            peak = self.op("Add", peak, np.array(_GELU_DIP, np.float32))
            projected = self.project(self.op("Div", hidden, peak), second[:, units])
            x = self.op("Add", self.op("Mul", projected, peak), x)
        return self.op("Add", x, second_bias)

    def by_head(self, x: str, order: list[int]) -> str:
        """[rows, heads, head width], with its axes then put in this order."""
        split = self.op("Reshape", x, np.array([-1, self.heads, self.head_width], np.int64))
        return self.op("Transpose", split, perm=order)

    def save(self, path: Path) -> None:
        # Weights in a file of their own are mapped, and so are not copied before they are packed.
        onnx.save(self._model, path, save_as_external_data=True, location=f"{path.stem}.weights")

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
