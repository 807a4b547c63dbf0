"""Writing a synchrony model to the folder that the pipeline loads."""

from pathlib import Path

import numpy as np
import torch

from lipread.arrays import SAMPLE_RATE
from lipread.errors import ModelError
from lipread.files import whole_folder, write_text
from lipread.models.export.onnx_graph import write_graph
from lipread.models.synchrony import Synchrony
from lipread.runtime import synchrony
from lipread.runtime.synchrony import SynchronyInfo, SynchronyNetwork, mel_energies


@torch.no_grad()
def write_synchrony_folder(model: Synchrony, info: SynchronyInfo, folder: Path) -> None:
    """Write `model`, whole or not at all. It is left on the CPU, in evaluation mode."""
    model.cpu().eval()
    rng, frames, traced = np.random.default_rng(0), 40, 9
    views = 255 * rng.random((frames, *info.view.shape), np.float32)
    samples = rng.standard_normal(frames * SAMPLE_RATE // synchrony.FRAME_RATE, np.float32)
    seen, heard = torch.from_numpy(views), torch.from_numpy(mel_energies(samples))

    def lips(views: torch.Tensor) -> list[torch.Tensor]:
        return [output[0] for output in model.embed_lips(views[None])]

    def sound(energies: torch.Tensor) -> torch.Tensor:
        return model.embed_sound(energies[None])[0]

    with whole_folder(folder) as scratch:
        write_text(scratch / synchrony.INFO_FILE, info.model_dump_json(indent=2) + "\n")
        outputs = ["embeddings", "speaking"]
        write_graph(model, lips, {"views": seen[:traced]}, outputs, scratch / synchrony.LIPS_FILE)
        write_graph(model, sound, {"energies": heard[:traced]}, outputs[:1], scratch / synchrony.SOUND_FILE)
        network = SynchronyNetwork(scratch)
        written = [*network.embed_lips(views), network.embed_sound(samples)]
        for got, wanted in zip(written, [*lips(seen), sound(heard)], strict=True):
            if not np.allclose(got, wanted, atol=1e-3):
                raise ModelError(f"{folder}: the exported graphs do not agree with the model")
