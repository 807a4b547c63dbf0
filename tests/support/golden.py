"""The golden vectors: outputs of the original projects' code on synthetic weights."""

import json
import runpy
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import torch

from lipread.models.importers.checkpoint import Checkpoint
from lipread.models.importers.convert import convert
from lipread.models.importers.family import Source


class Golden:
    def __init__(self, shared, family):
        self.folder = shared / "golden" / family
        self.layouts = json.loads((self.folder / "layout.json").read_text())
        self.arrays = np.load(self.folder / "expected.npz")
        self._make = runpy.run_path(str(shared / "golden" / "weights.py"))

    def state(self, name):
        return self._make["make_state_dict"](self.layouts[name]["tensors"])

    def save(self, name, path):
        wrapper = self.layouts[name]["wrapper"]
        torch.save({wrapper: self.state(name), "epoch_idx": 1} if wrapper else self.state(name), path)
        return path

    def convert(self, name, **files):
        """Through the importer, without the time that writing and reading a large file takes."""
        return convert(Source(Checkpoint(self.folder / name, self.state(name)), **files))

    def frames(self, *shape):
        return self._make["make_frames"]("video", shape)

    def crops(self, count):
        """The 88x88 frames, in the middle of the 96x96 crops that a model folder takes."""
        return np.pad(self.frames(count, 88, 88), ((0, 0), (4, 4), (4, 4)))

    def sound(self, samples):
        return self._make["make_waveform"]("audio", samples).astype(np.float32) / 32768

    def check(self, name, got, tolerance=3e-4):
        """`got` may have a batch axis, and all its channels where only every eighth is stored."""
        want, got = self.arrays[name], np.asarray(got)
        got = got[0] if got.ndim > want.ndim else got
        got = got[:, ::8] if got.shape != want.shape else got
        assert got.shape == want.shape, name
        assert np.abs(got - want).max() <= tolerance * np.abs(want).max(), name

    def check_search(self, name, ids, scores, parts):
        assert ids == [row[row >= 0].tolist() for row in self.arrays[f"{name}.ids"]], name
        self.check(f"{name}.scores", scores)
        self.check(f"{name}.parts", parts)


@contextmanager
def watch(model, *names):
    """Collect the named modules' outputs. A trunk runs on a few frames at a time, and those are joined."""
    seen = {}

    def keep(name, module, inputs, output):
        output = (output[0] if isinstance(output, tuple) else output).detach()
        seen[name] = torch.cat((seen[name], output)) if name in seen else output

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(model.get_submodule(name).register_forward_hook(partial(keep, name)))
        yield seen


def batch(array):
    return torch.from_numpy(np.ascontiguousarray(array))[None]
