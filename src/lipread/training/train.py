"""Starting a training run, or taking one up again."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning.fabric import Fabric

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.training.data_checks import report_left_out
from lipread.training.initialisation import Trained, first_model, load_trained
from lipread.training.language_task import LanguageTask
from lipread.training.loop import Loop, OnStep
from lipread.training.machine import launch
from lipread.training.recipe import Recipe
from lipread.training.run_folder import Progress, RunFolder, RunInfo
from lipread.training.speech_task import SpeechTask
from lipread.training.synchrony_task import SynchronyTask
from lipread.training.task import Task
from lipread.training.vocabulary import training_texts

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Sequence[PreparedData],
    output: Path,
    init: Sequence[str] = (),
    on_step: OnStep = lambda done, total: None,
) -> Progress:
    """Train into the folder `output`, or go on with the run there. `init` names models to start from."""
    if recipe.data.shares and len(recipe.data.shares) != len(data) - 1:
        raise LipreadError("data.shares: give one share for each --data after the first")
    recipe.import_classes()
    folder, fabric = RunFolder(output), launch(recipe.machine)
    if not fabric.is_global_zero:
        logging.getLogger("lipread").setLevel(logging.WARNING)
    asked = RunInfo(
        recipe=recipe.model_dump(mode="json"),
        data=tuple(str(each.path.resolve()) for each in data),
        data_digest=_digest(recipe, data),
        init=tuple(Path(name).name for name in init),
    )
    changes = _differences(folder.read_info(), asked) if folder.started else []
    if changes and folder.checkpoint("last").exists():
        raise LipreadError(
            f"{output}: this run was started {changes[0]}; give the same command to resume it, "
            f"or train into a new folder (--init {output} starts from this one)"
        )
    task = _task(recipe, data, init, folder, fabric)
    fabric.barrier()
    with folder.claimed() if fabric.is_global_zero else nullcontext():
        if fabric.is_global_zero:
            if changes:
                shutil.rmtree(folder.features, ignore_errors=True)
            folder.write_info(asked.model_copy(update={"model": task.info.model_dump(mode="json")}))
            report_left_out(task.left_out, output / "left-out.tsv")
        fabric.barrier()
        weights = sum(weight.numel() for weight in task.model.parameters())
        log.info("%s: %s parameters, on %s", recipe.name, f"{weights:,}", fabric.device.type)
        return Loop(recipe, task, fabric, folder, on_step).run()


def _task(
    recipe: Recipe, data: Sequence[PreparedData], init: Sequence[str], folder: RunFolder, fabric: Fabric
) -> Task:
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
        start = first_model(recipe, data, [load_trained(name) for name in init])
    return SpeechTask(recipe, start, data, fabric, folder.features)


def _digest(recipe: Recipe, data: Sequence[PreparedData]) -> str:
    summary = hashlib.sha256()
    for text in training_texts(recipe, data):
        summary.update(f"{text}\n".encode())
    for each in data:
        summary.update(each.split(recipe.data.train).frames.astype("<i8").tobytes())
    return summary.hexdigest()


def _differences(started: RunInfo, asked: RunInfo) -> list[str]:
    changes = [f"with {key}={was}" for key, was in _changes(started.recipe, asked.recipe)]
    if started.init != asked.init:
        changes.append(f"with --init {' --init '.join(started.init)}" if started.init else "without --init")
    if started.data_digest != asked.data_digest:
        changes.append("on other data")
    return changes


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The keys that would make it another run, with their old values."""
    for key, was in old.items():
        if key in ("machine", "description", "domain", "licence"):
            continue
        if isinstance(was, dict) and isinstance(new.get(key), dict):
            yield from ((f"{key}.{inner}", value) for inner, value in _changes(was, new[key]))
        elif was != new.get(key):
            yield key, was
