"""A run's history as a table and as a picture."""

import csv
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lipread.files import whole_file


def write_history(history: Sequence[dict[str, Any]], folder: Path) -> None:
    columns = list(dict.fromkeys(column for row in history for column in row))
    with whole_file(folder / "history.csv") as path, path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, columns)
        table.writeheader()
        table.writerows(history)


def draw_curves(history: Sequence[dict[str, Any]], folder: Path) -> None:
    """Each column whose name ends in "loss", "WER" or "error" is a line. A rule marks each new stage."""
    columns = dict.fromkeys(column for row in history for column in row)
    figure = Figure(figsize=(11, 4), layout="constrained")
    losses, errors = figure.subplots(1, 2)
    for axes, endings in ((losses, ("loss",)), (errors, ("WER", "error"))):
        for column in (name for name in columns if name.endswith(endings)):
            points = [(row["step"], row[column]) for row in history if column in row]
            axes.plot(*zip(*points, strict=True), marker=".", label=column.replace("$", r"\$"))
        for row, following in pairwise(history):
            if row["stage"] != following["stage"]:
                axes.axvline(row["step"], color="grey", linewidth=0.5)
        axes.set(xlabel="step")
        axes.set_ylim(bottom=0)
        axes.legend()
    errors.yaxis.set_major_formatter("{x:.0%}")
    with whole_file(folder / "curves.png") as path:
        figure.savefig(path, dpi=100)
