"""Augmented training batches from disk, on one core and with nothing cached in memory."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, Call, Row

BATCH_CLIPS = 16


def prepared_batches(folder: str, recipe: str) -> Callable[[], str]:
    import cv2
    import numpy as np
    import torch

    from lipread.corpora.prepared import PreparedData
    from lipread.text.tokens import Tokenizer
    from lipread.training.dataset import ClipDataset
    from lipread.training.loader import BatchPlan, load_batches
    from lipread.training.machine import keep_freed_memory
    from lipread.training.recipe import Recipe
    from lipread.training.recipe_files import check_recipe, read_recipe

    keep_freed_memory()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    settings, data = check_recipe(Recipe, read_recipe(recipe)), PreparedData(folder)
    tokenizer = Tokenizer.from_texts("characters", (clip.text for clip in data.split("train")))
    runs = np.array_split(
        np.arange(len(data.split("train"))), max(len(data.split("train")) // BATCH_CLIPS, 1)
    )

    def work() -> str:
        dataset = ClipDataset(data, "train", tokenizer, settings.model.video.view, augment=settings.augment)
        batches = load_batches(
            dataset, [BatchPlan(run, (int(run[0]),)) for run in runs], 0, torch.device("cpu")
        )
        frames = sum(int(batch.lengths.sum()) for (batch,) in batches)
        return f"{frames:,} frames"

    return work


def plain_batches(folder: str) -> Callable[[], str]:
    """One compressed NumPy file a clip, as the TCN code keeps them: load, scale, cut, flip, mask, pad."""
    import numpy as np
    import torch

    torch.set_num_threads(1)
    paths, rng = sorted(Path(folder).glob("*.npz")), np.random.default_rng(0)

    def example(path: Path) -> torch.Tensor:
        top, left = rng.integers(9, size=2)
        video = np.load(path)["data"][:, top : top + 88, left : left + 88].astype(np.float32) / 255
        video = video[..., ::-1].copy() if rng.random() < 0.5 else video
        first = rng.integers(len(video) - 14)
        video[first : first + rng.integers(15)] = video.mean()
        return torch.from_numpy(video)

    def work() -> str:
        frames = 0
        for first in range(0, len(paths), BATCH_CLIPS):
            videos = [example(path) for path in paths[first : first + BATCH_CLIPS]]
            torch.nn.utils.rnn.pad_sequence(videos, batch_first=True)
            frames += sum(map(len, videos))
        return f"{frames:,} frames"

    return work


def prepare_inputs(bench: Bench, clips: int) -> tuple[Path, Path]:
    import numpy as np

    from lipread.corpora.catalogue import read_corpus
    from lipread.corpora.prepare import prepare
    from lipread.corpora.prepared import PreparedData
    from lipread.face.settings import CropSettings
    from lipread.files import write_text

    folder, grid = bench.cache / f"loader-{clips}", bench.shared / "data/grid"
    names = (grid / "splits/train.txt").read_text().split()
    write_text(folder / "splits/train.txt", "\n".join(names[:clips]))
    write_text(folder / "splits/val.txt", names[clips])
    prepare(read_corpus("grid", grid, splits=folder / "splits"), folder / "data", CropSettings(), None)
    data = PreparedData(folder / "data")
    (folder / "npz").mkdir(exist_ok=True)
    for number, clip in enumerate(data.split("train")):
        np.savez_compressed(folder / "npz" / f"{number}.npz", data=data.video(clip))
    return data.path, folder / "npz"


def rows(bench: Bench) -> Iterator[Row]:
    clips = 16 if bench.quick else 96
    data, arrays = prepare_inputs(bench, clips)
    yield Row(
        f"Training batches at 88x88 from {clips} clips",
        Call("lipread", prepared_batches, {"folder": data, "recipe": "swinlip-conformer"}),
        [Call("npz files", plain_batches, {"folder": arrays})],
        cpu=True,
    )
    yield Row(
        f"Training batches from {clips} clips, spliced, retimed and warped",
        Call("lipread", prepared_batches, {"folder": data, "recipe": "swinlip-conformer-small"}),
        cpu=True,
    )
