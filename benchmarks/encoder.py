"""The paper-size SwinLip encoder on the CPU, reading and training, against plain eager PyTorch.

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
    clips = 2 if bench.quick else 16
    plain = Call("plain SwinLip", train, {"plain": True, "clips": clips})
    for how, as_trained in (("in float32", False), ("as `lipread train` runs it", True)):
        yield Row(
            f"SwinLip encoder, a training step on {clips} clips of {WORD_FRAMES} frames, {how}",
            Call("lipread", train, {"plain": False, "clips": clips, "as_trained": as_trained}),
            [plain],
            repeats=2,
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


def train(plain: bool, clips: int, as_trained: bool = False) -> Callable[[], object]:
    """Forward and backward. The optimiser is the same for both, and is left out."""
    import torch

    from benchmarks.plain_networks import PlainSwinLip
    from lipread.models.systems import SwinLip

    model, batch = PlainSwinLip() if plain else SwinLip(), torch.randn(clips, WORD_FRAMES, 88, 88)
    dtype = torch.float32
    if as_trained:
        from lipread.training.machine import keep_freed_memory, working_precision
        from lipread.training.recipe import Machine

        keep_freed_memory()
        dtype = working_precision(Machine(), batch.device)

    def step() -> str:
        model.zero_grad()
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            features = model(batch)
        features.float().square().mean().backward()
        return str(dtype).removeprefix("torch.")

    return step
