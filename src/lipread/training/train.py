"""Starting a training run, or taking one up again."""

import hashlib
import logging
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.loggers.logger import Logger

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.files import StrPath
from lipread.models.custom import custom_parts
from lipread.training.corpus_shares import Corpora
from lipread.training.data_checks import report_left_out
from lipread.training.initialisation import Trained, first_model
from lipread.training.language_task import LanguageTask
from lipread.training.loggers import logging_to
from lipread.training.loop import Loop, OnStep
from lipread.training.machine import launch
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe
from lipread.training.run_folder import Progress, RunFolder, RunInfo
from lipread.training.speech_task import SpeechTask
from lipread.training.synchrony_task import SynchronyTask
from lipread.training.task import Task
from lipread.training.vocabulary import training_texts
from lipread.zoo.runs import current_export

log = logging.getLogger(__name__)

# These decide nothing that is learnt, so they may change when a run is resumed.
FREE_KEYS = {"machine", "logger", "description", "domain", "licence"}


def train(
    recipe: Recipe,
    data: Sequence[PreparedData] | Mapping[str, PreparedData],
    output: StrPath,
    init: Sequence[StrPath] = (),
    on_step: OnStep = lambda done, total: None,
    loggers: Sequence[Logger] = (),
) -> Progress:
    """Train into the folder `output`, or go on with the run there.

    `data` may name its corpora, for the recipe's shares.
    `init` names models to start from, each as
    `MODEL` or `PART=MODEL`. `loggers` are Lightning's, and are used beside the recipe's.
    """
    data = Corpora(recipe, data)
    recipe.import_classes()
    folder, fabric = RunFolder(output), launch(recipe.machine)
    if not fabric.is_global_zero:
        logging.getLogger("lipread").setLevel(logging.WARNING)
    info = _run_info(recipe, data, init, folder)
    task = _task(recipe, data, init, folder, fabric)
    fabric.barrier()
    with folder.claimed() if fabric.is_global_zero else nullcontext():
        if fabric.is_global_zero:
            if folder.started and _differences(folder.read_info(), info):
                shutil.rmtree(folder.features, ignore_errors=True)
            folder.write_info(info.model_copy(update={"model": task.info.model_dump(mode="json")}))
            report_left_out(task.left_out, folder.path / "left-out.tsv")
            loggers = [*loggers, *(each.build(folder.path, info.id) for each in recipe.logger)]
        else:
            loggers = []
        fabric.barrier()
        weights = sum(weight.numel() for weight in task.model.parameters())
        log.info("%s: %s parameters, on %s", recipe.name, f"{weights:,}", fabric.device.type)
        with logging_to(loggers, recipe.model_dump(mode="json", exclude={"logger"})):
            progress = Loop(recipe, task, fabric, folder, on_step, loggers).run()
    if fabric.is_global_zero and any(custom_parts(recipe.model)):
        # Whatever reads with this run later will not import the user's classes, so it needs the export now.
        try:
            current_export(folder.path)
        except LipreadError as error:
            log.warning("the run is saved, but %s", error)
    return progress


def _run_info(
    recipe: Recipe, data: Sequence[PreparedData], init: Sequence[StrPath], folder: RunFolder
) -> RunInfo:
    """What the folder will say. Training that would replace another run's weights is refused."""
    validated = (name.partition(":")[0] for name in recipe.data.validation)
    asked = RunInfo(
        id=uuid.uuid4().hex,
        recipe=recipe.model_dump(mode="json"),
        data=tuple(str(each.path.resolve()) for each in data),
        data_digest=_digest(recipe, data),
        data_fingerprints=(
            data[0].fingerprint(*recipe.training_splits, *validated),
            *(each.fingerprint(*recipe.training_splits) for each in data[1:]),
        ),
        init=tuple(Path(name).name for name in init),
    )
    anew = f"train into a new folder (--init {folder.path} starts from this one)"
    if not folder.started:
        return asked
    if not folder.checkpoint("last").exists():
        if folder.checkpoint("best").exists():
            raise LipreadError(
                f"{folder.path}: has no last.pt to resume from, and a new start would replace best.pt; {anew}"
            )
        return asked
    started = folder.read_info()
    asked = asked.model_copy(update={"id": started.id or asked.id, "init": asked.init or started.init})
    if changes := _differences(started, asked):
        raise LipreadError(
            f"{folder.path}: this run was started {changes[0]}; give the same command to resume it, or {anew}"
        )
    return asked


def _task(recipe: Recipe, data: Corpora, init: Sequence[StrPath], folder: RunFolder, fabric: Fabric) -> Task:
    torch.manual_seed(recipe.seed)
    if init and (recipe.language_model or recipe.synchrony):
        raise LipreadError("--init: a language model or a synchrony model is always trained from the start")
    if recipe.synchrony:
        return SynchronyTask(recipe, recipe.synchrony, data)
    if recipe.language_model:
        return LanguageTask(recipe, recipe.language_model, data)
    if folder.checkpoint("last").exists():
        start = Trained(*folder.load_model("last"))
    else:
        start = first_model(recipe, data, init)
    return SpeechTask(recipe, start, data, fabric, folder.features)


def _digest(recipe: Recipe, data: Sequence[PreparedData]) -> str:
    summary = hashlib.sha256()
    for text in training_texts(recipe, data):
        summary.update(f"{text}\n".encode())
    for each in data:
        summary.update(each.split(recipe.data.train).frames.astype("<i8").tobytes())
    return summary.hexdigest()


def _differences(started: RunInfo, asked: RunInfo) -> list[str]:
    # Keys that were added since the run began take their defaults.
    old = check_recipe(Recipe, started.recipe).model_dump(mode="json", exclude=FREE_KEYS)
    new = {key: asked.recipe[key] for key in old}
    # A run may be given more epochs.
    old["schedule"]["epochs"] = max(old["schedule"]["epochs"], new["schedule"]["epochs"])
    changes = [f"with {key}={was}" for key, was in _changes(old, new)]
    if started.init != asked.init:
        changes.append(f"with --init {' --init '.join(started.init)}" if started.init else "without --init")
    if started.data_digest != asked.data_digest or started.data_fingerprints not in (
        (),
        asked.data_fingerprints,
    ):
        changes.append("on other data")
    return changes


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The keys that differ, with their old values."""
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from ((f"{key}.{inner}", value) for inner, value in _changes(was, now))
        elif was != now:
            yield key, was
