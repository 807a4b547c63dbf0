"""A run's history as lines of text, as a table and as a picture."""

import csv
from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any

from lipread.errors import LipreadError
from lipread.files import read_text, whole_file

Row = dict[str, Any]

HISTORY_FILE = "history.csv"
# How the names of each kind of column end.
LOSSES = (" loss",)
CHOOSING_ERRORS = (" WER", " error")
ERRORS = (*CHOOSING_ERRORS, " CER")


def describe_scores(row: Row) -> str:
    """One validation's scores, on a line."""
    figures = [
        f"{name} {value:.1%}" if name.endswith(ERRORS) else f"{name} {value:.3f}"
        for name, value in row.items()
        if name.endswith(LOSSES + ERRORS)
    ]
    if row.get("skipped steps"):
        figures.append(f"steps skipped as not finite: {row['skipped steps']:.0f}")
    return f"{row['stage']}, epoch {row['epoch']}, step {row['step']}: {', '.join(figures)}"


def write_history(history: Sequence[Row], folder: Path) -> None:
    """Write a run's `history.csv`."""
    with whole_file(folder / HISTORY_FILE) as path, path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, _columns(history))
        table.writeheader()
        table.writerows(history)


def read_history(folder: Path) -> list[Row]:
    """Read a run's `history.csv`."""
    path = folder / HISTORY_FILE
    if not path.is_file():
        raise LipreadError(f"{folder}: this run has no {HISTORY_FILE}, which its first validation writes")
    try:
        history = [
            {"stage": row.pop("stage"), "epoch": int(row.pop("epoch")), "step": int(row.pop("step"))}
            | {name: float(text) for name, text in row.items() if text}
            for row in csv.DictReader(read_text(path).splitlines())
        ]
    except (KeyError, TypeError, ValueError, csv.Error):
        history = []
    if not history or not all(_criteria(row) for row in history):
        raise LipreadError(f"{path}: damaged, or not a run's history")
    return history


def first_score(row: Row, endings: tuple[str, ...]) -> float | None:
    """A row's score of one kind on the first validation split, if it has one."""
    return next((row[name] for name in row if name != "train loss" and name.endswith(endings)), None)


def best_row(history: Sequence[Row]) -> Row:
    """The validation of the latest stage that has the least error, and then the least loss."""
    rows = [row for row in history if row["stage"] == history[-1]["stage"]]
    return min(rows, key=_criteria)


def draw_curves(history: Sequence[Row], folder: Path) -> None:
    """Draw a run's `curves.png`."""
    overlay_curves({"": history}, folder / "curves.png")


def overlay_curves(runs: Mapping[str, Sequence[Row]], output: Path, *, overwrite: bool = True) -> None:
    """Draw the curves of one or more runs.

    Losses, and beside them error rates. Of several runs, each has one colour; of one, each curve has.
    """
    from matplotlib.figure import Figure

    columns = _columns([row for history in runs.values() for row in history])
    groups = [[name for name in columns if name.endswith(kind)] for kind in (LOSSES, ERRORS)]
    groups[1].sort(key=lambda name: not name.endswith(CHOOSING_ERRORS))
    figure = Figure(figsize=(11, 4), layout="constrained")
    for place, group in enumerate(filter(None, groups), 1):
        axes = figure.add_subplot(1, 2, place, xlabel="step")
        lines = {}
        for number, (run, history) in enumerate(runs.items()):
            colour = f"C{number}" if len(runs) > 1 else None
            for column, dashes in zip(group, cycle(("--", "-", ":", "-.")[group[0] != "train loss" :])):
                if points := [(row["step"], row[column]) for row in history if column in row]:
                    label = (f"{run}: {column}" if run else column).replace("$", r"\$")
                    lines[label] = axes.plot(*zip(*points, strict=True), marker=".", ls=dashes, color=colour)[
                        0
                    ]
            for row, following in pairwise(history):
                if row["stage"] != following["stage"]:
                    axes.axvline(row["step"], color=colour or "grey", linewidth=0.5)
        if group[0].endswith(ERRORS):
            axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set_ylim(bottom=0)
        axes.legend(lines.values(), lines)
    with whole_file(output, overwrite=overwrite) as path:
        figure.savefig(path, dpi=100)


def _criteria(row: Row) -> list[float]:
    """The first validation split's error, if it has one, and its loss."""
    found = (first_score(row, kind) for kind in (CHOOSING_ERRORS, LOSSES))
    return [value for value in found if value is not None]


def _columns(history: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in history for column in row))
