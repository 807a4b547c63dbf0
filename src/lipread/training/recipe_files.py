"""Recipes as TOML files, with `key=value` overrides."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from lipread.errors import LipreadError, describe_invalid
from lipread.files import read_text

if TYPE_CHECKING:
    from lipread.settings import Settings

SHIPPED = Path(__file__).with_name("recipes")
MAX_RECIPE_BYTES = 1 << 20

Table = dict[str, Any]
Kind = TypeVar("Kind", bound="Settings")


def recipe_names() -> list[str]:
    """Files whose names start with an underscore are only for extending."""
    return sorted(path.stem for path in SHIPPED.glob("[!_]*.toml"))


def read_recipe(source: str | Path, overrides: Sequence[str] = ()) -> Table:
    """A shipped recipe or a file as plain data, with what it `extends` and the overrides merged in."""
    path = _find(str(source), Path())
    table = _read_chain(path, ())
    table.setdefault("name", path.stem)
    for override in overrides:
        table = merge(table, _parse_override(override))
    return table


def check_recipe(kind: type[Kind], table: Table) -> Kind:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise LipreadError(f"recipe {table.get('name', '')}: {describe_invalid(error)}") from error


def merge(base: Table, changes: Table) -> Table:
    """Tables are merged key by key, but one of another `kind` of model part starts afresh."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict) and not _is_another_part(key, old, value):
            value = merge(old, value)
        merged[key] = None if value == "none" and isinstance(old, dict | int | float) else value
    return merged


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
    try:
        table = tomllib.loads(read_text(path, MAX_RECIPE_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LipreadError(f"{path}: not valid TOML: {error}") from error
    if "extends" not in table:
        return table
    parent = _find(str(table.pop("extends")), path.parent)
    return merge(_read_chain(parent, (*children, path.resolve())), table)


def _parse_override(override: str) -> Table:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise LipreadError(f"{override}: an override is written key=value, as in schedule.epochs=10")
    value = _parse_value(text)
    for name in reversed(key.split(".")):
        value = {name: value}
    return dict(value)


def _parse_value(text: str) -> Any:
    """A TOML value, whose strings may have lost their quotes to the shell."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith("[") and text.endswith("]"):
            return [_parse_value(item.strip()) for item in text[1:-1].split(",")]
        return text
