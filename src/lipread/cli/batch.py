"""Many inputs: finding them, naming their outputs, and reading several at once."""

import os
import threading
import unicodedata
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lipread.corpora.tree import VIDEO_SUFFIXES, find_files
from lipread.runtime.prefetch import in_order
from lipread.runtime.reader import Progress
from lipread.text.transcript import Transcript


@dataclass(frozen=True)
class Job:
    path: Path
    # The output's place under the output folder, without a suffix.
    stem: str


def find_jobs(inputs: Sequence[Path]) -> list[Job]:
    """A folder stands for its videos, at any depth. One that has none stays, to fail in its turn."""
    jobs = []
    for given in inputs:
        videos = list(find_files(given, VIDEO_SUFFIXES)) if os.path.isdir(given) else []  # noqa: PTH112
        jobs += [Job(path, str(path.relative_to(given).with_suffix(""))) for path in videos]
        if not videos:
            jobs.append(Job(given, given.stem))
    return jobs


def name_outputs(
    jobs: Sequence[Job], folder: Path, suffix: str, also_read: Sequence[Path] = ()
) -> list[Path]:
    """`folder/<stem>.<suffix>`, or `<stem>-2` and so on where that is an input or another output."""
    root = Path(os.path.realpath(folder))

    def key(name: str) -> str:
        # Some file systems tell neither case nor the forms of an accent apart.
        return unicodedata.normalize("NFC", str(root / name)).casefold()

    taken = {key(os.path.realpath(path)) for path in [*(job.path for job in jobs), *also_read]}
    plain = {key(f"{job.stem}.{suffix}") for job in jobs}
    numbers: dict[str, Iterator[int]] = {}
    outputs = []
    for job in jobs:
        name = f"{job.stem}.{suffix}"
        if key(name) in taken:
            numbered = (f"{job.stem}-{n}.{suffix}" for n in numbers.setdefault(key(name), count(2)))
            name = next(each for each in numbered if key(each) not in taken and key(each) not in plain)
        taken.add(key(name))
        outputs.append(folder / name)
    return outputs


class _Cancelled(Exception):
    pass


def read_all(
    read: Callable[[Path, Progress], Transcript], jobs: Sequence[Job], workers: int, show: Progress
) -> Generator[Future[Transcript]]:
    """Each job's outcome, in order. Progress is shown in files. Leaving early stops the files under way."""
    cancelled, lock = threading.Event(), threading.Lock()
    shares: dict[int, float] = {}
    finished = 0

    def work(number: int) -> Transcript:
        nonlocal finished

        def advance(done: float, total: float | None) -> None:
            if cancelled.is_set():
                raise _Cancelled
            with lock:
                shares[number] = min(done / total, 1) if total else 0
                show(finished + sum(shares.values()), len(jobs) if total or len(jobs) > 1 else None)

        try:
            return read(jobs[number].path, advance)
        finally:
            with lock:
                shares.pop(number, None)
                finished += 1

    try:
        with closing(in_order(work, range(len(jobs)), workers)) as outcomes:
            yield from outcomes
    finally:
        cancelled.set()
