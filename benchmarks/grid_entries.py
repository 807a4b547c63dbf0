"""GRID's video files, with their sentences and word times."""

from benchmarks.harness import Bench
from lipread.corpora.catalogue import read_corpus
from lipread.corpora.corpus import Entry


def grid_entries(bench: Bench, split: str) -> list[Entry]:
    root = bench.shared / "data/grid"
    return [each for each in read_corpus("grid", root, splits=root / "splits").entries if each.split == split]
