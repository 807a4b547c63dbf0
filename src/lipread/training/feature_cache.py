"""The features of a frozen video trunk, computed once and kept beside the run."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from lipread.arrays import Floats, Integers
from lipread.files import whole_file

if TYPE_CHECKING:
    from lightning.fabric import Fabric

log = logging.getLogger(__name__)

# A file is the unit that processes share out, and the most that a killed run loses.
CLIPS_PER_FILE = 256


class FeatureCache:
    """Keeps a frozen trunk's features on disk.

    Copy 0 of a clip is of its plain view. Each further copy has the picture augmented in one way.
    """

    def __init__(self, folder: Path, frames: Integers, copies: int) -> None:
        self.folder, self.copies = folder, copies
        self.starts = np.concatenate([[0], np.cumsum(frames)])

    def read(self, index: int, rng: np.random.Generator) -> Floats:
        first = index - index % CLIPS_PER_FILE
        start, stop = self.starts[index : index + 2] - self.starts[first]
        features: Floats = np.load(self._path(first, int(rng.integers(self.copies))), mmap_mode="r")[
            start:stop
        ]
        return features.astype(np.float32)

    @torch.no_grad()
    def fill(
        self, view: Callable[[int, int], Tensor], trunk: nn.Module, fabric: "Fabric", precision: torch.dtype
    ) -> None:
        """`view(index, copy)` gives what the trunk reads for that copy of a clip."""
        clips = len(self.starts) - 1
        files = [(first, copy) for copy in range(self.copies) for first in range(0, clips, CLIPS_PER_FILE)]
        missing = [
            file for file in files[fabric.global_rank :: fabric.world_size] if not self._path(*file).exists()
        ]
        if missing:
            log.info("caching the trunk's features in %s", self.folder)
        trunk.eval()
        for first, copy in missing:
            rows = []
            for index in range(first, min(first + CLIPS_PER_FILE, clips)):
                frames = view(index, copy)
                with torch.autocast(fabric.device.type, precision, enabled=precision != torch.float32):
                    rows.append(trunk(frames[None].to(fabric.device))[0].float().cpu())
            limit = torch.finfo(torch.float16).max
            with whole_file(self._path(first, copy)) as path:
                np.save(path, torch.cat(rows).clamp(-limit, limit).half().numpy())
        fabric.barrier()

    def _path(self, first: int, copy: int) -> Path:
        return self.folder / f"{first}-{copy}.npy"
