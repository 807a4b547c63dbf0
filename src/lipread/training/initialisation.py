"""The model that a run starts from: new, or made of parts of trained ones."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError
from torch import nn

from lipread.corpora.prepared import DataInfo, PreparedData
from lipread.errors import LipreadError, ModelError, describe_invalid
from lipread.files import StrPath
from lipread.models.architecture import Architecture
from lipread.models.custom import CustomPart
from lipread.models.export.folder import describe
from lipread.models.front_end import FrontEnd
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import load_module
from lipread.models.systems import SwinLip
from lipread.models.video.ensemble import Ensemble
from lipread.models.video.motion import Motion
from lipread.models.video.swinlip import SwinLipSettings
from lipread.runtime.folder import ModelInfo
from lipread.runtime.runs import is_run
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK, Tokenizer
from lipread.training.recipe import Recipe
from lipread.training.run_folder import RunFolder
from lipread.training.sound_targets import BANDS
from lipread.training.vocabulary import choose_tokens

log = logging.getLogger(__name__)

PARTS = ("video", "audio", "fusion", "backend", "head")

Table = dict[str, Any]


class Trained(NamedTuple):
    model: SpeechModel
    info: ModelInfo


def load_trained(name: StrPath) -> Trained:
    """A model by name or folder, or the best checkpoint of a run."""
    from lipread.zoo.locating import find_model

    folder = find_model(name, export=False)
    return Trained(*(RunFolder(folder).load_model("best") if is_run(folder) else load_module(folder)))


def load_swinlip(name: StrPath) -> SwinLip:
    """The trained SwinLip encoder of a model or a run, on the CPU and in evaluation mode."""
    model = load_trained(name).model
    if model.video is None or not isinstance(settings := model.architecture.video, SwinLipSettings):
        raise ModelError(f"{name}: its video front end is not a SwinLip")
    encoder = SwinLip(**dict(settings))
    encoder.load_state_dict(model.video.state_dict())
    return encoder.eval()


def first_model(recipe: Recipe, data: Sequence[PreparedData], donors: Sequence[Trained]) -> Trained:
    source, first = data[0].info, donors[0].info if donors else None
    architecture = _architecture(recipe, source, donors)
    if architecture.head.kind != "classes":
        tokenizer = choose_tokens(recipe, data, Tokenizer(first.token_kind, first.tokens) if first else None)
    elif source.classes:
        tokenizer = Tokenizer("classes", source.classes)
    else:
        raise LipreadError(f"{data[0].path}: holds sentences, and recipe {recipe.name} is a classifier")
    model = SpeechModel(architecture, len(tokenizer))
    untrained = [name for name in _parts(model) if not _inherit(model, name, tokenizer, donors)]
    if donors and untrained:
        log.info("new parts: %s", ", ".join(untrained))
    _check_frozen(recipe, model, untrained)
    kept = None if "head" in untrained else first
    crops = [donor.info.crop for donor in donors if "video" in donor.info.streams]
    licences = dict.fromkeys([recipe.licence, *(donor.info.licence for donor in donors)])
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
        search=_search(recipe, architecture, kept),
        end_token=kept.end_token if kept else BLANK,
        domain=recipe.domain,
        licence="; ".join(filter(None, licences)),
    )
    return Trained(model, describe(model, info))


def find_part(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError as error:
        parts = ", ".join(_parts(model))
        raise LipreadError(f"frozen: the model has no part named {name!r}; it has {parts}") from error


def _search(recipe: Recipe, architecture: Architecture, kept: ModelInfo | None) -> SearchSettings:
    # With a beam of one, CTC could never overrule an attention decoder.
    plain = SearchSettings(beam_size=10 if architecture.head.kind == "attention" else 1)
    changes = recipe.search.model_dump(exclude_unset=True) if recipe.search else {}
    return (kept.search if kept else plain).model_copy(update=changes)


def _architecture(recipe: Recipe, source: DataInfo, donors: Sequence[Trained]) -> Architecture:
    """The recipe's, with each part sized as in the first donor that has one of its kind."""
    theirs = [donor.model.architecture.model_dump() for donor in donors]
    ours = recipe.model and recipe.model.model_dump()
    known = {part: [each for other in theirs for each in _with_members(other[part])] for part in PARTS}
    fronts = [(s, front) for s in ("video", "audio") for front in _with_members(ours[s])] if ours else []
    related = any(_alike(front, other) for stream, front in fronts for other in known[stream])
    # A new front end can be taught to feed a fixed head, and then join the front ends that already do.
    if ours and (not theirs or related or "head" in recipe.frozen):
        table = ours | {part: _resized(ours[part], known[part]) for part in PARTS}
    elif theirs:
        if ours:
            log.warning(
                "%s is not the recipe's kind of model, so it keeps its own design", donors[0].info.name
            )
        table = theirs[0]
        if bool(source.classes) != (table["head"]["kind"] == "classes"):
            table["head"] = {"kind": "classes" if source.classes else "ctc"}
            if donors[0].model.architecture.fuses_late:  # a classifier reads no frame by itself
                table["fusion"] = {"kind": "sum"}
    else:
        raise LipreadError(
            f"recipe {recipe.name} has no model of its own: name one to start from with --init"
        )
    if donors:
        table["frame_rate"] = donors[0].info.frame_rate
    elif recipe.model and "frame_rate" not in recipe.model.model_fields_set:
        table["frame_rate"] = source.frame_rate
    table["predicted_bands"] = BANDS if any(stage.objective.sound_loss for stage in recipe.plan) else 0
    try:
        return Architecture.model_validate(table)
    except ValidationError as error:
        raise LipreadError(f"--init: these parts do not fit together: {describe_invalid(error)}") from error


def _with_members(part: Table | None) -> list[Table | None]:
    return [part, *(part or {}).get("members", {}).values()]


def _alike(ours: Table | None, theirs: Table | None) -> bool:
    nature = ("kind", "cell", "streaming", "causal")
    return ours is not None and theirs is not None and all(ours.get(key) == theirs.get(key) for key in nature)


def _resized(ours: Table | None, candidates: Sequence[Table | None]) -> Table | None:
    if ours and "members" in ours:
        return ours | {"members": {name: _resized(own, candidates) for name, own in ours["members"].items()}}
    theirs = next((candidate for candidate in candidates if _alike(ours, candidate)), None)
    if ours is None or theirs is None:
        return ours
    table = theirs | {key: value for key, value in ours.items() if key.endswith("dropout")}
    if isinstance(ours.get("encoder"), dict):
        table["encoder"] = _resized(ours["encoder"], [theirs.get("encoder")])
    return table


def _wholes(model: nn.Module) -> dict[str, nn.Module]:
    """The model's children, with an ensemble's members in its place."""
    wholes: dict[str, nn.Module] = {}
    for name, part in model.named_children():
        members = part.members.items() if isinstance(part, Ensemble) else ()
        wholes |= {f"{name}.members.{key}": member for key, member in members} or {name: part}
    return wholes


def _parts(model: nn.Module) -> Iterator[str]:
    """The names of the parts that have weights. A front end's encoder counts separately."""
    for name, part in _wholes(model).items():
        divisible = isinstance(part, FrontEnd | Motion)
        names = [f"{name}.{piece}" for piece, _ in part.named_children()] if divisible else [name]
        yield from (each for each in names if _shapes(model.get_submodule(each)))


def _inherit(model: SpeechModel, name: str, tokenizer: Tokenizer, donors: Sequence[Trained]) -> bool:
    part = model.get_submodule(name)
    place, whole = next(each for each in _wholes(model).items() if f"{name}.".startswith(f"{each[0]}."))
    for donor in donors:
        if name == "head" and donor.info.tokens != tokenizer.tokens:
            continue
        for other, twin in _wholes(donor.model).items():
            # A front end may move into an ensemble, or out of one.
            moved = other.split(".")[0] == place.split(".")[0] and type(twin) is type(whole)
            theirs = dict(twin.named_modules(prefix=place)).get(name) if other == place or moved else None
            if theirs is not None and _shapes(theirs) == _shapes(part):
                part.load_state_dict(theirs.state_dict())
                return True
    return False


def _check_frozen(recipe: Recipe, model: SpeechModel, untrained: Sequence[str]) -> None:
    video = recipe.model.video if recipe.model else None
    fetched = video is not None and (video.kind == "pretrained" or getattr(video, "weights", None))
    random = [name for name in untrained if not (fetched and name == "video.trunk")]
    # A user's own module may bring its weights.
    random = [name for name in random if not isinstance(model.get_submodule(name), CustomPart)]
    for name in recipe.plan[0].frozen:
        find_part(model, name)
        for part in random:
            if f"{part}.".startswith(f"{name}.") or name.startswith(f"{part}."):
                remedy = "model.video.weights=FILE" if video and video.kind == "vgg" else "--init MODEL"
                raise LipreadError(f"{part} is frozen but has no trained weights; supply them with {remedy}")


def _shapes(part: nn.Module) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in part.state_dict().items()}
