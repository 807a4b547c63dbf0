"""Pictures of an evaluation. This needs matplotlib, which the plain install lacks."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from lipread.evaluation.conditions import CLEAN
from lipread.evaluation.error_analysis import Unit, by_length, confusions
from lipread.evaluation.metrics import error_rate
from lipread.evaluation.results import Evaluation
from lipread.files import whole_file
from lipread.text.line_breaks import one_line

MOST_LABELS, MOST_CONFUSIONS = 60, 15
_EDITS = {"substitution": "C0", "deletion": "C1", "insertion": "C2"}
_NAMES = {"video": "lips", "audio": "sound", "both": "lips and sound"}


def draw_noise(evaluations: Sequence[Evaluation], path: Path) -> None:
    """Error against the signal-to-noise ratio: a line and a 95% band for each model and modality."""
    levels = {t.snr: t.condition for each in evaluations for t in each.trials if t.snr is not None}
    snrs = sorted(levels)
    places = {levels[snr]: snr for snr in snrs} | {CLEAN: snrs[-1] + max(5.0, (snrs[-1] - snrs[0]) / 4)}
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, lines = figure.subplots(), {}
    for number, evaluation in enumerate(evaluations):
        table = evaluation.conditions
        names = [name for name in places if name in table]
        for way in table[CLEAN]:
            error, low, high = (
                [table[name][way].scores[key] for name in names]
                for key in ("error", "error_low", "error_high")
            )
            along = [places[name] for name in names]
            (line,) = axes.plot(along, error, marker="o", ls="--" if number else "-")
            axes.fill_between(along, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
            model = f"{one_line(evaluation.model)}: " * (len(evaluations) > 1)
            lines[line] = f"{model}{_NAMES.get(way, way)}".replace("$", r"\$")
    axes.set_xticks(list(places.values()), list(places))
    axes.set_ylim(bottom=0)
    axes.set(
        xlabel="speech against babble", ylabel="top-1 error" if evaluation.classes else "word error rate"
    )
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(lines, lines.values())
    _save(figure, evaluations, path)


def draw_errors(evaluation: Evaluation, path: Path) -> None:
    """The commonest confusions of words and of characters in clean clips, and error by their length."""
    *_, trial = evaluation.conditions[CLEAN].values()
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    words, characters, lengths = figure.subplots(1, 3)
    for axes, unit in zip((words, characters), get_args(Unit), strict=True):
        found = confusions(trial.results, unit)[:MOST_CONFUSIONS]
        kinds = [
            "substitution" if all(pair) else "deletion" if pair.said else "insertion" for pair, _ in found
        ]
        axes.barh(range(len(found)), [count for _, count in found], color=[_EDITS[kind] for kind in kinds])
        axes.set_yticks(range(len(found)), [one_line(pair.label)[:40] for pair, _ in found], parse_math=False)
        axes.set(title=f"{unit}s, said -> read", xlabel="times", ylim=(MOST_CONFUSIONS - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    words.legend([Patch(color=colour) for colour in _EDITS.values()], list(_EDITS), loc="lower right")
    groups = by_length(trial.results)
    labels = [f"up to {max(each.seconds or 0 for each in group):g} s\n{len(group)} clips" for group in groups]
    lengths.bar(labels, [error_rate(group) for group in groups], color="grey")
    lengths.set(title=f"WER by length, modality {trial.modality}")
    lengths.yaxis.set_major_formatter("{x:.0%}")
    _save(figure, [evaluation], path)


def draw_confusion(evaluation: Evaluation, path: Path) -> None:
    """Draw a classifier's confusion matrix.

    Each row is a true class, and shows the shares of its clips that went to each class.
    """
    results = evaluation.trials[0].results
    classes = list(dict.fromkeys([*evaluation.classes, *(result.reference for result in results)]))
    index = {name: number for number, name in enumerate(classes)}
    counts = np.zeros((len(classes), len(classes)), np.int64)
    for result in results:
        counts[index[result.reference], index[result.hypothesis]] += 1
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(12, 4 + 0.25 * len(classes))
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), format="{x:.0%}", shrink=0.8)
    axes.set(xlabel="read", ylabel="said")
    if len(classes) <= MOST_LABELS:
        labels = [one_line(name)[:30] for name in classes]
        axes.set_xticks(range(len(classes)), labels, rotation=90, parse_math=False)
        axes.set_yticks(range(len(classes)), labels, parse_math=False)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    _save(figure, [evaluation], path)


def _save(figure: Figure, evaluations: Sequence[Evaluation], path: Path) -> None:
    models = " and ".join(each.model for each in evaluations)
    figure.suptitle(one_line(f"{models} on {evaluations[0].split}"), parse_math=False)
    with whole_file(path) as scratch, warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(scratch, dpi=120)
