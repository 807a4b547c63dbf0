"""The model that a run starts from: new, or made of parts of trained ones."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError
from torch import nn

from lipread.corpora.prepared import DataInfo, PreparedData
from lipread.errors import LipreadError, ModelError, describe_invalid
from lipread.evaluation.samples import require_prepared_for
from lipread.files import StrPath, split_name
from lipread.models.architecture import Architecture
from lipread.models.custom import CustomPart
from lipread.models.export.folder import describe
from lipread.models.front_end import FrontEnd
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import load_module
from lipread.models.systems import SwinLip
from lipread.models.video.swinlip import SwinLipSettings
from lipread.runtime.folder import ModelInfo
from lipread.runtime.runs import is_run
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK, Tokenizer
from lipread.training.provenance import Provenance, read_provenance
from lipread.training.recipe import Recipe
from lipread.training.run_folder import RunFolder, Which
from lipread.training.sound_targets import BANDS
from lipread.training.vocabulary import choose_tokens

log = logging.getLogger(__name__)

PARTS = ("video", "audio", "fusion", "backend", "head")
# Front ends that cannot convert a crop in colour.
GREY_ONLY = ("ensemble", "landmarks", "motion")

Table = dict[str, Any]


class Trained(NamedTuple):
    """A network, and what its folder says about it."""

    model: SpeechModel
    info: ModelInfo


class Start(NamedTuple):
    """A network that training starts from or takes parts of, with what it has learnt from so far."""

    model: SpeechModel
    info: ModelInfo
    provenance: Provenance


def load_run(folder: RunFolder, which: Which) -> Start:
    """One of a run's checkpoints."""
    return Start(*folder.load_model(which), folder.read_info().lineage)


def load_trained(name: StrPath) -> Trained:
    """A model by name or folder, or the best checkpoint of a run."""
    return Trained(*_load_donor(name)[:2])


def load_swinlip(name: StrPath) -> SwinLip:
    """The trained SwinLip encoder of a model or a run, on the CPU and in evaluation mode."""
    model = load_trained(name).model
    if model.video is None or not isinstance(settings := model.architecture.video, SwinLipSettings):
        raise ModelError(f"{name}: its video front end is not a SwinLip")
    encoder = SwinLip(**dict(settings))
    encoder.load_state_dict(model.video.state_dict())
    return encoder.eval()


def first_model(recipe: Recipe, data: Sequence[PreparedData], init: Sequence[StrPath] = ()) -> Start:
    """The model that a run begins with. Each of `init` is a model to take parts from, or `PART=MODEL`."""
    offers = [(part, _load_donor(name)) for part, name in map(split_name, init)]
    donors, source = [donor for _, donor in offers], data[0].info
    design = _design(recipe, source, donors)
    tokenizer = _tokens(recipe, data, design["head"]["kind"], donors[0].info if donors else None)
    sources = _sources(design, offers)
    model, loaded = _assemble(design, tokenizer, sources)
    # A part whose weights do not fit keeps the recipe's design, and not the donor's.
    while unfit := {part for part in sources if _parts_of(model, part) and not loaded.get(part)}:
        if asked := [part for part, _ in offers if part in unfit]:
            raise LipreadError(f"--init {asked[0]}: it does not fit this model's other parts, or its tokens")
        sources = {part: donor for part, donor in sources.items() if part not in unfit}
        model, loaded = _assemble(design, tokenizer, sources)
    architecture = model.architecture
    _check_streaming(recipe, architecture, sources)
    gifts = [(donor, [n for p in PARTS if sources.get(p) is donor for n in loaded[p]]) for donor in donors]
    untrained = [name for name in _parts(model) if name not in loaded.get(name.split(".")[0], ())]
    _check_frozen(recipe, model, untrained)
    kept = sources["head"].info if "head" in sources else None
    crop = sources["video"].info.crop if "video" in sources else recipe.crop or source.crop
    if architecture.video and architecture.video.kind in GREY_ONLY:
        crop = crop.model_copy(update={"colour": "grey"})
    info = ModelInfo(
        name=recipe.name,
        architecture=architecture.model_dump(mode="json"),
        streams=architecture.streams,
        head=architecture.head.kind,
        token_kind=tokenizer.kind,
        tokens=tokenizer.tokens,
        crop=crop,
        frame_rate=architecture.frame_rate,
        grammar=None if tokenizer.kind == "classes" else source.grammar,
        search=_search(recipe, architecture, kept),
        end_token=kept.end_token if kept else BLANK,
        domain=recipe.domain,
    )
    require_prepared_for(info, data)
    for donor, parts in gifts:
        if not parts:
            raise LipreadError(f"--init {donor.info.name}: none of its parts is used; leave it out")
        _check_inputs(donor.info, parts, info)
    staged = _stage_gifts(recipe, model, info)
    _report(recipe, architecture, gifts, untrained)
    ancestors = dict.fromkeys(
        ancestor
        for donor, parts in gifts + staged
        for ancestor in donor.provenance.as_ancestors(donor.info.name, parts, donor.info.licence)
    )
    # A donor's licence may itself be several, joined as these are.
    licences = [recipe.licence, *(donor.info.licence for donor, _ in gifts + staged)]
    joined = "; ".join(dict.fromkeys(part for licence in licences for part in licence.split("; ") if part))
    info = describe(model, info.model_copy(update={"licence": joined}))
    return Start(model, info, Provenance(ancestors=tuple(ancestors)))


def load_parts(model: nn.Module, sources: Mapping[str, str]) -> None:
    """Give each named part the weights of that part of another model, as a stage's `init` asks."""
    for part, name in sources.items():
        find_part(model, part).load_state_dict(_stage_part(model, part, _load_donor(name)).state_dict())


def find_part(model: nn.Module, name: str) -> nn.Module:
    """The part that a recipe names, such as `video.trunk`."""
    try:
        return model.get_submodule(name)
    except AttributeError as error:
        parts = ", ".join(_parts(model))
        raise LipreadError(f"the model has no part named {name!r}; it has {parts}") from error


def _load_donor(name: StrPath) -> Start:
    from lipread.zoo.locating import find_model

    folder = find_model(name, export=False)
    if not is_run(folder):
        return Start(*load_module(folder), read_provenance(folder))
    run = load_run(RunFolder(folder), "best")
    return run._replace(info=run.info.model_copy(update={"name": folder.resolve().name}))


def _tokens(recipe: Recipe, data: Sequence[PreparedData], head: str, first: ModelInfo | None) -> Tokenizer:
    if head != "classes":
        return choose_tokens(recipe, data, Tokenizer(first.token_kind, first.tokens) if first else None)
    if not data[0].info.classes:
        raise LipreadError(f"{data[0].path}: holds sentences, and recipe {recipe.name} is a classifier")
    return Tokenizer("classes", data[0].info.classes)


def _assemble(
    design: Table, tokenizer: Tokenizer, sources: Mapping[str, Start]
) -> tuple[SpeechModel, dict[str, list[str]]]:
    """The model with its donors' parts, and for each of those the pieces whose weights fitted."""
    taken = {part: _inherited(design[part], donor.model, part) for part, donor in sources.items()}
    try:
        model = SpeechModel(Architecture.model_validate(design | taken), len(tokenizer))
    except ValidationError as error:
        raise LipreadError(f"--init: these parts do not fit together: {describe_invalid(error)}") from error
    loaded: dict[str, list[str]] = {part: [] for part in sources}
    for part, donor in sources.items():
        for name in _parts_of(model, part) if part != "head" or donor.info.tokens == tokenizer.tokens else ():
            if (theirs := _counterpart(model, name, donor)) is not None:
                model.get_submodule(name).load_state_dict(theirs.state_dict())
                loaded[part].append(name)
    return model, loaded


def _check_streaming(recipe: Recipe, architecture: Architecture, sources: Mapping[str, Start]) -> None:
    """A part that reads later frames may not take the place of one that does not."""
    for part, donor in sources.items():
        ours, theirs = getattr(recipe.model, part, None), getattr(architecture, part)
        stops_streaming = getattr(ours, "streaming", False) and not getattr(theirs, "streaming", False)
        looks_ahead = not getattr(theirs, "causal", part in ("fusion", "head"))
        if stops_streaming or (recipe.model and recipe.model.causal and looks_ahead):
            raise _not_streaming(donor.info.name, part)


def _not_streaming(donor: str, part: str) -> LipreadError:
    return LipreadError(
        f"--init {donor}: its {part} reads later frames, and this recipe streams; "
        "start from a streaming model or from nothing, or choose a recipe that does not stream"
    )


def _check_inputs(donor: ModelInfo, parts: Sequence[str], info: ModelInfo) -> None:
    """Weights that learnt on other crops, or at another rate, would read these as nonsense."""
    sees = any(part.split(".")[0] == "video" for part in parts)
    if donor.frame_rate != info.frame_rate or (sees and donor.crop != info.crop):
        raise LipreadError(f"{donor.name}: it learnt on another crop or frame rate than this model has")


def _stage_gifts(recipe: Recipe, model: SpeechModel, info: ModelInfo) -> list[tuple[Start, list[str]]]:
    """The donors that stages will load parts from, and those parts. A misfit is refused now, not in hours."""
    wanted = [item for stage in recipe.plan for item in stage.init.items()]
    gifts = []
    for name in dict.fromkeys(name for _, name in wanted):
        donor, parts = _load_donor(name), list(dict.fromkeys(part for part, each in wanted if each == name))
        for part in parts:
            if part.split(".")[0] == "head" and donor.info.tokens != info.tokens:
                raise LipreadError(f"init: the head of {donor.info.name} has other tokens than this model")
            _stage_part(model, part, donor)
        _check_inputs(donor.info, parts, info)
        gifts.append((donor, parts))
    return gifts


def _stage_part(model: nn.Module, part: str, donor: Start) -> nn.Module:
    if (theirs := _counterpart(model, part, donor)) is None:
        raise LipreadError(f"init: {donor.info.name} has no {part} of this model's design")
    return theirs


def _report(
    recipe: Recipe, built: Architecture, gifts: Sequence[tuple[Start, list[str]]], untrained: Sequence[str]
) -> None:
    """Say which parts come from where, and where the model is therefore not the recipe's."""
    for donor, names in gifts:
        log.info("from %s: %s", donor.info.name, ", ".join(names))
        for part in dict.fromkeys(name.split(".")[0] for name in names) if recipe.model else ():
            ours, theirs = getattr(recipe.model, part), getattr(built, part)
            if ours is None or ours.kind != theirs.kind:
                log.info("%s is its %s, which the recipe does not have", part, theirs.kind)
            elif changed := [key for key, value in theirs if getattr(ours, key, None) != value]:
                log.info("%s has its %s in place of the recipe's", part, ", ".join(changed))
    if gifts and untrained:
        log.info("new parts: %s", ", ".join(untrained))


def _search(recipe: Recipe, architecture: Architecture, kept: ModelInfo | None) -> SearchSettings:
    # With a beam of one, CTC could never overrule an attention decoder.
    plain = SearchSettings(beam_size=10 if architecture.head.kind == "attention" else 1)
    changes = recipe.search.model_dump(exclude_unset=True) if recipe.search else {}
    return (kept.search if kept else plain).model_copy(update=changes)


def _design(recipe: Recipe, source: DataInfo, donors: Sequence[Start]) -> Table:
    """The recipe's model or, if it has none, the first donor's with a head that suits the data."""
    bands = {"predicted_bands": BANDS if any(stage.objective.sound_loss for stage in recipe.plan) else 0}
    if recipe.model:
        given = "frame_rate" in recipe.model.model_fields_set
        rate = (
            donors[0].info.frame_rate if donors else recipe.model.frame_rate if given else source.frame_rate
        )
        return recipe.model.model_dump() | {"frame_rate": rate} | bands
    if not donors:
        raise LipreadError(
            f"recipe {recipe.name} has no model of its own: name one to start from with --init"
        )
    design: Table = donors[0].model.architecture.model_dump() | bands
    if bool(source.classes) != (design["head"]["kind"] == "classes"):
        design["head"] = {"kind": "classes" if source.classes else "ctc"}
        if donors[0].model.architecture.fuses_late:  # a classifier reads no frame by itself
            design["fusion"] = {"kind": "sum"}
    return design


def _sources(design: Table, offers: Sequence[tuple[str, Start]]) -> dict[str, Start]:
    """Each part comes from the donor that is named for it, or else the first that has it in its role."""
    sources = {}
    for part, donor in (offer for offer in offers if offer[0]):
        if part not in PARTS or getattr(donor.model.architecture, part) is None:
            raise LipreadError(f"--init {part}: {donor.info.name} has no such part; try {', '.join(PARTS)}")
        sources[part] = donor
    for donor in (donor for part, donor in offers if not part):
        theirs = donor.model.architecture.model_dump()
        alike = [part for part in PARTS if design[part] and _role(design[part]) == _role(theirs[part] or {})]
        if not {"video", "audio"} & set(alike):
            stream = donor.info.streams[0]
            if (design[stream] or {}).get("streaming") and not theirs[stream].get("streaming"):
                raise _not_streaming(donor.info.name, stream)
            raise LipreadError(
                f"--init {donor.info.name}: its front end is not the recipe's kind; give --init "
                f"{stream}=MODEL to use it all the same, or the recipe finetune to go on with the whole model"
            )
        # A head has learnt the features of its own back end.
        sources = {part: donor for part in alike if part != "head" or "backend" in alike} | sources
    return sources


def _role(part: Table) -> list[object]:
    return [part.get(key) for key in ("kind", "cell", "streaming", "causal")]


def _inherited(ours: Table | None, donor: SpeechModel, part: str) -> Table:
    """The donor's design. The recipe keeps what shapes no weight, and an encoder where the donor has none."""
    theirs: Table = getattr(donor.architecture, part).model_dump()
    front = getattr(donor, part)
    if ours and isinstance(front, FrontEnd) and "encoder" in ours and not _shapes(front.encoder):
        theirs["encoder"] = ours["encoder"]
    return _with_free_values(theirs, ours or {})


def _with_free_values(theirs: Table, ours: Table) -> Table:
    table = dict(theirs)
    for key in ours.keys() & theirs.keys():
        if key.endswith("dropout") or key == "share":
            table[key] = ours[key]
        elif isinstance(ours[key], dict) and isinstance(theirs[key], dict):
            same = ours[key].get("kind") == theirs[key].get("kind")
            table[key] = _with_free_values(theirs[key], ours[key] if same else {})
    return table


def _parts(model: nn.Module) -> Iterator[str]:
    """The names of the parts that have weights. The pieces of a front end count separately."""
    for name, part in model.named_children():
        pieces = [f"{name}.{each}" for each, _ in part.named_children()] if isinstance(part, FrontEnd) else []
        yield from (each for each in pieces or [name] if _shapes(model.get_submodule(each)))


def _parts_of(model: nn.Module, part: str) -> list[str]:
    return [name for name in _parts(model) if name.split(".")[0] == part]


def _counterpart(model: nn.Module, name: str, donor: Start) -> nn.Module | None:
    """The donor's part of this name, if it has one whose weights fit."""
    shapes, theirs = _shapes(find_part(model, name)), dict(donor.model.named_modules()).get(name)
    return theirs if theirs is not None and _shapes(theirs) == shapes else None


def _check_frozen(recipe: Recipe, model: SpeechModel, untrained: Sequence[str]) -> None:
    video = recipe.model.video if recipe.model else None
    fetched = video is not None and (video.kind == "pretrained" or getattr(video, "weights", None))
    random = [name for name in untrained if not (fetched and name == "video.trunk")]
    # A user's own module may bring its weights.
    random = [name for name in random if not isinstance(model.get_submodule(name), CustomPart)]
    for name in (name for stage in recipe.plan for name in (*stage.frozen, *stage.init)):
        find_part(model, name)
    given = tuple(f"{name}." for name in recipe.plan[0].init)
    random = [name for name in random if not f"{name}.".startswith(given)]
    for name in recipe.plan[0].frozen:
        for part in random:
            if f"{part}.".startswith(f"{name}.") or name.startswith(f"{part}."):
                remedy = "model.video.weights=FILE" if video and video.kind == "vgg" else "--init MODEL"
                raise LipreadError(f"{part} is frozen but has no trained weights; supply them with {remedy}")


def _shapes(part: nn.Module) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in part.state_dict().items()}
