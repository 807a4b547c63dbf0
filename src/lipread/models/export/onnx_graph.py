"""Tracing one function of a module into one small, clean ONNX file."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from lipread.errors import LipreadError, ModelError

OPSET = 20

Function = Callable[..., Tensor | Sequence[Tensor]]


class _Traced(nn.Module):
    """The tracer finds weights only in the module that it is given."""

    def __init__(self, module: nn.Module, function: Function) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, *inputs: Tensor) -> Tensor | Sequence[Tensor]:
        return self.function(*inputs)


@contextmanager
def explaining_failure(where: str) -> Iterator[None]:
    """Turn a failed export into one line.

    The tracer, ONNX Runtime and a user's own module each have errors of their own.
    """
    try:
        # Otherwise the tracer prints its whole graph first.
        with patch.object(torch._C, "_jit_onnx_log", lambda *_: None, create=True):
            yield
    except (LipreadError, OSError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"the model cannot be exported: {where}: {cause}") from error


def write_graph(
    module: nn.Module,
    function: Function,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
) -> None:
    """Trace a function to an ONNX file.

    The file holds only the weights that `function` uses. By default, every input's first axis is free.
    """
    if dynamic_axes is None:
        dynamic_axes = {name: {0: f"{name}_length"} for name in inputs}
    # TorchScript's tracer takes a fraction of the time of torch.export, and leaves recurrent layers'
    # lengths free. It cannot tell whether it has fixed a length by mistake, so callers check the file.
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _plain_attention():
        torch.onnx.export(
            _Traced(module, function).eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dynamic_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    _fold_constants(path)
    save_tidy(path)


@contextmanager
def _plain_attention() -> Iterator[None]:
    """PyTorch's own attention takes a fused kernel that ONNX lacks, and its `unflatten` fixes the length."""

    def unflatten(x: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
        dim %= x.dim()
        return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim + 1 :])

    enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with patch.object(Tensor, "unflatten", unflatten):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(enabled)


def _fold_constants(path: Path) -> None:
    """Done once here and not at every start. At this level the result is standard ONNX, for any machine."""
    folded = path.with_suffix(".folded.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_prepacking", "1")
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    folded.replace(path)


def save_tidy(path: Path) -> None:
    """Drop what only describes the trace: names of nodes, inferred shapes and unused operator sets."""
    model = onnx.load(path)
    for node in model.graph.node:
        node.ClearField("name")
        node.ClearField("doc_string")
    del model.graph.value_info[:]
    del model.opset_import[:]
    model.opset_import.add(version=OPSET)
    onnx.save(model, path)
