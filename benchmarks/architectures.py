"""Each shipped recipe's network as `export` writes it, against the same module in eager PyTorch.

Weights are random, so both sides stay in float32.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Bench, Call, Row

FRAMES = 75
OUTPUTS = 40
# One for each pairing of a front end with a back end.
RECIPES = (
    "grid-joined",
    "lipnet",
    "swinlip-dctcn",
    "swinlip-bigru",
    "swinlip-conformer",
    "swinlip-streaming",
    "resnet-dctcn",
    "resnet-conformer",
    "tm-ctc-audio",
    "tm-ctc-both",
)


def export(name: str, folder: str) -> None:
    from lipread.face.settings import CropSettings
    from lipread.models.export import write_model_folder
    from lipread.models.speech_model import SpeechModel
    from lipread.runtime.folder import ModelInfo
    from lipread.training.recipe import Recipe
    from lipread.training.recipe_files import check_recipe, read_recipe

    recipe = check_recipe(Recipe, read_recipe(name))
    info = ModelInfo(
        name=name,
        architecture={},
        streams=(),
        head=recipe.model.head.kind,
        token_kind="classes" if recipe.model.head.kind == "classes" else "words",
        tokens=tuple(map(str, range(OUTPUTS))),
        crop=recipe.crop or CropSettings(),
    )
    write_model_folder(SpeechModel(recipe.model, OUTPUTS), info, Path(folder), precision="float32")


def read(folder: str, eager: bool) -> Callable[[], object]:
    if eager:
        from lipread.models.torch_network import TorchNetwork as Network
    else:
        from lipread.runtime.onnx_network import OnnxNetwork as Network

    network, rng = Network(Path(folder)), np.random.default_rng(0)
    info = network.info
    video = rng.integers(0, 256, (FRAMES, *info.crop.shape), np.uint8) if "video" in info.streams else None
    audio = rng.normal(0, 0.1, FRAMES * 640).astype(np.float32) if "audio" in info.streams else None
    return lambda: network.run(video, audio)


def rows(bench: Bench) -> Iterator[Row]:
    for name in RECIPES[:2] if bench.quick else RECIPES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = str(Path(scratch, "model"))
            export(name, folder)
            yield Row(
                f"`{name}` on {FRAMES} frames",
                Call("lipread", read, {"folder": folder, "eager": False}),
                [Call("eager", read, {"folder": folder, "eager": True})],
            )
    with tempfile.TemporaryDirectory() as scratch:
        rewritten, plain = str(Path(scratch, "rewritten")), str(Path(scratch, "plain"))
        export("resnet-conformer", rewritten)
        with patch("lipread.models.export.folder.rewrite_folder", lambda folder, info: info):
            export("resnet-conformer", plain)
        yield Row(
            f"Winograd convolutions in `resnet-conformer`, on {FRAMES} frames",
            Call("lipread", read, {"folder": rewritten, "eager": False}),
            [Call("plain convolutions", read, {"folder": plain, "eager": False})],
            cpu=True,
        )
