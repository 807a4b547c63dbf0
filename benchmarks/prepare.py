"""How `prepare` scales with cores, and how quickly a large manifest opens."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, Call, Process, Row, Unavailable


def write_manifest(folder: Path, count: int) -> None:
    """Clips of a dozen timed words each, about as long as LRS3's. There are no pictures behind them."""
    from lipread.corpora.prepared import Clip, DataInfo
    from lipread.corpora.store import open_store
    from lipread.text.segments import Word

    text = "we have been looking at this question for a very long time"
    words = tuple(Word(word, 0.3 * at, 0.3 * at + 0.28) for at, word in enumerate(text.split()))
    with open_store(folder, DataInfo(corpus="synthetic")) as store:
        store.finish(
            Clip(f"talk{at // 20}/{at}", "train", f"talk{at // 20}", text, 90 + at % 50, words=words)
            for at in range(count)
        )


def open_split(folder: str) -> Callable[[], str]:
    from lipread.corpora.prepared import PreparedData

    def work() -> str:
        split = PreparedData(folder).split("train")
        return f"{split.frames.sum()} frames, the last in {split[-1].id}"

    return work


def parse_every_line(folder: str) -> Callable[[], str]:
    def work() -> str:
        with Path(folder, "manifest", "train.jsonl").open(encoding="utf-8") as file:
            clips = [json.loads(line) for line in file]
        return f"{sum(clip['frames'] for clip in clips)} frames, the last in {clips[-1]['id']}"

    return work


def rows(bench: Bench) -> Iterator[Row]:
    count = 20_000 if bench.quick else 500_000
    folder = bench.cache / f"manifest-{count}"
    if not (folder / "manifest" / "train.jsonl").exists():
        write_manifest(folder, count)
    yield Row(
        f"Opening a manifest of {count:,} clips",
        Call("lipread", open_split, {"folder": folder}),
        [Call("json.loads on every line", parse_every_line, {"folder": folder})],
        repeats=1,
    )
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        raise Unavailable("needs Linux and two cores")
    root = bench.shared / "data/grid" / ("s4" if bench.quick else "")
    yield Row(
        f"`prepare grid`, whole process, on {len(list(root.rglob('*.mp[g4]'))):,} clips",
        Process("two cores", ["-m", __name__, "2", root]),
        [Process("one core", ["-m", __name__, "1", root])],
        repeats=1,
    )


def prepare_on(cores: int, root: str) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    from lipread.cli import main

    with tempfile.TemporaryDirectory() as scratch:
        main(["prepare", "grid", root, "-o", str(Path(scratch, "data"))])


if __name__ == "__main__":
    prepare_on(int(sys.argv[1]), sys.argv[2])
