"""The model that a run starts from: new, or made of parts of trained ones."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from lipread.errors import LipreadError
from lipread.models.architecture import Architecture
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import load_module
from lipread.runtime.folder import ModelInfo
from lipread.text.tokens import Tokenizer
from lipread.training.run_folder import RunFolder

log = logging.getLogger(__name__)


class Trained(NamedTuple):
    model: SpeechModel
    info: ModelInfo


def load_trained(name: str) -> Trained:
    """A model by name or folder, or the best checkpoint of a run."""
    from lipread.loading import find_model

    folder = find_model(name)
    run = RunFolder(folder)
    return Trained(*(run.load_model("best") if run.started else load_module(folder)))


def choose_architecture(wanted: Architecture | None, donors: Sequence[Trained]) -> Architecture:
    """The recipe's, unless it has no place for any front end of the models to start from."""
    if not donors:
        if wanted is None:
            raise LipreadError("this recipe has no model of its own: name one to start from with --init")
        return wanted
    if wanted is not None:
        outline = SpeechModel(wanted, 2)
        fronts = [(getattr(outline, s), getattr(d.model, s)) for d in donors for s in wanted.streams]
        if any(_shapes(ours) == _shapes(theirs) for ours, theirs in fronts):
            return wanted
        log.info(
            "%s is not the recipe's kind of model, so it keeps its own architecture", donors[0].info.name
        )
    return donors[0].model.architecture


def inherit(model: SpeechModel, tokenizer: Tokenizer, donors: Sequence[Trained]) -> None:
    """Take each part from the first donor in which it has the same shape."""
    for name, part in model.named_children():
        if not donors or not _shapes(part):
            continue
        for donor in donors:
            theirs = getattr(donor.model, name, None)
            same_meaning = name != "head" or donor.info.tokens == tokenizer.tokens
            if theirs is not None and same_meaning and _shapes(theirs) == _shapes(part):
                part.load_state_dict(theirs.state_dict())
                log.info("%s: from %s", name, donor.info.name)
                break
        else:
            log.info("%s: new", name)


def find_part(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError as error:
        parts = ", ".join(known for known, _ in model.named_modules() if known and known.count(".") < 2)
        raise LipreadError(f"frozen: the model has no part named {name!r}; it has {parts}") from error


def set_learning(model: nn.Module, frozen: Sequence[str]) -> None:
    """Training mode, but for the frozen parts, which keep their weights and their statistics."""
    model.train()
    for name in frozen:
        find_part(model, name).eval().requires_grad_(False)


def _shapes(part: nn.Module | None) -> dict[str, torch.Size] | None:
    return None if part is None else {name: value.shape for name, value in part.state_dict().items()}
