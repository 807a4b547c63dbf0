"""Moving a checkpoint's tensors into our modules, through a table of renames."""

import re
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lipread.models.importers.checkpoint import Checkpoint

# Regular expressions and what replaces them, applied in turn. None drops the key. Keys that end up alike but
# for a mark such as `#k` are joined along their first axis, in the order of PARTS.
KeyMap = Sequence[tuple[str, str | None]]
PARTS = ("q", "k", "v")


def numbered_from_one(theirs: str, ours: str, count: int) -> KeyMap:
    """Renumber a layer whose source counts from one."""
    return [(rf"\b{theirs}{index + 1}\.", f"{ours}.{index}.") for index in range(count)]


# The 3D stem and ResNet-18 that TCN and Auto-AVSR share.
RESNET: KeyMap = [
    (r"\bfrontend3D\.", "stem."),
    *numbered_from_one("layer", "stages", 4),
    (r"\b(stages\.\d)\.(\d)\.", r"\1.blocks.\2."),
    (r"\b(stages\..*)\.bn(\d)\.", r"\1.norm\2."),
    (r"\.downsample\.0\.", ".shortcut."),
    (r"\.downsample\.1\.", ".shortcut_norm."),
]


def stage_widths(checkpoint: Checkpoint, key: str) -> tuple[int, ...]:
    """The widths of a ResNet's four stages. `key` has a place for the stage's number."""
    return tuple(checkpoint.size(key.format(stage)) for stage in range(1, 5))


def load_weights(module: nn.Module, checkpoint: Checkpoint, key_map: KeyMap) -> None:
    """Copy a checkpoint's tensors into a module.

    Every tensor must find its place, and every place be filled.
    """
    sources: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for key in checkpoint.tensors:
        if (renamed := _rename(key, key_map)) is not None:
            name, _, part = renamed.partition("#")
            sources[name][part] = key
    places = module.state_dict()
    for name, parts in sources.items():
        if name not in places:
            raise checkpoint.error(f"{min(parts.values())} has no place in this family's layout")
    weights = {}
    for name, place in places.items():
        if name.endswith("num_batches_tracked"):
            weights[name] = torch.zeros((), dtype=torch.int64)
        elif name in sources:
            parts = sources[name]
            if "" not in parts and len(parts) < len(PARTS):
                raise checkpoint.error(f"it lacks part of the weights for {name}")
            weights[name] = _fit(
                checkpoint, [parts[part] for part in ([""] if "" in parts else PARTS)], place
            )
        else:
            raise checkpoint.error(f"it lacks the weights for {name}")
    module.load_state_dict(weights, assign=True)


def _rename(key: str, key_map: KeyMap) -> str | None:
    for pattern, replacement in key_map:
        if replacement is not None:
            key = re.sub(pattern, replacement, key)
        elif re.search(pattern, key):
            return None
    return key


def _fit(checkpoint: Checkpoint, keys: list[str], place: Tensor) -> Tensor:
    shape = place.shape
    wanted = (shape[0] // len(keys), *shape[1:]) if len(keys) > 1 else tuple(shape)
    parts = []
    for key in keys:
        tensor = checkpoint.tensors[key]
        # A pointwise convolution is a linear layer with one more axis.
        if tensor.shape not in (wanted, (*wanted, 1)):
            raise checkpoint.error(f"{key} has the shape {tuple(tensor.shape)}, but {wanted} is needed")
        parts.append(tensor.detach().to(place.dtype).reshape(wanted))
        if not parts[-1].sum().isfinite():
            raise checkpoint.error(f"{key} holds values that are not finite")
    return torch.cat(parts) if len(parts) > 1 else parts[0].contiguous()
