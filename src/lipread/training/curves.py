"""A run's history as lines of text, as a table and as a picture."""

import csv
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from lipread.files import whole_file

Row = dict[str, Any]

# How the names of each kind of column end.
LOSSES = (" loss",)
ERRORS = (" WER", " error")


def describe_scores(row: Row) -> str:
    figures = [
        f"{name} {value:.1%}" if name.endswith(ERRORS) else f"{name} {value:.3f}"
        for name, value in row.items()
        if name.endswith(LOSSES + ERRORS)
    ]
    if row["skipped steps"]:
        figures.append(f"steps skipped as not finite: {row['skipped steps']}")
    return f"{row['stage']}, epoch {row['epoch']}, step {row['step']}: {', '.join(figures)}"


def write_history(history: Sequence[Row], folder: Path) -> None:
    with whole_file(folder / "history.csv") as path, path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, _columns(history))
        table.writeheader()
        table.writerows(history)


def draw_curves(history: Sequence[Row], folder: Path) -> None:
    """Losses, and beside them error rates. A grey rule marks the end of each stage of a curriculum."""
    from matplotlib.figure import Figure

    groups = [[name for name in _columns(history) if name.endswith(kind)] for kind in (LOSSES, ERRORS)]
    figure = Figure(figsize=(11, 4), layout="constrained")
    for place, columns in enumerate(filter(None, groups), 1):
        axes = figure.add_subplot(1, 2, place, xlabel="step")
        for column in columns:
            points = [(row["step"], row[column]) for row in history if column in row]
            axes.plot(*zip(*points, strict=True), marker=".", label=column.replace("$", r"\$"))
        for row, following in pairwise(history):
            if row["stage"] != following["stage"]:
                axes.axvline(row["step"], color="grey", linewidth=0.5)
        if columns[0].endswith(ERRORS):
            axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set_ylim(bottom=0)
        axes.legend()
    with whole_file(folder / "curves.png") as path:
        figure.savefig(path, dpi=100)


def _columns(history: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in history for column in row))
