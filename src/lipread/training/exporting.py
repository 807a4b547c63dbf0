"""A run's checkpoint becomes a model folder."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.calibrate import calibrate
from lipread.files import StrPath, whole_folder
from lipread.models.export import write_model_folder
from lipread.models.export.language_folder import write_language_folder
from lipread.models.export.precision import Precision
from lipread.models.export.synchrony_folder import write_synchrony_folder
from lipread.runtime.neural_lm import LanguageInfo
from lipread.runtime.synchrony import SynchronyInfo
from lipread.training.curves import ERRORS, LOSSES
from lipread.training.data_checks import check_crop
from lipread.training.model_card import write_card
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe
from lipread.training.run_folder import Progress, RunFolder, Which

log = logging.getLogger(__name__)


def export_run(
    run: StrPath,
    output: StrPath,
    which: Which = "best",
    data: PreparedData | None = None,
    *,
    precision: Precision = "auto",
    calibrated: bool = True,
    import_classes: bool = True,
    **described: str | None,
) -> None:
    """Write a run's checkpoint as a model folder.

    `data` is by default what the run was validated on. `described` replaces fields such as the licence.

    Without `import_classes`, a user's own modules must already have been imported or registered.
    """
    folder = RunFolder(run)
    started = folder.read_info()
    recipe = check_recipe(Recipe, started.recipe)
    if import_classes:
        recipe.import_classes()
    with whole_folder(Path(output)) as scratch:
        progress, states = folder.load(which)
        if progress.stage < len(recipe.plan) - 1:
            log.warning("this checkpoint is from the early %s stage", recipe.plan[progress.stage].name)
        scores = _scores(progress, LOSSES if recipe.language_model else ERRORS)
        given = {name: text for name, text in described.items() if text is not None}
        facts = {"name": Path(output).resolve().name, **given, "scores": scores}
        if recipe.synchrony:
            matcher = recipe.synchrony.build()
            matcher.load_state_dict(states["model"])
            write_synchrony_folder(
                matcher, SynchronyInfo.model_validate(started.model).model_copy(update=facts), scratch
            )
            return
        if recipe.language_model:
            about = LanguageInfo.model_validate(started.model | facts)
            network = recipe.language_model.build(len(about.tokens))
            network.load_state_dict(states["model"])
            write_language_folder(network, about, scratch, precision)
        else:
            model, info = folder.load_model(which)
            sample = extras = None
            data = data or _data_at(started.data[0])
            if data and not data.info.landmarks:  # which has no pictures to calibrate on
                check_crop(data, info, model.architecture)
                clips = data.split(recipe.data.validation[0].partition(":")[0])
                sample = _sample(data, clips)
                extras = partial(_calibrate, data=data, clips=clips) if calibrated else None
            write_model_folder(model, info.model_copy(update=facts), scratch, sample, extras, precision)
        write_card(scratch, recipe, progress.steps, data, len(started.data) - 1)


def _scores(progress: Progress, endings: tuple[str, ...]) -> dict[str, float]:
    """Those of the main stage's validation, if these very weights were validated."""
    rows = [row for row in progress.rows_of("main") if row["step"] == progress.steps]
    return {name: round(value, 4) for row in rows for name, value in row.items() if name.endswith(endings)}


def _data_at(path: str) -> PreparedData | None:
    try:
        return PreparedData(path)
    except LipreadError:
        log.warning("%s is gone, so the model is not calibrated; --data names where it is now", path)
        return None


def _sample(data: PreparedData, clips: Sequence[Clip]) -> Iterator[tuple[Pixels | None, Floats | None]]:
    for index in np.random.default_rng(0).permutation(len(clips)).tolist():
        clip = clips[index]
        yield data.video(clip) if clip.has_video else None, data.audio(clip)


def _calibrate(folder: Path, data: PreparedData, clips: Sequence[Clip]) -> None:
    if not calibrate(folder, {data: clips}).scales:
        log.warning("the model reads too few validation clips correctly to be calibrated on them")
