"""Each paper-size system from crops to words, as `export` writes it, against its plain eager form in float32.

Weights and inputs are random, since neither changes the time. `export` chooses int8 only for a model that
reads its validation clips the same in it, so both precisions are timed.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Call, Row

OUTPUTS = 40
# A sentence of GRID, a word of LRW, and a word of MIRACL-VC1.
SENTENCE, WORD, SHORT_WORD = 75, 29, 12
FRAMES = {
    "lipnet": SENTENCE,
    "tm-ctc-audio": SENTENCE,
    "tm-ctc-video": SENTENCE,
    "tm-ctc-both": SENTENCE,
    "resnet-conformer": SENTENCE,
    "resnet-dctcn": WORD,
    "vggface-lstm": SHORT_WORD,
    "swinlip-conformer": SENTENCE,
    "swinlip-streaming": SENTENCE,
    "swinlip-dctcn": WORD,
    "swinlip-bigru": WORD,
}


def rows(bench: Bench) -> Iterator[Row]:
    for name, frames in list(FRAMES.items())[: 1 if bench.quick else None]:
        for precision in ("float32", "int8"):
            with tempfile.TemporaryDirectory() as scratch:
                export(name, precision, folder := Path(scratch, "model"))
                yield Row(
                    f"`{name}` in {precision}, {frames} frames",
                    Call("lipread", read, {"folder": folder, "frames": frames}),
                    [Call("plain eager", read_plainly, {"name": name, "folder": folder, "frames": frames})],
                    repeats=5,
                )


def random_model(name: str):
    from lipread.face.settings import CropSettings
    from lipread.models.export.folder import describe
    from lipread.models.speech_model import SpeechModel
    from lipread.runtime.folder import ModelInfo
    from lipread.training.recipe import Recipe
    from lipread.training.recipe_files import check_recipe, read_recipe

    recipe = check_recipe(Recipe, read_recipe(name))
    model, kind = SpeechModel(recipe.model, OUTPUTS).eval(), recipe.model.head.kind
    info = ModelInfo(
        name=name,
        architecture={},
        streams=(),
        head=kind,
        token_kind="classes" if kind == "classes" else "characters",
        tokens=("<blank>", " ", *(chr(ord("A") + index) for index in range(OUTPUTS - 2))),
        crop=recipe.crop or CropSettings(),
    )
    return model, describe(model, info)


def random_clip(info, frames: int):
    rng = np.random.default_rng(0)
    video = rng.integers(0, 256, (frames, *info.crop.shape), np.uint8) if "video" in info.streams else None
    return video, rng.normal(0, 0.1, frames * 640).astype(np.float32) if "audio" in info.streams else None


def export(name: str, precision: str, folder: Path) -> None:
    from lipread.models.export import write_model_folder

    model, info = random_model(name)
    write_model_folder(model, info, folder, [random_clip(info, 4)], precision=precision)


def read(folder: str, frames: int) -> Callable[[], object]:
    """With the model's own search, which also times the words and weighs their confidence."""
    from lipread.zoo.loading import load_model

    reader = load_model(Path(folder), min_confidence=0)
    clip = random_clip(reader.info, frames)
    return lambda: reader.read(*clip)


def read_plainly(name: str, folder: str, frames: int) -> Callable[[], object]:
    """With a bare greedy search."""
    import torch

    from benchmarks.plain_systems import SYSTEMS
    from lipread.runtime.folder import read_info

    info, model = read_info(folder), torch.nn.Sequential(*SYSTEMS[name](OUTPUTS)).eval()
    clip = [
        None if stream is None else torch.from_numpy(stream)[None] for stream in random_clip(info, frames)
    ]

    @torch.inference_mode()
    def work() -> list[str]:
        path = model(clip).log_softmax(-1).argmax(-1).unique_consecutive()
        return "".join(info.tokens[token] for token in path.tolist() if token).split()

    return work
