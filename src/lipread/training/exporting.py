"""A run's checkpoint becomes a model folder."""

import logging
from pathlib import Path

import numpy as np

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.files import require_vacant
from lipread.models.export import Clip, write_model_folder
from lipread.runtime.folder import ModelInfo
from lipread.training.run_folder import RunFolder, Which

log = logging.getLogger(__name__)

SAMPLE_CLIPS = 32


def export_run(
    run: Path, output: Path, which: Which = "best", data: PreparedData | None = None, **described: str
) -> ModelInfo:
    """`data` is by default what the run was validated on. `described` replaces fields such as the licence."""
    require_vacant(output)
    folder = RunFolder(run)
    started = folder.read_info()
    model, info = folder.load_model(which)
    progress, _ = folder.load(which)
    checked = (
        progress.history[-1] if progress.history and progress.history[-1]["step"] == progress.steps else {}
    )
    scores = {name: round(value, 4) for name, value in checked.items() if name.endswith(("WER", "error"))}
    if checked.get("stage", "main") != "main":
        log.warning("this run is still in its curriculum, at the %s stage", checked["stage"])
        scores = {}
    info = info.model_copy(update={"name": output.resolve().name, "scores": scores, **described})
    data = data or _data_of(started.data[0])
    split = started.recipe["data"]["validation"][0].partition(":")[0]
    return write_model_folder(model, info, output, data and _sample(data, split))


def _data_of(path: str) -> PreparedData | None:
    try:
        return PreparedData(path)
    except LipreadError:
        log.warning("%s is gone, so the model is not calibrated; --data names where it is now", path)
        return None


def _sample(data: PreparedData, split: str) -> list[Clip]:
    clips = data.split(split)
    chosen = (clips[index] for index in np.random.default_rng(0).permutation(len(clips))[:SAMPLE_CLIPS])
    return [(data.video(clip) if clip.has_video else None, data.audio(clip)) for clip in chosen]
