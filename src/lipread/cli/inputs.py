"""Many inputs: finding them, and naming their outputs."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lipread.errors import LipreadError
from lipread.media.walking import VIDEO_SUFFIXES, find_files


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
    """`folder/<stem>.<suffix>`, or `<stem>-2` and so on where that is an input or another output.

    For one job, a `folder` whose name ends in the suffix is the output itself.
    """
    inputs = [*(job.path for job in jobs), *also_read]
    is_output = folder.suffix.lower() == f".{suffix}" and not folder.is_dir()
    _check_folder(folder.parent if is_output else folder)
    if is_output:
        if len(jobs) > 1:
            raise LipreadError(f"{folder}: there are {len(jobs)} inputs, so -o needs a folder")
        if folder.exists() and any(path.exists() and folder.samefile(path) for path in inputs):
            raise LipreadError(f"{folder}: that is an input; choose another name")
        return [folder]
    root = Path(os.path.realpath(folder))

    def key(name: str) -> str:
        # Some file systems tell neither case nor the forms of an accent apart.
        return unicodedata.normalize("NFC", str(root / name)).casefold()

    taken = {key(os.path.realpath(path)) for path in inputs}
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


def _check_folder(folder: Path) -> None:
    """Before any reading, which may take hours. The folder need not exist yet."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise LipreadError(f"{nearest}: a file, where -o needs a folder")
    if not os.access(nearest, os.W_OK):
        raise LipreadError(f"{nearest}: no permission to write in this folder")
