"""The SwinLip encoder on the CPU, reading and training, against plain eager PyTorch.

Weights and pixels are random, since neither changes the time.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Call, Row

WORD_FRAMES = 29


def rows(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for precision in ("int8", "float32"):
            folder = export_encoder(Path(scratch, precision), precision)
            for frames in (WORD_FRAMES,) if bench.quick else (WORD_FRAMES, 250):
                yield Row(
                    f"SwinLip encoder in {precision}, {frames} frames",
                    Call("lipread", read, {"folder": folder, "frames": frames}),
                    [
                        Call(f"plain {name}", read_plainly, {"name": name, "frames": frames})
                        for name in ("SwinLip", "ResNet")
                    ],
                    repeats=10 if frames == WORD_FRAMES else 3,
                )
    # The bundled recipe's batches hold about 900 frames.
    for recipe, clips, frames in (("swinlip-dctcn", 16, WORD_FRAMES), ("grid", 12, 75)):
        batch = {"recipe": recipe, "clips": 2 if bench.quick else clips, "frames": frames}
        for precision in ("float32", "auto"):
            yield Row(
                f"A training step of `{recipe}`'s SwinLip on {batch['clips']} clips, precision {precision}",
                Call("lipread", train, {**batch, "precision": precision}),
                [Call("plain SwinLip", train, batch)],
            )


def random_crops(frames: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (frames, 96, 96), np.uint8)


def export_encoder(folder: Path, precision: str) -> Path:
    from lipread.models.architecture import Architecture
    from lipread.models.export import write_model_folder
    from lipread.models.speech_model import SpeechModel
    from lipread.runtime.folder import ModelInfo

    model = SpeechModel(Architecture.model_validate({"video": {"kind": "swinlip"}}), outputs=2)
    info = ModelInfo(
        name="encoder",
        architecture={},
        streams=(),
        head="ctc",
        token_kind="words",
        tokens=("<blank>", "word"),
    )
    write_model_folder(model, info, folder, [(random_crops(8), None)], precision=precision)
    return folder


def read(folder: str, frames: int) -> Callable[[], object]:
    from lipread.runtime.onnx_network import OnnxNetwork

    network, crops = OnnxNetwork(Path(folder)), random_crops(frames)
    return lambda: network.embed(crops, None)


def read_plainly(name: str, frames: int) -> Callable[[], object]:
    import torch

    from benchmarks.plain_networks import PlainResNet, PlainSwinLip

    model = (PlainSwinLip if name == "SwinLip" else PlainResNet)().eval()
    clip = torch.randn(1, frames, 88, 88)
    return torch.inference_mode()(lambda: model(clip))


def train(recipe: str, clips: int, frames: int, precision: str | None = None) -> Callable[[], object]:
    """Forward and backward, as `lipread train` runs them, or with no `precision`, plainly.

    The optimiser is the same for both, and is left out. So is any reader of landmarks.
    """
    import torch

    from benchmarks.plain_networks import PlainSwinLip
    from lipread.training.machine import keep_freed_memory, working_precision
    from lipread.training.recipe import Machine, Recipe
    from lipread.training.recipe_files import check_recipe, read_recipe

    video = check_recipe(Recipe, read_recipe(recipe)).model.video
    settings = video.model_copy(update={"landmarks": None, "subtract_mean": "none"})
    batch, dtype = torch.randn(clips, frames, settings.view.height, settings.view.width), torch.float32
    model = settings.build() if precision else PlainSwinLip(settings)
    if precision:
        keep_freed_memory()
        dtype = working_precision(Machine(precision=precision), batch.device)

    def step() -> str:
        model.zero_grad()
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            features = model(batch)
        features.float().square().mean().backward()
        return str(dtype).removeprefix("torch.")

    return step
