"""Pictures of an evaluation. This needs matplotlib, which the plain install lacks."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lipread.evaluation.conditions import CLEAN
from lipread.evaluation.results import Evaluation
from lipread.files import whole_file
from lipread.text.captions import one_line

MOST_LABELS = 60
_NAMES = {"video": "lips", "audio": "sound", "both": "lips and sound"}


def draw_noise(evaluation: Evaluation, path: Path) -> None:
    """Error against the signal-to-noise ratio: a line and a 95% band for each modality."""
    levels = {trial.snr: trial.condition for trial in evaluation.trials if trial.snr is not None}
    snrs = sorted(levels)
    names = [*(levels[snr] for snr in snrs), CLEAN]
    places = [*snrs, snrs[-1] + max(5.0, (snrs[-1] - snrs[0]) / 4)]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    table = evaluation.conditions
    for way in table[CLEAN]:
        error, low, high = (
            [table[name][way].scores[key] for name in names] for key in ("error", "error_low", "error_high")
        )
        (line,) = axes.plot(places, error, marker="o", label=_NAMES[way])
        axes.fill_between(places, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_xticks(places, names)
    axes.set_ylim(bottom=0)
    axes.set(
        xlabel="speech against babble", ylabel="top-1 error" if evaluation.classes else "word error rate"
    )
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    _save(figure, evaluation, path)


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
    _save(figure, evaluation, path)


def _save(figure: Figure, evaluation: Evaluation, path: Path) -> None:
    figure.suptitle(one_line(f"{evaluation.model} on {evaluation.split}"), parse_math=False)
    with whole_file(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # a script that the font lacks is drawn as boxes
        figure.savefig(scratch, dpi=120)
