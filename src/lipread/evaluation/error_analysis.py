"""What kinds of error a model makes: its confusions, its worst clips, and how errors follow length."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, product, zip_longest
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import jiwer
import numpy as np

from lipread.evaluation.metrics import count_errors
from lipread.evaluation.results import Evaluation, Result
from lipread.files import whole_file
from lipread.text.formats import spreadsheet_text
from lipread.text.normalise import normalise

Unit = Literal["word", "character"]

LENGTH_GROUPS = 4


class Pair(NamedTuple):
    """A word or character that was said, and what was read in its place. One is empty if it has no match."""

    said: str
    read: str

    @property
    def label(self) -> str:
        said, read = ("(space)" if text == " " else text or "(nothing)" for text in self)
        return f"{said} -> {read}"


class WordChange(NamedTuple):
    """How often a word was said, and how often each of two systems missed it."""

    word: str
    said: int
    first: int
    second: int


def align(result: Result) -> list[Pair]:
    """A clip's words beside those that were read, as the error rate aligns them. A class is one word."""
    if result.candidates:
        return [Pair(result.reference, result.hypothesis)]
    return _pairs(jiwer.process_words(normalise(result.reference), normalise(result.hypothesis)))


def confusions(results: Sequence[Result], unit: Unit) -> list[tuple[Pair, int]]:
    """Every substitution, deletion and insertion with its count, commonest first."""
    pairs = (pair for result in results for pair in (align if unit == "word" else _misspelt)(result))
    counts = Counter(pair for pair in pairs if pair.said != pair.read)
    return sorted(counts.items(), key=lambda item: (-item[1], not all(item[0]), item[0]))


def write_confusions(evaluation: Evaluation, path: Path) -> None:
    """Write every confusion of every trial as a table."""
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["condition", "modality", "unit", "said", "read", "times"])
        for trial, unit in product(evaluation.trials, get_args(Unit)):
            for pair, count in confusions(trial.results, unit):
                table.writerow([trial.condition, trial.modality, unit, *map(spreadsheet_text, pair), count])


def worst_clips(results: Sequence[Result], count: int) -> list[Result]:
    """The clips with the highest error rates, and among those the most errors. A perfect one is left out."""
    wrong, lengths = count_errors(results)
    order = np.lexsort((-wrong, -wrong / np.maximum(lengths, 1)))
    return [results[at] for at in order[:count].tolist() if wrong[at]]


def by_length(results: Sequence[Result]) -> list[list[Result]]:
    """The clips in groups of about equal size, shortest first. Those of one duration stay together."""
    seconds = np.array([result.seconds or 0 for result in results])
    edges = np.quantile(seconds, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS, method="lower")
    groups = np.searchsorted(edges, seconds)
    return [[results[at] for at in np.flatnonzero(groups == group).tolist()] for group in np.unique(groups)]


def word_changes(pairs: Sequence[tuple[Result, Result]]) -> list[WordChange]:
    """The words that two readings of the same clips miss unequally often, from most gained to most lost."""
    said, missed = Counter[str](), (Counter[str](), Counter[str]())
    for both in pairs:
        aligned = [[pair for pair in align(result) if pair.said] for result in both]
        said.update(pair.said for pair in aligned[0])
        for counts, words in zip(missed, aligned, strict=True):
            counts.update(pair.said for pair in words if pair.said != pair.read)
    changes = (WordChange(word, count, missed[0][word], missed[1][word]) for word, count in said.items())
    return sorted(
        (each for each in changes if each.first != each.second),
        key=lambda each: (each.second - each.first, each.word),
    )


def _misspelt(result: Result) -> Iterator[Pair]:
    """The characters of each run of misread words. Words that were just lost or added would drown these."""
    for wrong, run in groupby(align(result), lambda pair: pair.said != pair.read):
        said, read = (" ".join(filter(None, side)) for side in zip(*run, strict=True))
        if wrong and said and read:
            yield from _pairs(jiwer.process_characters(said, read))


def _pairs(aligned: jiwer.WordOutput | jiwer.CharacterOutput) -> list[Pair]:
    said, read = aligned.references[0], aligned.hypotheses[0]
    return [
        Pair(*pair)
        for chunk in aligned.alignments[0]
        for pair in zip_longest(
            said[chunk.ref_start_idx : chunk.ref_end_idx],
            read[chunk.hyp_start_idx : chunk.hyp_end_idx],
            fillvalue="",
        )
    ]
