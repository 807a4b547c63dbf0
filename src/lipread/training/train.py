"""Starting a training run, or taking one up again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.files import write_text
from lipread.models.architecture import Architecture
from lipread.models.speech_model import SpeechModel
from lipread.runtime.folder import ModelInfo
from lipread.text.tokens import Tokenizer
from lipread.training.course import Course, choose_tokens, digest
from lipread.training.loop import Loop, OnStep
from lipread.training.machine import launch
from lipread.training.recipe import Recipe
from lipread.training.run_folder import Progress, RunFolder, RunInfo
from lipread.training.screening import check_crop, warn_of
from lipread.training.starting import Trained, choose_architecture, find_part, inherit, load_trained

log = logging.getLogger(__name__)

LEFT_OUT_FILE = "left-out.tsv"


def train(
    recipe: Recipe,
    data: Sequence[PreparedData],
    output: Path,
    init: Sequence[str] = (),
    on_step: OnStep = lambda done, total: None,
) -> Progress:
    """Train into the folder `output`, or go on with the run that is there. `init` names models to start from."""
    folder, fabric = RunFolder(output), launch(recipe.machine)
    if not fabric.is_global_zero:
        logging.getLogger("lipread").setLevel(logging.WARNING)
    asked = RunInfo(
        recipe=recipe.model_dump(mode="json"),
        model={},
        data=tuple(str(each.path.resolve()) for each in data),
        data_digest=digest(recipe, data),
        init=tuple(init),
    )
    torch.manual_seed(recipe.seed)
    if folder.started:
        _require_same(folder.read_info(), asked, output)
    if folder.checkpoint("last").exists():
        model, info = folder.load_model("last")
    else:
        model, info = _first_model(recipe, data, [load_trained(name) for name in init])
    for each in data:
        check_crop(
            each, info.crop, info.frame_rate, model.architecture.video and model.architecture.video.view
        )
    for name in (*recipe.frozen, *recipe.curriculum.frozen):
        find_part(model, name)
    course = Course(
        recipe, model.architecture, data, Tokenizer(info.token_kind, info.tokens), output / "features"
    )
    fabric.barrier()
    with folder.claimed() if fabric.is_global_zero else nullcontext():
        if fabric.is_global_zero:
            folder.write_info(asked.model_copy(update={"model": info.model_dump(mode="json")}))
            _announce(model, course, output)
        return Loop(model, course, fabric, folder, on_step).run()


def _first_model(recipe: Recipe, data: Sequence[PreparedData], donors: Sequence[Trained]) -> Trained:
    source = data[0].info
    architecture = choose_architecture(recipe.model, donors)
    changes: dict[str, Any] = {"frame_rate": donors[0].info.frame_rate if donors else source.frame_rate}
    if architecture is not recipe.model and bool(source.classes) != (architecture.head.kind == "classes"):
        changes["head"] = {"kind": "classes" if source.classes else "ctc"}
    architecture = Architecture.model_validate(architecture.model_dump() | changes)
    known = Tokenizer(donors[0].info.token_kind, donors[0].info.tokens) if donors else None
    tokenizer = choose_tokens(recipe.model_copy(update={"model": architecture}), data, known)
    model = SpeechModel(architecture, len(tokenizer))
    inherit(model, tokenizer, donors)
    crops = [donor.info.crop for donor in donors if "video" in donor.info.streams]
    info = ModelInfo(
        name=recipe.name,
        architecture=model.architecture.model_dump(mode="json"),
        streams=architecture.streams,
        head=architecture.head.kind,
        token_kind=tokenizer.kind,
        tokens=tokenizer.tokens,
        crop=crops[0] if crops else recipe.crop or source.crop,
        frame_rate=architecture.frame_rate,
        grammar=None if tokenizer.kind == "classes" else source.grammar,
        domain=recipe.domain,
        licence=recipe.licence or "; ".join(dict.fromkeys(d.info.licence for d in donors if d.info.licence)),
    )
    return Trained(model, info)


def _announce(model: SpeechModel, course: Course, output: Path) -> None:
    if course.faults:
        write_text(output / LEFT_OUT_FILE, "".join(f"{name}\t{fault}\n" for name, fault in course.faults))
        warn_of(course.faults, output / LEFT_OUT_FILE)
    weights = sum(weight.numel() for weight in model.parameters())
    log.info("%s: %s parameters, %d tokens", course.recipe.name, f"{weights:,}", len(course.tokenizer))


def _require_same(started: RunInfo, asked: RunInfo, output: Path) -> None:
    advice = f"give the same command to resume it, or train into a new folder (--init {output} starts from this one)"
    if started.data_digest != asked.data_digest:
        raise LipreadError(f"{output}: this run was started on other data; {advice}")
    if len(started.init) != len(asked.init) or any(
        Path(a).name != Path(b).name for a, b in zip(started.init, asked.init, strict=True)
    ):
        raise LipreadError(
            f"{output}: this run was started with --init {' '.join(started.init) or 'left out'}; {advice}"
        )
    for key, was in _differences(started.recipe, asked.recipe):
        if not key.startswith("machine."):
            raise LipreadError(f"{output}: this run was started with {key}={was}; {advice}")


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, was in old.items():
        if isinstance(was, dict) and isinstance(new.get(key), dict):
            yield from ((f"{key}.{inner}", value) for inner, value in _differences(was, new[key]))
        elif was != new.get(key):
            yield key, was
