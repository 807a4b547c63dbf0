"""Reading a foreign checkpoint without running any code from it."""

import argparse
import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from lipread.errors import ModelError

# Where training scripts keep the weights, and what their wrapping modules put before each key.
WRAPPERS = ("model_state_dict", "state_dict", "model")
PREFIXES = ("module.", "model.", "avsr.")


@dataclass(frozen=True)
class Checkpoint:
    """Another project's tensors, by name."""

    path: Path
    tensors: Mapping[str, Tensor]

    def error(self, cause: str) -> ModelError:
        return ModelError(f"{self.path}: {cause}")

    def plus(self, tensors: Mapping[str, Tensor]) -> "Checkpoint":
        return Checkpoint(self.path, {**self.tensors, **tensors})

    def has(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self.tensors)

    def size(self, key: str, axis: int = 0) -> int:
        if key not in self.tensors:
            raise self.error(f"{key} is missing")
        shape = self.tensors[key].shape
        if axis >= len(shape) or not shape[axis]:
            raise self.error(f"{key} cannot have the shape {tuple(shape)}")
        return shape[axis]

    def count(self, prefix: str) -> int:
        """How many numbered layers have keys that begin with `prefix`."""
        pattern = re.compile(re.escape(prefix) + r"(\d+)")
        numbers = {match[1] for key in self.tensors if (match := pattern.match(key))}
        if not numbers:
            raise self.error(f"{prefix}* is missing")
        return len(numbers)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint's tensors, running no code from it."""
    if not path.is_file():
        cause = "a folder; name the checkpoint file in it" if path.is_dir() else "no such file"
        raise ModelError(f"{path}: {cause}")
    content = _unpack(path)
    for wrapper in WRAPPERS:
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
            content = content[wrapper]
    items = content.items() if isinstance(content, dict) else ()
    tensors = {key: value for key, value in items if isinstance(key, str) and isinstance(value, Tensor)}
    if not tensors:
        raise ModelError(f"{path}: holds no named weights")
    for prefix in PREFIXES:
        if all(key.startswith(prefix) for key in tensors):
            tensors = {key.removeprefix(prefix): value for key, value in tensors.items()}
    return Checkpoint(path, tensors)


def _unpack(path: Path) -> object:
    damaged = f"{path}: cut short, damaged or not a checkpoint; download it again"
    if path.suffix == ".safetensors":
        try:
            return load_file(path)
        except SafetensorError as error:
            raise ModelError(damaged) from error
    try:
        # Lightning saves a run's options beside the weights, as a Namespace, which is only a record.
        with torch.serialization.safe_globals([argparse.Namespace]), warnings.catch_warnings(action="ignore"):
            return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except PermissionError:
        raise
    except Exception as error:  # The unpickler meets bad bytes with errors of nearly every type.
        if isinstance(error, pickle.UnpicklingError) and (code := re.search(r"GLOBAL ([\w.]+)", str(error))):
            raise ModelError(
                f"{path}: holds a Python object ({code[1]}), and only weights are read; "
                "save the state dict alone"
            ) from error
        raise ModelError(damaged) from error
