"""Starting a training run, or taking one up again."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import torch
from lightning.fabric import Fabric
from lightning.fabric.loggers.logger import Logger

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.files import StrPath
from lipread.models.custom import custom_parts
from lipread.training.corpus_shares import Corpora
from lipread.training.data_checks import report_left_out
from lipread.training.initialisation import first_model, load_run
from lipread.training.language_task import LanguageTask
from lipread.training.loggers import logging_to
from lipread.training.loop import Loop, OnStep
from lipread.training.machine import launch
from lipread.training.provenance import Provenance, describe_data
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe
from lipread.training.resuming import continue_run, describe_run, differences, resumed_table, started_run
from lipread.training.run_folder import Progress, RunFolder
from lipread.training.speech_task import SpeechTask
from lipread.training.synchrony_task import SynchronyTask
from lipread.training.task import Task
from lipread.zoo.runs import current_export

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Sequence[PreparedData] | Mapping[str, PreparedData],
    output: StrPath,
    init: Sequence[StrPath] = (),
    on_step: OnStep = lambda done, total: None,
    loggers: Sequence[Logger] = (),
) -> Progress:
    """Train into the folder `output`, or go on with the run there.

    `data` may name its corpora, for the recipe's shares. `init` names models to start from, each as
    `MODEL` or `PART=MODEL`. `loggers` are Lightning's, and are used beside the recipe's.
    """
    recipe.import_classes()
    folder, fabric = RunFolder(output), launch(recipe.machine)
    if not fabric.is_global_zero:
        logging.getLogger("lipread").setLevel(logging.WARNING)
    if started := started_run(folder):
        table = resumed_table(recipe, started)
        recipe = check_recipe(Recipe, table)
        data = Corpora(recipe, data, started.corpus_names)
        info = continue_run(started, describe_run(recipe, table, data, init), folder)
    else:
        data = Corpora(recipe, data)
        info = describe_run(recipe, recipe.model_dump(mode="json"), data, init)
    task, provenance = _task(recipe, data, init, folder, fabric)
    provenance = provenance.model_copy(update={"data": describe_data(data, recipe.training_splits)})
    info = info.model_copy(update={"model": task.info.model_dump(mode="json"), "provenance": provenance})
    fabric.barrier()
    with folder.claimed() if fabric.is_global_zero else nullcontext():
        if fabric.is_global_zero:
            if folder.started and differences(folder.read_info(), info):
                shutil.rmtree(folder.features, ignore_errors=True)
            folder.write_info(info)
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


def _task(
    recipe: Recipe, data: Corpora, init: Sequence[StrPath], folder: RunFolder, fabric: Fabric
) -> tuple[Task, Provenance]:
    torch.manual_seed(recipe.seed)
    if (init or any(stage.init for stage in recipe.plan)) and (recipe.language_model or recipe.synchrony):
        raise LipreadError("--init: a language model or a synchrony model is always trained from the start")
    if recipe.synchrony:
        return SynchronyTask(recipe, recipe.synchrony, data), Provenance()
    if recipe.language_model:
        return LanguageTask(recipe, recipe.language_model, data), Provenance()
    start = (
        load_run(folder, "last") if folder.checkpoint("last").exists() else first_model(recipe, data, init)
    )
    return SpeechTask(recipe, start, data, fabric, folder.features), start.provenance
