"""Evaluations in words and tables, for a terminal."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from lipread.errors import LipreadError
from lipread.evaluation.conditions import CLEAN
from lipread.evaluation.error_analysis import align, by_length, confusions, word_changes, worst_clips
from lipread.evaluation.metrics import difference, error_rate, paired
from lipread.evaluation.results import Evaluation, Result, Trial
from lipread.text.line_breaks import one_line

if TYPE_CHECKING:
    from lipread.evaluation.saliency import Explanation

MOST_SPEAKERS, MOST_WORDS, WORST_CLIPS = 20, 8, 3


def describe(evaluation: Evaluation) -> str:
    """An evaluation as text for the terminal."""
    first = evaluation.trials[0]
    heading = (
        f"{evaluation.model} on {evaluation.split}: {first.scores['clips']:.0f} clips, {evaluation.search}"
    )
    if len(evaluation.conditions) == 1:
        scores = f"{one_line(heading)}, modality {first.modality}\n{_table(_details(first))}"
        return "\n\n".join([scores, *([] if evaluation.classes else _errors(first.results))])
    measure = "Top-1 error" if evaluation.classes else "WER"
    caption = f"{measure} with 95% intervals; other voices are from {evaluation.noise_split}"
    return f"{one_line(heading)}\n{one_line(caption)}\n{_table(_by_condition(evaluation))}"


def describe_differences(first: Evaluation, second: Evaluation) -> str:
    """A comparison of two evaluations as text.

    Trials pair up by condition and modality. A model that was read in one way alone, such as Whisper, is
    the baseline of every modality of the other. Two evaluations of one trial each are always a pair.
    """
    if bool(first.classes) != bool(second.classes):
        raise LipreadError("only one of the two evaluations is of a classifier")
    only = len(first.trials) == len(second.trials) == 1
    any_way = min(len({trial.modality for trial in each.trials}) for each in (first, second)) == 1
    pairs = [
        (one, other)
        for one in first.trials
        for other in second.trials
        if only or (one.condition == other.condition and (any_way or one.modality == other.modality))
    ]
    if not pairs:
        raise LipreadError("the two evaluations have no condition and modality in common")
    rows = [["condition", "modality", "clips", "first", "second", "difference in points", "better"]]
    for one, other in pairs:
        found = difference(one.results, other.results)
        better = "second" if found.high < 0 else "first" if found.low > 0 else "tie"
        modality = one.modality if one.modality == other.modality else f"{one.modality}, {other.modality}"
        change = _points(found.second - found.first, found.low, found.high)
        rates = [f"{found.first:.1%}", f"{found.second:.1%}"]
        rows.append([one.condition, modality, str(found.clips), *rates, change, better])
    changes = word_changes([clip for one, other in pairs for clip in paired(one.results, other.results)])
    tables, scope = [_table(rows)], " in all rows" if len(pairs) > 1 else ""
    for verdict, words in (
        ("better", [each for each in changes if each.second < each.first]),
        ("worse", [each for each in reversed(changes) if each.second > each.first]),
    ):
        if words:
            head = [f"{verdict} in the second", f"said{scope}", "missed by the first", "by the second"]
            tables.append(_table([head, *(list(map(str, each)) for each in words[:MOST_WORDS])]))
    return "\n\n".join(tables)


def describe_explanation(explanation: "Explanation", start_s: float = 0) -> str:
    """For each word, when it was read and the frames of each stream that mattered most to it."""
    if not explanation.words:
        return one_line(f"{explanation.model} reads no word, so only its emissions are drawn")

    def times(start: int, stop: int) -> str:
        return (
            " to ".join(f"{start_s + max(at, 0) / explanation.frame_rate:.2f}" for at in (start, stop)) + " s"
        )

    rows = [
        ["word", "read at", *(f"rests most on the {stream} at" for stream in explanation.words[0].frames)]
    ]
    for word in explanation.words:
        runs = {stream: word.weightiest_frames(stream) for stream in word.frames}
        cells = [
            f"{times(run.start, run.stop)}, by {max(word.frames[stream].max(), 0):.1f} nats"
            for stream, run in runs.items()
        ]
        rows.append([word.span.word, times(word.span.start, word.span.stop), *cells])
    return _table(rows)


def named_scores(evaluation: Evaluation) -> dict[str, float]:
    """The headline figures, as a model folder records them."""
    names = {"wer": "WER", "cer": "CER", "top1": "top-1", "top5": "top-5"}
    scores = {}
    for trial in evaluation.trials:
        stream = "" if trial.modality == "auto" else f":{trial.modality}"
        condition = "" if trial.condition == CLEAN else f", {trial.condition}"
        for key in ("wer", "top1") if condition else names:
            if key in trial.scores:
                scores[f"{evaluation.split}{stream} {names[key]}{condition}"] = round(trial.scores[key], 4)
    return scores


def _details(trial: Trial) -> list[list[str]]:
    scores = trial.scores
    if "top1" in scores:
        measure = "error"
        interval = f"95% interval {1 - scores['error_high']:.1%} to {1 - scores['error_low']:.1%}"
        rows = [["top-1", f"{scores['top1']:.1%}", interval], ["top-5", f"{scores['top5']:.1%}", ""]]
    else:
        measure = "WER"
        interval = f"95% interval {scores['error_low']:.1%} to {scores['error_high']:.1%}"
        rows = [["WER", f"{scores['wer']:.1%}", interval], ["CER", f"{scores['cer']:.1%}", ""]]
        rows += [
            [key, f"{scores[key]:.0f}", ""] for key in ("words", "substitutions", "deletions", "insertions")
        ]
    parts = (("error_kept", "kept"), ("error_unsure", "unsure"))
    split = ", ".join(f"{scores[key]:.1%} in the {name}" for key, name in parts if key in scores)
    rows.append(["kept", f"{scores['kept']:.1%}", f"{measure} {split}"])
    if "ece" in scores:
        rows.append(["calibration", f"{scores['ece']:.3f}", "expected calibration error of the words"])
    if "on_time" in scores:
        rows.append(
            ["word times", f"{scores['on_time']:.1%}", "of correct words have their midpoint in time"]
        )
    speakers: dict[str, list[Result]] = defaultdict(list)
    for result in trial.results:
        speakers[result.speaker].append(result)
    if 1 < len(speakers) <= MOST_SPEAKERS:
        for name, results in sorted(speakers.items()):
            rows.append(
                [f"speaker {name}", f"{error_rate(results):.1%}", f"{measure} on {len(results)} clips"]
            )
    if len(groups := by_length(trial.results)) > 1:
        for results in groups:
            rows.append(
                [_length_of(results), f"{error_rate(results):.1%}", f"{measure} on {len(results)} clips"]
            )
    return rows


def _length_of(results: Sequence[Result]) -> str:
    seconds = [result.seconds or 0 for result in results]
    return " to ".join(f"{each:g}" for each in sorted({min(seconds), max(seconds)})) + " s long"


def _errors(results: Sequence[Result]) -> list[str]:
    """The commonest confusions, and the worst clips under their references."""
    if not (worst := worst_clips(results, WORST_CLIPS)):
        return []
    columns = [
        [(pair.label, str(count)) for pair, count in found[:MOST_WORDS]]
        for found in (confusions(results, "word"), confusions(results, "character"))
    ]
    rows = [[*word, *character] for word, character in zip_longest(*columns, fillvalue=("", ""))]
    parts = [_table([["words, said -> read", "times", "characters", "times"], *rows])]
    for result in worst:
        pairs = align(result)
        marks = [
            "" if said == read else "S" if said and read else "D" if said else "I" for said, read in pairs
        ]
        said, read = ([text or "*" for text in side] for side in zip(*pairs, strict=True))
        aligned = _table([["said", *said], ["read", *read], ["", *marks]])
        parts.append(f"{one_line(result.clip)}, WER {error_rate([result]):.0%}\n{aligned}")
    return parts


def _by_condition(evaluation: Evaluation) -> list[list[str]]:
    ways = list(evaluation.conditions[CLEAN])
    rows = [["condition", *ways, *(["both minus the better stream"] if len(ways) == 3 else [])]]
    for name, trials in evaluation.conditions.items():
        cells = [
            "{error:.1%} ({error_low:.1%} to {error_high:.1%})".format(**trials[way].scores) for way in ways
        ]
        if len(ways) == 3:
            alone = min(trials["video"], trials["audio"], key=lambda trial: trial.scores["error"])
            found = difference(alone.results, trials["both"].results)
            cells.append(_points(found.second - found.first, found.low, found.high))
        rows.append([name, *cells])
    return rows


def _points(change: float, low: float, high: float) -> str:
    return f"{100 * change:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
