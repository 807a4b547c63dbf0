import shutil

import numpy as np
import pytest
import torch
from support.golden import Golden, batch, watch

from lipread.models.export import write_model_folder
from lipread.models.importers.checkpoint import read_checkpoint
from lipread.models.importers.convert import convert
from lipread.models.importers.family import Source
from lipread.runtime.onnx_network import OnnxNetwork


def check_log_probs(golden, name, log_probs):
    """Exports give log-probabilities, which are logits less a constant."""
    golden.check(name, log_probs + np.logaddexp.reduce(golden.arrays[name], axis=-1, keepdims=True))


@pytest.mark.parametrize("name", ["dctcn", "dctcn_boundary"])
@torch.no_grad()
def test_dctcn_and_its_export(shared, tmp_path, name):
    golden, words = Golden(shared, "tcn"), tmp_path / "words.txt"
    words.write_text("".join(f"WORD{index}\n" for index in range(500)))
    model, info = convert(Source(read_checkpoint(golden.save(name, tmp_path / "tcn.pth")), words))
    boundaries = np.zeros(29, np.float32)
    boundaries[9:19] = 1
    view = model.cut(batch(golden.crops(29)))
    with watch(
        model, "video.trunk.stem", "video", "backend.blocks.0.entry", "backend.blocks.0", "backend"
    ) as seen:
        golden.check(f"{name}.logits", model(view, boundaries=batch(boundaries)))
    golden.check("dctcn.stem", seen["video.trunk.stem"].mean((2, 3)))
    golden.check("dctcn.features", seen["video"])
    golden.check(f"{name}.entry", seen["backend.blocks.0.entry"].mT)
    golden.check(f"{name}.block1", seen["backend.blocks.0"].mT)
    golden.check(f"{name}.temporal", seen["backend"])
    if name == "dctcn":
        lengths = torch.tensor([20])
        golden.check(
            "dctcn.logits_length20", model.head(model.combine(seen["video"], None, lengths), lengths)
        )

    assert write_model_folder(model, info, tmp_path / "model").word_boundaries == (name != "dctcn")
    outputs = OnnxNetwork(tmp_path / "model").run(golden.crops(29), None, boundaries)
    check_log_probs(golden, f"{name}.logits", outputs.log_probs)
    shutil.rmtree(tmp_path, ignore_errors=True)


@torch.no_grad()
def test_lipnet_and_its_export(shared, tmp_path):
    golden = Golden(shared, "lipnet")
    model, info = golden.convert("lipnet")
    rgb = golden.frames(20, 64, 128, 3)[..., ::-1].copy()
    with watch(model, "video.trunk.layers.0", "video", "backend.layers.0", "backend.layers.1") as seen:
        golden.check("lipnet.logits", model(batch(rgb)))
    golden.check("lipnet.pool1", seen["video.trunk.layers.0"].mean((3, 4)))
    golden.check("lipnet.features", seen["video"])
    golden.check("lipnet.gru1", seen["backend.layers.0"])
    golden.check("lipnet.gru2", seen["backend.layers.1"])

    write_model_folder(model, info, tmp_path)
    check_log_probs(golden, "lipnet.logits", OnnxNetwork(tmp_path).run(rgb, None).log_probs)
