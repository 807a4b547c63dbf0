"""Fine-tuning a model on one person, and keeping the result only if it reads them better."""

import logging
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lightning.fabric import Fabric
from torch import nn

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.calibrate import MOST_MISREAD, make_never_sure
from lipread.files import require_vacant
from lipread.models.export import write_model_folder
from lipread.models.heads import CtcHead
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import load_module
from lipread.models.torch_network import ModuleNetwork
from lipread.recognisers.confidence import read_calibration, write_calibration
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.options import ReadOptions
from lipread.runtime.folder import ModelInfo
from lipread.text.scoring import score
from lipread.text.tokens import Tokenizer
from lipread.training.adaptation_data import prepare_takes, release_held_out
from lipread.training.loop import OnStep
from lipread.training.machine import launch
from lipread.training.model_card import write_card
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe, read_recipe
from lipread.training.run_folder import RunFolder
from lipread.training.train import train
from lipread.zoo.locating import find_model

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# A smaller gain, on so few sentences, is likely to be luck.
LEAST_GAIN = 0.1
# Above this many parameters, only the top of the model learns, so that it fits a laptop's memory.
LARGE_MODEL = 30_000_000
LEARNING_LAYERS = 2
# Added to a logit.
UNSPOKEN_BONUS = 1.5
# A small model is quick to train, so it is judged on more sentences, and afterwards learns from those too.
HELD_OUT_OF_SMALL, HELD_OUT_OF_LARGE = 1 / 3, 1 / 5


@dataclass(frozen=True)
class Adaptation:
    """What adapting achieved.

    Word error rates are from the lips alone, on the sentences that were held out.
    """

    learnt_from: int
    held_out: int
    wer_before: float
    wer_after: float

    @property
    def kept(self) -> bool:
        return self.wer_after < self.wer_before * (1 - LEAST_GAIN)


def adapt(
    videos: Path,
    name: str,
    output: Path,
    overrides: Sequence[str] = (),
    *,
    cropped: bool = False,
    on_step: OnStep = lambda done, total: None,
) -> Adaptation:
    """Fit a model to one person's takes. `output` is written only if the result is `kept`."""
    require_vacant(output)
    source = find_model(name)
    model, info = load_module(source)
    if "video" not in info.streams or info.head == "classes":
        raise LipreadError(f"{name}: only a model that reads sentences from the lips can be adapted")
    recipe, small = _recipe_for(model, overrides), _is_small(model)
    fabric, share = launch(recipe.machine), HELD_OUT_OF_SMALL if small else HELD_OUT_OF_LARGE
    with tempfile.TemporaryDirectory(prefix="lipread-") as own_scratch:
        # Every process trains. Only the first prepares, judges and writes, and all use its folder.
        scratch = Path(fabric.broadcast(own_scratch))
        takes = partial(
            prepare_takes,
            videos,
            _reader(model, info),
            scratch / "data",
            share,
            cropped=cropped,
            on_step=on_step,
        )
        data = _once(fabric, takes)
        before = _once(fabric, partial(_held_out_wer, model, info, data))
        del model, takes
        runs = [RunFolder(scratch / "trial")]
        model = _learn(recipe, data, source, runs[0], fabric, on_step)
        after = _once(fabric, partial(_held_out_wer, model, info, data))
        result = Adaptation(len(data.split("train")), len(data.split("val")), before, after)
        if result.kept and small:
            log.info("it reads the held-out takes better, and now learns from those too")
            data = _once(fabric, partial(release_held_out, data))
            runs.append(RunFolder(scratch / "whole"))
            model = _learn(recipe, data, runs[0].path, runs[1], fabric, on_step)
        steps = sum(run.load("last")[0].steps for run in runs)
        provenance = (
            runs[0].read_info().lineage.model_copy(update={"data": runs[-1].read_info().lineage.data})
        )
        fabric.barrier()
    if result.kept:
        changes: dict[str, Any] = {"name": output.resolve().name, "scores": {"held-out WER": after}}

        def finish(folder: Path) -> None:
            # So few sentences cannot fit a calibration, so the model keeps the one that it had.
            calibration = read_calibration(source)
            if after > MOST_MISREAD:
                make_never_sure(calibration, "video")
            write_calibration(folder, calibration)
            write_card(folder, recipe, steps, provenance)

        _once(
            fabric, partial(write_model_folder, model, info.model_copy(update=changes), output, extras=finish)
        )
    return result


def _once(fabric: Fabric, work: Callable[[], Result]) -> Result:
    """The first process does the work, and all get its result or its error."""
    outcome: Any = None
    if fabric.is_global_zero:
        try:
            outcome = work()
        except LipreadError as error:
            outcome = error
    result: Result | LipreadError = fabric.broadcast(outcome)
    if isinstance(result, LipreadError):
        raise result
    return result


def _learn(
    recipe: Recipe, data: PreparedData, start: Path, run: RunFolder, fabric: Fabric, on_step: OnStep
) -> SpeechModel:
    # Validating once makes the best checkpoint the last, so the held-out sentences choose nothing.
    schedule = recipe.schedule.model_copy(update={"validate_every": recipe.schedule.epochs})
    train(recipe.model_copy(update={"schedule": schedule}), [data], run.path, [str(start)], on_step)
    fabric.barrier()
    model, info = run.load_model("last")
    _favour_unspoken_tokens(model, info, data)
    return model


def _is_small(model: SpeechModel) -> bool:
    return sum(weight.numel() for weight in model.parameters()) <= LARGE_MODEL


def _recipe_for(model: SpeechModel, overrides: Sequence[str]) -> Recipe:
    if model.architecture.fuses_late:
        later_layers = [
            name
            for name, _ in model.named_modules()
            if re.fullmatch(r"video(\.members\.\w+|\.landmarks)?\.(encoder|context|output)", name)
        ]
        frozen = [*later_layers, "audio", "fusion", "head"]
        return check_recipe(Recipe, read_recipe("adapt-vote", [f"frozen={frozen}", *overrides]))
    if _is_small(model):
        fitted = ["objective.frame_loss=0"] if model.architecture.min_frames else []
        return check_recipe(Recipe, read_recipe("adapt", [*fitted, *overrides]))
    lower_layers = [
        f"backend.{name}.{index}"
        for name, part in model.backend.named_children()
        if isinstance(part, nn.ModuleList)
        for index in range(len(part) - LEARNING_LAYERS)
    ]
    # If the back end's entry learnt, gradients would have to pass through all the frozen layers.
    entry = ["backend.projection"] if hasattr(model.backend, "projection") else []
    frozen = [*model.architecture.streams, "fusion", *entry, *lower_layers]
    return check_recipe(Recipe, read_recipe("adapt-large", [f"frozen={frozen}", *overrides]))


def _favour_unspoken_tokens(model: SpeechModel, info: ModelInfo, data: PreparedData) -> None:
    """A few sentences teach a model that the words which they lack are never said. This gives some back."""
    if not isinstance(model.head, CtcHead):
        return
    tokenizer = Tokenizer(info.token_kind, info.tokens)
    spoken = {token for clip in data.split("train") for token in tokenizer.encode(clip.text)}
    unspoken = [token for token, text in enumerate(tokenizer.spellings) if text and token not in spoken]
    model.head.output.bias.data[unspoken] += UNSPOKEN_BONUS


def _reader(model: SpeechModel, info: ModelInfo) -> CtcRecogniser:
    return CtcRecogniser(info, ModuleNetwork(model.eval(), info), ReadOptions(min_confidence=0))


def _held_out_wer(model: SpeechModel, info: ModelInfo, data: PreparedData) -> float:
    reader, clips = _reader(model, info), data.split("val")
    read = (reader.read(data.video(clip), None, speaking=True) for clip in clips)
    readings = [" ".join(segment.text for segment in segments) for segments in read]
    return score([clip.text for clip in clips], readings).wer
