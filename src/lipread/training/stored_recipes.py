"""Recipes as earlier releases stored them, in today's keys."""

from typing import Any

Table = dict[str, Any]

_AUGMENT_KEYS = {"rubato": "time_warp", "vigour": "motion_gain", "manner": "speaking_style", "gentle": "weak"}


def with_current_keys(table: Table, within: str = "") -> Table:
    """A recipe file's table, with the keys that have been renamed under their new names."""
    names = _AUGMENT_KEYS if within == "augment" else {}
    return {
        names.get(key, key): with_current_keys(value, key) if isinstance(value, dict) else value
        for key, value in table.items()
    }


def upgrade_run_recipe(stored: Table) -> Table:
    """A run's whole recipe. Each `solo` becomes a stage, after which its stream and the head are frozen."""
    table = with_current_keys(stored)
    for stream, solo in table.pop("solo", {}).items():
        if solo is not None:
            table.setdefault("stages", {})[stream] = solo | {"reads": stream, "frozen": table["frozen"]}
            table["frozen"] = [*table["frozen"], stream, "head"]
    return table
