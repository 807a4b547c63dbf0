"""Finding a corpus's files, and reading its lists."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

from lipread.files import read_text

MAX_LIST_BYTES = 512 << 20
VIDEO_SUFFIXES = frozenset(
    [
        ".3gp",
        ".avi",
        ".flv",
        ".m2ts",
        ".m4v",
        ".mkv",
        ".mov",
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".mxf",
        ".ogv",
        ".ts",
        ".webm",
        ".wmv",
    ]
)


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder and its files' names, in order, without hidden files or the litter of macOS archives.

    Links are followed, since corpora are often linked into place, but no folder is visited twice.
    """
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        yield Path(folder), sorted(name for name in names if not name.startswith("."))


def find_files(root: Path, suffixes: Container[str]) -> Iterator[Path]:
    for folder, names in walk(root):
        yield from (path for name in names if (path := folder / name).suffix.lower() in suffixes)


def relative_id(path: Path, root: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def read_lines(path: Path) -> list[str]:
    """A list's lines, without blank ones or the space round them."""
    return [line for raw in read_text(path, MAX_LIST_BYTES).split("\n") if (line := raw.strip())]
