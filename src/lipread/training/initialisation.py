"""The model that a run starts from: new, or made of parts of trained ones."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError
from torch import nn

from lipread.corpora.prepared import DataInfo, PreparedData
from lipread.errors import LipreadError, ModelError, describe_invalid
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
from lipread.training.recipe import Recipe
from lipread.training.run_folder import RunFolder
from lipread.training.sound_targets import BANDS
from lipread.training.vocabulary import choose_tokens

log = logging.getLogger(__name__)

PARTS = ("video", "audio", "fusion", "backend", "head")

Table = dict[str, Any]


class Trained(NamedTuple):
    """A network, and what its folder says about it."""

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


def first_model(recipe: Recipe, data: Sequence[PreparedData], init: Sequence[StrPath] = ()) -> Trained:
    """The model that a run begins with. Each of `init` is a model to take parts from, or `PART=MODEL`."""
    offers = [(part, load_trained(name)) for part, name in map(split_name, init)]
    donors, source = [donor for _, donor in offers], data[0].info
    first = donors[0].info if donors else None
    design = _design(recipe, source, donors)
    sources = _sources(design, offers)
    design |= {part: _inherited(design[part], donor.model, part) for part, donor in sources.items()}
    design["predicted_bands"] = BANDS if any(stage.objective.sound_loss for stage in recipe.plan) else 0
    try:
        architecture = Architecture.model_validate(design)
    except ValidationError as error:
        raise LipreadError(f"--init: these parts do not fit together: {describe_invalid(error)}") from error
    if architecture.head.kind != "classes":
        tokenizer = choose_tokens(recipe, data, Tokenizer(first.token_kind, first.tokens) if first else None)
    elif source.classes:
        tokenizer = Tokenizer("classes", source.classes)
    else:
        raise LipreadError(f"{data[0].path}: holds sentences, and recipe {recipe.name} is a classifier")
    model = SpeechModel(architecture, len(tokenizer))
    if "head" in sources and sources["head"].info.tokens != tokenizer.tokens:
        del sources["head"]
    untrained = [name for name in _parts(model) if not _load(model, name, sources.get(name.split(".")[0]))]
    if asked := [part for part, _ in offers if part in untrained]:
        raise LipreadError(f"--init {asked[0]}: it does not fit this model's other parts, or its tokens")
    if donors and untrained:
        log.info("new parts: %s", ", ".join(untrained))
    _check_frozen(recipe, model, untrained)
    kept = None if "head" in untrained else sources["head"].info
    licences = dict.fromkeys([recipe.licence, *(donor.info.licence for donor in donors)])
    info = ModelInfo(
        name=recipe.name,
        architecture=model.architecture.model_dump(mode="json"),
        streams=architecture.streams,
        head=architecture.head.kind,
        token_kind=tokenizer.kind,
        tokens=tokenizer.tokens,
        crop=sources["video"].info.crop if "video" in sources else recipe.crop or source.crop,
        frame_rate=architecture.frame_rate,
        grammar=None if tokenizer.kind == "classes" else source.grammar,
        search=_search(recipe, architecture, kept),
        end_token=kept.end_token if kept else BLANK,
        domain=recipe.domain,
        licence="; ".join(filter(None, licences)),
    )
    return Trained(model, describe(model, info))


def load_parts(model: nn.Module, sources: Mapping[str, str]) -> None:
    """Give each named part the weights of that part of another model, as a stage's `init` asks."""
    for part, name in sources.items():
        find_part(model, part)
        if not _load(model, part, load_trained(name)):
            raise LipreadError(f"init: {name} has no {part} of this model's design")


def find_part(model: nn.Module, name: str) -> nn.Module:
    """The part that a recipe names, such as `video.trunk`."""
    try:
        return model.get_submodule(name)
    except AttributeError as error:
        parts = ", ".join(_parts(model))
        raise LipreadError(f"the model has no part named {name!r}; it has {parts}") from error


def _search(recipe: Recipe, architecture: Architecture, kept: ModelInfo | None) -> SearchSettings:
    # With a beam of one, CTC could never overrule an attention decoder.
    plain = SearchSettings(beam_size=10 if architecture.head.kind == "attention" else 1)
    changes = recipe.search.model_dump(exclude_unset=True) if recipe.search else {}
    return (kept.search if kept else plain).model_copy(update=changes)


def _design(recipe: Recipe, source: DataInfo, donors: Sequence[Trained]) -> Table:
    """The recipe's model or, if it has none, the first donor's with a head that suits the data."""
    if recipe.model:
        given = "frame_rate" in recipe.model.model_fields_set
        rate = (
            donors[0].info.frame_rate if donors else recipe.model.frame_rate if given else source.frame_rate
        )
        return recipe.model.model_dump() | {"frame_rate": rate}
    if not donors:
        raise LipreadError(
            f"recipe {recipe.name} has no model of its own: name one to start from with --init"
        )
    design = donors[0].model.architecture.model_dump()
    if bool(source.classes) != (design["head"]["kind"] == "classes"):
        design["head"] = {"kind": "classes" if source.classes else "ctc"}
        if donors[0].model.architecture.fuses_late:  # a classifier reads no frame by itself
            design["fusion"] = {"kind": "sum"}
    return design


def _sources(design: Table, offers: Sequence[tuple[str, Trained]]) -> dict[str, Trained]:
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


def _load(model: nn.Module, name: str, donor: Trained | None) -> bool:
    """Whether the donor has a part of this name that fits, whose weights have then been copied."""
    part, theirs = model.get_submodule(name), dict(donor.model.named_modules()).get(name) if donor else None
    if theirs is None or _shapes(theirs) != _shapes(part):
        return False
    part.load_state_dict(theirs.state_dict())
    return True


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
