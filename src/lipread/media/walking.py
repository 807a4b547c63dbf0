"""Finding files under a folder."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_VIDEO = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv"
_SOUND = "aac ac3 aif aifc aiff amr au caf eac3 flac m4a m4b mka mp2 mp3 mpga oga ogg opus w64 wav weba wma"
VIDEO_SUFFIXES = frozenset(f".{ending}" for ending in _VIDEO.split())
SOUND_SUFFIXES = frozenset(f".{ending}" for ending in _SOUND.split())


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
    """The files at any depth that have one of these suffixes, in any case."""
    for folder, names in walk(root):
        yield from (path for name in names if (path := folder / name).suffix.lower() in suffixes)


def find_copies(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each file with the same bytes as an earlier one, that one. Only files of equal size are read."""
    by_size = defaultdict(list)
    for path in paths:
        with suppress(OSError):  # whoever reads it will name the cause
            by_size[path.stat().st_size].append(path)
    firsts: dict[bytes, Path] = {}
    copies = {}
    for path in (path for size, alike in by_size.items() if size and len(alike) > 1 for path in alike):
        with suppress(OSError), path.open("rb") as file:
            if (first := firsts.setdefault(hashlib.file_digest(file, "sha256").digest(), path)) != path:
                copies[path] = first
    return copies
