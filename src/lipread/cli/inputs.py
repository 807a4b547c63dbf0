"""Many inputs: finding them, and naming their outputs."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lipread.errors import LipreadError
from lipread.walking import VIDEO_SUFFIXES, find_files


@dataclass(frozen=True)
class Job:
    path: Path
    # The output's place under the output folder, without a suffix.
    stem: str
    in_folder: bool = False


def find_jobs(inputs: Sequence[Path]) -> list[Job]:
    """A folder stands for its videos, at any depth. One that has none stays, to fail in its turn."""
    jobs = []
    for given in inputs:
        videos = list(find_files(given, VIDEO_SUFFIXES)) if os.path.isdir(given) else []  # noqa: PTH112
        jobs += [Job(path, str(path.relative_to(given).with_suffix("")), in_folder=True) for path in videos]
        if not videos:
            jobs.append(Job(given, given.stem))
    return jobs


def name_outputs(
    jobs: Sequence[Job], folder: Path, suffix: str, also_read: Sequence[Path] = ()
) -> list[Path]:
    """`folder/<stem>.<suffix>`, or `<stem>-2` and so on where that is an input or another output."""
    if folder.is_file():
        raise LipreadError(f"{folder}: a file, where -o needs a folder")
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
