"""A name or a folder becomes a reader. Importing this is cheap: each step imports what it needs."""

import difflib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipread.errors import LipreadError, ModelError, needs_extra

if TYPE_CHECKING:
    from lipread.runtime.clip import ClipReader
    from lipread.runtime.folder import ModelInfo
    from lipread.runtime.network import Network
    from lipread.runtime.reader import Reader

Source = str | os.PathLike[str]

DEFAULT_MODEL = "grid"
BUNDLED = Path(__file__).with_name("bundled")
# `owner/name` alone could be a mistyped path, and a mistake must never reach the network.
HUB_PREFIX = "hf:"


def load(
    name: Source = DEFAULT_MODEL, *, device: str = "cpu", threads: int | None = None, **options: Any
) -> "Reader":
    """Load a model by name, from a folder, or from the Hugging Face Hub as `hf:owner/repository`."""
    from lipread.runtime.reader import Reader

    return Reader(load_clip_reader(name, device=device, threads=threads, **options))


def load_clip_reader(
    name: Source = DEFAULT_MODEL, *, device: str = "cpu", threads: int | None = None, **options: Any
) -> "ClipReader":
    from lipread.runtime.clip import ClipReader, ReadOptions

    _, info, network = load_network(name, device, threads)
    return ClipReader(info, network, ReadOptions(**options))


def load_network(
    name: Source = DEFAULT_MODEL, device: str = "cpu", threads: int | None = None
) -> tuple[Path, "ModelInfo", "Network"]:
    """The CPU runs the model's ONNX export. Any other device runs the PyTorch module."""
    from lipread.runtime.folder import read_info

    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise LipreadError(f"unknown device {device!r}: use cpu, cuda, cuda:N or mps")
    if threads is not None and threads < 1:
        raise LipreadError("the number of threads must be at least 1")
    folder = find_model(name)
    info = read_info(folder)
    if device == "cpu":
        from lipread.runtime.onnx_network import OnnxNetwork

        return folder, info, OnnxNetwork(folder, threads)
    with needs_extra("train", f"running on {device}"):
        from lipread.models.torch_network import TorchNetwork
    return folder, info, TorchNetwork(folder, device)


def find_model(name: Source) -> Path:
    """The folder of a model. A known name wins over a folder of that name, which `./name` reaches."""
    if isinstance(name, str) and name in bundled_models():
        return BUNDLED / name
    path = Path(name).expanduser()
    if os.fspath(name) and path.is_dir():
        return path
    raise ModelError(_describe_miss(os.fspath(name), bundled_models()))


def bundled_models() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob("*/model.json"))


def _describe_miss(name: str, names: list[str]) -> str:
    if Path(name).is_file():
        return f"{name}: a model is a folder, not a file; `lipread import` makes one from a checkpoint"
    message = f"{name}: no such model or folder; the names are {', '.join(names)}"
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return f"{message} (did you mean {close[0]}?)"
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return f"{message}, and a Hugging Face repository is written {HUB_PREFIX}{name}"
    return message
