"""What to try next, as it follows from a finished run's curves and from its text."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from lipread.corpora.prepared import PreparedData
from lipread.face.settings import CropSettings
from lipread.files import write_text
from lipread.runtime.folder import ModelInfo
from lipread.search.grammar import MAX_GRAMMAR_BYTES
from lipread.text.normalise import normalise
from lipread.training.curves import CHOOSING_ERRORS, LOSSES, Row, first_score
from lipread.training.recipe import Recipe
from lipread.training.run_folder import RunFolder
from lipread.zoo.locating import LIPS_MODEL

GRAMMAR_FILE = "grammar.txt"
# A loss that changes by a smaller share than this is flat.
LEAST_CHANGE = 0.05
# In fewer steps than this, flat curves show nothing.
FEWEST_STEPS = 100
# At this error there is nothing left to advise.
GOOD_ERROR = 0.02
# Speech is closed if the training text's grammar allows this share of the validation sentences.
CLOSED_SHARE = 0.8
# The arguments that say what to learn from and on which machine, whatever the network.
FOR_ANY_RECIPE = ("--data=", "data.train=", "data.validation=", "data.shares", "machine.")


class Diagnosis(NamedTuple):
    """What a stage's curves show, and the figures that show it."""

    verdict: Literal["overfitting", "still learning", "too short to judge", "not learning", "levelled off"]
    evidence: str


def diagnose(rows: Sequence[Row]) -> Diagnosis | None:
    """Read one stage's validations. None if there are too few to show a trend, or the error is nearly nil."""
    errors = [error for row in rows if (error := first_score(row, CHOOSING_ERRORS)) is not None]
    if len(rows) < 2 or min(errors, default=1) <= GOOD_ERROR:
        return None
    held_out, train = [first_score(row, LOSSES) or 0 for row in rows], [row["train loss"] for row in rows]

    def fell(losses: list[float], since: int) -> bool:
        return losses[-1] < (1 - LEAST_CHANGE) * losses[since]

    def evidence(since: int) -> str:
        return (
            f"from epoch {rows[since]['epoch']} to {rows[-1]['epoch']}, the validation loss went from "
            f"{held_out[since]:.2f} to {held_out[-1]:.2f}, and the training loss from {train[since]:.2f} to "
            f"{train[-1]:.2f}"
        )

    # A falling rate flattens the end of any run, so the trend is that of the second half.
    middle, least = (len(rows) - 1) // 2, held_out.index(min(held_out))
    if held_out[-1] > (1 + LEAST_CHANGE) * held_out[least] and fell(train, least):
        return Diagnosis("overfitting", evidence(least))
    if fell(held_out, middle):
        return Diagnosis("still learning", evidence(middle))
    if train[-1] < (1 - 3 * LEAST_CHANGE) * train[middle]:
        return Diagnosis("overfitting", evidence(middle))
    if rows[-1]["step"] < FEWEST_STEPS:
        return Diagnosis("too short to judge", evidence(0))
    if not fell(train, 0) and not fell(held_out, 0):
        return Diagnosis("not learning", evidence(0))
    return Diagnosis("levelled off", evidence(middle))


def closed_grammar(learnt: Sequence[str], held_out: Sequence[str]) -> str | None:
    """A grammar of the training sentences that also allows most of the held-out ones, if there is one.

    It is their list or, failing that, a pattern for each length with the words found at each place.
    """
    sentences = sorted({line for line in map(normalise, learnt) if line})
    checks = [line for line in map(normalise, held_out) if line]
    slots: dict[int, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for words in map(str.split, sentences):
        for place, word in enumerate(words):
            slots[len(words)][place].add(word)
    # Said twice, a lone word still reads as a slot, and not as a whole sentence.
    patterns = [
        "\n".join(" | ".join(sorted(words) * (1 if len(words) > 1 else 2)) for words in pattern.values())
        for _, pattern in sorted(slots.items())
    ]
    listed = sum(map(set(sentences).__contains__, checks))
    fitting = sum(
        len(words) in slots and all(word in slots[len(words)][at] for at, word in enumerate(words))
        for words in map(str.split, checks)
    )
    for allowed, text in ((listed, "\n".join(sentences)), (fitting, "\n---\n".join(patterns))):
        if checks and allowed >= CLOSED_SHARE * len(checks) and len(text.encode()) < MAX_GRAMMAR_BYTES:
            return f"{text}\n"
    return None


def advise(folder: RunFolder, history: Sequence[Row], command: Sequence[str]) -> list[str]:
    """Lines of advice on a finished run. A grammar that is advised is written into its folder.

    `command` is what followed `lipread train`, less `-o`.
    """
    started, lines = folder.read_info(), []
    recipe = Recipe.model_validate(started.recipe)
    info = None if recipe.language_model or recipe.synchrony else ModelInfo.model_validate(started.model)
    if diagnosis := diagnose([row for row in history if row["stage"] == "main"]):
        lines.append(f"{diagnosis.verdict}: {diagnosis.evidence}")
        if diagnosis.verdict in ("still learning", "too short to judge"):
            same = [each for each in command if not each.startswith("schedule.epochs=")]
            more = f"schedule.epochs={2 * recipe.schedule.epochs}"
            lines.append(f"  give it more epochs: {_typed('train', *same, '-o', folder.path, more)}")
        elif diagnosis.verdict == "not learning":
            lines.append("  check that the texts fit the clips (lipread crop), or try another optimiser.rate")
        elif info and not started.init and _bundled_encoder_fits(info):
            anew = _from_bundled(info, command, folder)
            lines.append(f"  add data, or start from the bundled encoder: {anew}")
        else:
            remedy = "augment it more" if diagnosis.verdict == "overfitting" else "try a larger model"
            lines.append(f"  add data, or {remedy}")
    if info and info.head != "classes" and not info.grammar:
        lines += _grammar_advice(folder, recipe, PreparedData(started.data[0]), history[-1])
    return lines


def _grammar_advice(folder: RunFolder, recipe: Recipe, data: PreparedData, last: Row) -> list[str]:
    split, path = recipe.data.validation[0].partition(":")[0], folder.path / GRAMMAR_FILE
    texts = ([clip.text for clip in data.split(name)] for name in (recipe.data.train, split))
    if (first_score(last, CHOOSING_ERRORS) or 0) <= GOOD_ERROR or not (grammar := closed_grammar(*texts)):
        return []
    if not path.exists():  # the user may have edited it
        write_text(path, grammar)
    export = _typed("export", folder.path, "-o", "MODEL", "--grammar", path)
    return [
        f"closed vocabulary: most validation sentences follow the pattern of the training text, in {path}",
        f"  if nothing else will be said, give the model that grammar: {export}",
    ]


def _bundled_encoder_fits(info: ModelInfo) -> bool:
    return (
        info.streams == ("video",)
        and not info.causal
        and (info.crop, info.frame_rate) == (CropSettings(), 25)
    )


def _from_bundled(info: ModelInfo, command: Sequence[str], folder: RunFolder) -> str:
    """The same command if its recipe has a SwinLip, and otherwise one with a recipe that has."""
    if info.architecture["video"]["kind"] != "swinlip":
        recipe = "swinlip-dctcn-small" if info.head == "classes" else "swinlip-conformer-small"
        command = [recipe, *(each for each in command if each.startswith(FOR_ANY_RECIPE))]
    return _typed("train", *command, "--init", LIPS_MODEL, "-o", f"{folder.path}-{LIPS_MODEL}")


def _typed(*words: object) -> str:
    return shlex.join(["lipread", *map(str, words)])
