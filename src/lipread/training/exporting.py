"""A run's checkpoint becomes a model folder."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.calibrate import MOST_MISREAD, calibrate, make_never_sure
from lipread.evaluation.samples import modalities, require_prepared_for
from lipread.files import StrPath, read_text, whole_folder
from lipread.models.export import write_model_folder
from lipread.models.export.language_folder import write_language_folder
from lipread.models.export.precision import Precision
from lipread.models.export.synchrony_folder import write_synchrony_folder
from lipread.recognisers.confidence import Calibration, write_calibration
from lipread.runtime.folder import ModelInfo
from lipread.runtime.neural_lm import LanguageInfo
from lipread.runtime.synchrony import SynchronyInfo
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.text.tokens import Tokenizer
from lipread.training.curves import CHOOSING_ERRORS, ERRORS, LOSSES
from lipread.training.model_card import write_card
from lipread.training.provenance import Provenance, describe_data
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe
from lipread.training.run_folder import Progress, RunFolder, RunInfo, Which

log = logging.getLogger(__name__)


def export_run(
    run: StrPath,
    output: StrPath,
    which: Which = "best",
    data: PreparedData | None = None,
    *,
    precision: Precision = "auto",
    calibrated: bool = True,
    grammar: StrPath | None = None,
    import_classes: bool = True,
    **described: str | None,
) -> None:
    """Write a run's checkpoint as a model folder.

    `data` is by default what the run was validated on. `described` replaces fields such as the licence.
    `grammar` is a file that takes the place of the data's grammar.

    Without `import_classes`, a user's own modules must already have been imported or registered.
    """
    folder = RunFolder(run)
    started = folder.read_info()
    recipe = check_recipe(Recipe, started.recipe)
    if import_classes:
        recipe.import_classes()
    if grammar and (recipe.language_model or recipe.synchrony or started.model.get("head") == "classes"):
        raise LipreadError(f"--grammar: {run} does not read sentences from clips, so it takes none")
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
            info = _under_grammar(info, grammar) if grammar else info
            sample, extras = None, partial(_doubt_if_hopeless, info=info, progress=progress)
            data = data or _data_at(started.data[0])
            if data and not data.info.landmarks:  # which has no pictures to calibrate on
                require_prepared_for(info, [data])
                clips = data.split(recipe.data.validation[0].partition(":")[0])
                sample = _sample(data, clips)
                extras = partial(_calibrate, data=data, clips=clips) if calibrated else extras
            write_model_folder(model, info.model_copy(update=facts), scratch, sample, extras, precision)
        write_card(scratch, recipe, progress.steps, _provenance(started, recipe, data))


def _scores(progress: Progress, endings: tuple[str, ...]) -> dict[str, float]:
    """Those of the main stage's validation, if these very weights were validated."""
    rows = [row for row in progress.rows_of("main") if row["step"] == progress.steps]
    return {name: round(value, 4) for row in rows for name, value in row.items() if name.endswith(endings)}


def _under_grammar(info: ModelInfo, path: StrPath) -> ModelInfo:
    grammar = Grammar.read(path)
    try:
        GrammarSearch(grammar, Tokenizer(info.token_kind, info.tokens))
    except LipreadError as error:
        raise LipreadError(f"{path}: {error}") from error
    return info.model_copy(update={"grammar": read_text(path)})


def _provenance(started: RunInfo, recipe: Recipe, first: PreparedData | None) -> Provenance:
    """An earlier run did not record its data, so that is described now, as far as it can be found."""
    if started.provenance:
        return started.provenance
    found = [first] if first else []
    for path in started.data[len(found) :]:
        with suppress(LipreadError):
            found.append(PreparedData(path))
    lines = describe_data(found, recipe.training_splits)
    lost = ("other data, not recorded",) if len(lines) < len(started.data) else ()
    return started.lineage.model_copy(update={"data": lines and lines + lost})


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
        log.warning("there are too few validation clips to calibrate the model on")


def _doubt_if_hopeless(folder: Path, info: ModelInfo, progress: Progress) -> None:
    """Without a calibration, the run's own validation of these weights says where it is never to be sure."""
    calibration, hopeless = Calibration(source="the validation of its run"), set()
    for row in (row for row in progress.history if row["step"] == progress.steps):
        for name in (name for name in row if name.endswith(CHOOSING_ERRORS) and row[name] > MOST_MISREAD):
            hopeless.add(name.rpartition(" ")[0].partition(":")[2])
    for modality in modalities(info):
        if hopeless & {"", modality}:
            make_never_sure(calibration, modality)
    if calibration.scales:
        write_calibration(folder, calibration)
