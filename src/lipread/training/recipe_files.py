"""Recipes as TOML files, with `key=value` overrides."""

import difflib
import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from lipread.errors import LipreadError, describe_invalid, needs_extra
from lipread.files import read_text
from lipread.settings import Settings
from lipread.training.stored_recipes import Table, with_current_keys

SHIPPED = Path(__file__).with_name("recipes")
MAX_RECIPE_BYTES = 1 << 20
# The keys of these tables are the user's own names, so `none` takes one away.
_NAMED_ENTRIES = ("stages", "shares", "init")

Kind = TypeVar("Kind", bound=Settings)


def recipe_names() -> list[str]:
    """The shipped recipes. Files whose names start with an underscore are only for extending."""
    return sorted(path.stem for path in SHIPPED.glob("[!_]*.toml"))


def read_recipe(source: str | Path, overrides: Sequence[str] = ()) -> Table:
    """A shipped recipe, a file or a run's, with what it `extends` and the overrides merged in."""
    if str(source) not in recipe_names() and Path(source).is_dir():
        with needs_extra("train", "lipread train"):
            from lipread.training.run_folder import RunFolder

        table = RunFolder(Path(source)).read_info().recipe
    else:
        path = _find(str(source), Path())
        table = {"name": path.stem} | _read_chain(path, ())
    for override in overrides:
        table = merge(table, with_current_keys(_parse_override(override)))
    return table


def check_recipe(kind: type[Kind], table: Table) -> Kind:
    """Validate a recipe's table, with a one-line error.

    Where a value does not suit its key, what was plainly meant is tried: see `_reinterpret`.
    """
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        keys = _keys_to(table, fault["loc"])
        meant = _reinterpret(fault["type"], fault["input"])
        if keys and meant != fault["input"]:
            return check_recipe(kind, merge(table, _nest(keys, meant)))
        message = describe_invalid(error)
        if fault["type"] == "extra_forbidden":
            message = f"{'.'.join(keys)}: unknown key{_suggestion(kind, table, keys)}"
        raise LipreadError(f"recipe {table.get('name', '')}: {message}") from error


def merge(base: Table, changes: Table, within: str = "") -> Table:
    """Lay changes over a recipe's table.

    Tables are merged key by key, but a model part of another `kind` starts afresh. `within` is the
    table's own key.
    """
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if within in _NAMED_ENTRIES and _is_none(value):
            if merged.pop(key, None) is None:
                raise LipreadError(f"{within}.{key}: there is none to remove; there are {', '.join(base)}")
        elif isinstance(old, dict) and isinstance(value, dict) and not _is_another_part(key, old, value):
            merged[key] = merge(old, value, key)
        else:
            merged[key] = value
    return merged


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in ("none", "null")


def _is_another_part(key: str, old: Table, new: Table) -> bool:
    same_keys_for_every_kind = key in ("schedule", "optimiser", "tokens")
    return not same_keys_for_every_kind and "kind" in old and new.get("kind", old["kind"]) != old["kind"]


def _find(source: str, beside: Path) -> Path:
    if source in (path.stem for path in SHIPPED.glob("*.toml")):
        return SHIPPED / f"{source}.toml"
    if not (beside / source).is_file():
        raise LipreadError(f"{source}: no such recipe or file; the recipes are {', '.join(recipe_names())}")
    return beside / source


def _read_chain(path: Path, children: tuple[Path, ...]) -> Table:
    if path.resolve() in children:
        raise LipreadError(f"{path}: this recipe extends itself")
    table = with_current_keys(_parse(read_text(path, MAX_RECIPE_BYTES), path))
    parents, inherited = table.pop("extends", []), Table()
    for parent in parents if isinstance(parents, list) else [parents]:
        found = _find(str(parent), path.parent)
        inherited = merge(inherited, _read_chain(found, (*children, path.resolve())))
    return merge(inherited, table)


def _parse(text: str, source: Path) -> Table:
    try:
        return tomllib.loads(text, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise LipreadError(f"{source}: not valid TOML: {error}") from error


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise LipreadError(f"{text}: a recipe's numbers must be finite")
    return number


def _parse_override(override: str) -> Table:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise LipreadError(f"{override}: an override is written key=value, as in schedule.epochs=10")
    try:
        value = tomllib.loads(f"value = {text}", parse_float=_finite)["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        value = text
    return _nest(key.split("."), value)


def _nest(keys: Sequence[str], value: Any) -> Table:
    return {keys[0]: _nest(keys[1:], value) if keys[1:] else value}


def _reinterpret(complaint: str, value: Any) -> Any:
    """TOML has no word for nothing, and a shell eats the quotes of text and of lists."""
    if _is_none(value):
        return None
    if complaint == "tuple_type" and isinstance(value, str | int | float):
        return [item.strip(" '\"") for item in str(value).strip("[]()").split(",")]
    return str(value) if complaint == "string_type" and isinstance(value, int | float) else value


def _keys_to(table: Any, place: Sequence[str | int]) -> list[str]:
    """Pydantic's path to a value, less the `kind` that it puts after each model part. Empty within a list."""
    keys = []
    for key in place:
        if not isinstance(table, dict):
            return []
        if key in table:
            keys.append(str(key))
            table = table[key]
        elif key not in (table.get("kind"), "module:Class"):
            return []
    return keys


def _suggestion(kind: type[Settings], table: Table, keys: Sequence[str]) -> str:
    schema = kind.model_json_schema()
    known = {
        name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())
    }
    if keys[-1] in known:
        return " in this place"
    close = difflib.get_close_matches(keys[-1], known, n=5)
    return next((f"; did you mean {key}?" for key in close if _has_key(kind, table, [*keys[:-1], key])), "")


def _has_key(kind: type[Settings], table: Table, keys: Sequence[str]) -> bool:
    trial = merge(table, _nest(keys, None))
    try:
        kind.model_validate(trial)
    except ValidationError as error:
        unknown = (fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden")
        return all(_keys_to(trial, place) != keys for place in unknown)
    return True
