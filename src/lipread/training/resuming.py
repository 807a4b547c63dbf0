"""Telling whether a command goes on with the run in a folder, or would replace it."""

import hashlib
import logging
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from lipread.errors import LipreadError
from lipread.files import StrPath
from lipread.settings import Settings
from lipread.training.corpus_shares import Corpora
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe
from lipread.training.run_folder import RunFolder, RunInfo
from lipread.training.stored_recipes import Table
from lipread.training.vocabulary import training_texts

log = logging.getLogger(__name__)

# These decide nothing that is learnt, so they may change when a run is resumed.
FREE_KEYS = {"machine", "logger", "description", "domain", "licence"}
# The order of these tables' keys is part of their meaning.
ORDERED_KEYS = ("stages", "shares")


def started_run(folder: RunFolder) -> RunInfo | None:
    """The run that there is to resume, if any. One whose best weights would be lost is refused."""
    if folder.started and folder.checkpoint("last").exists():
        return folder.read_info()
    if folder.started and folder.checkpoint("best").exists():
        raise LipreadError(
            f"{folder.path}: has no last.pt to resume from, and a new start would replace best.pt; "
            f"{_start_anew(folder)}"
        )
    return None


def resumed_table(recipe: Recipe, started: RunInfo) -> Table:
    """A recipe's table, less the keys that did not exist when the run began. Those keep their defaults."""
    table = recipe.model_dump(mode="json")
    for key in _drop_newer_keys(table, check_recipe(Recipe, started.recipe)):
        log.info("%s is newer than this run, so it stays at its default", key)
    return table


def describe_run(recipe: Recipe, table: Table, data: Corpora, init: Sequence[StrPath]) -> RunInfo:
    """What the folder of a new run would say. `table` is the recipe as it is to be stored."""
    validated = (name.partition(":")[0] for name in recipe.data.validation)
    digest = hashlib.sha256()
    for text in training_texts(recipe, data):
        digest.update(f"{text}\n".encode())
    for each in data:
        digest.update(each.split(recipe.data.train).frames.astype("<i8").tobytes())
    return RunInfo(
        id=uuid.uuid4().hex,
        recipe=table,
        data=tuple(str(each.path.resolve()) for each in data),
        data_names=data.names,
        data_digest=digest.hexdigest(),
        data_fingerprints=(
            data[0].fingerprint(*recipe.training_splits, *validated),
            *(each.fingerprint(*recipe.training_splits) for each in data[1:]),
        ),
        init=tuple(Path(name).name for name in init),
    )


def continue_run(started: RunInfo, asked: RunInfo, folder: RunFolder) -> RunInfo:
    """What the folder says from now on. Any change to what is learnt is refused."""
    asked = asked.model_copy(update={"id": started.id or asked.id, "init": asked.init or started.init})
    if changes := differences(started, asked):
        raise LipreadError(
            f"{folder.path}: this run was started {changes[0]}; "
            f"give the same command to resume it, or {_start_anew(folder)}"
        )
    return asked


def differences(started: RunInfo, asked: RunInfo) -> list[str]:
    """How a run was started, wherever that is not how it is asked for now."""
    old, new = (
        check_recipe(Recipe, each.recipe).model_dump(mode="json", exclude=FREE_KEYS)
        for each in (started, asked)
    )
    # A run may be given more epochs.
    old["schedule"]["epochs"] = max(old["schedule"]["epochs"], new["schedule"]["epochs"])
    changes = [f"with {change}" for change in _changes(old, new)]
    if started.init != asked.init:
        changes.append(f"with --init {' --init '.join(started.init)}" if started.init else "without --init")
    same_clips = started.data_fingerprints in ((), asked.data_fingerprints)
    if started.data_digest != asked.data_digest or not same_clips:
        changes.append("on other data")
    return changes


def _start_anew(folder: RunFolder) -> str:
    return f"train into a new folder (--init {folder.path} starts from this one)"


def _drop_newer_keys(table: Table, stored: Settings) -> list[str]:
    """Remove the keys that `stored` was not given, and name those that were not at their defaults."""
    defaults, changed = stored.model_dump(mode="json"), []
    for key, value in stored:
        if key not in table or key in FREE_KEYS:
            continue
        if key not in stored.model_fields_set:
            changed += [key] * (table.pop(key) != defaults[key])
        elif isinstance(table[key], dict):
            nested = {f"{key}.": (table[key], value)}
            if isinstance(value, dict):
                nested = {f"{key}.{name}.": (table[key].get(name), each) for name, each in value.items()}
            for prefix, (inner, was) in nested.items():
                if isinstance(inner, dict) and isinstance(was, Settings):
                    changed += [prefix + name for name in _drop_newer_keys(inner, was)]
    return changed


def _changes(old: Table, new: Table) -> Iterator[str]:
    """The keys that differ, with their old values."""
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if not (isinstance(was, dict) and isinstance(now, dict)):
            yield from [f"{key}={was}"] * (was != now)
        elif key in ORDERED_KEYS and list(was) != list(now):
            yield f"{key} {', '.join(was)}, in that order" if was else f"no {key}"
        else:
            yield from (f"{key}.{change}" for change in _changes(was, now))
