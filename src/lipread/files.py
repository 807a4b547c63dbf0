"""Reading users' text files, and writing files whole or not at all."""

import os
import re
import shutil
import stat
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeGuard

from lipread.errors import LipreadError

StrPath = str | os.PathLike[str]

MAX_TEXT_BYTES = 16 << 20
_FILE_NAME = re.compile(r"[^\n|]*\.[A-Za-z]\w{1,7}|[^\s|]*[/\\][^\s|]*")
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# Nearly any bytes pass for Windows-1252, so chardet may name these instead. On a few words it is
# too often wrong for them to be read, so a text that would differ in one of them is refused.
_RIVALS = "cp866 koi8-r cp1250 cp1253 cp1254 cp1255 cp1256 gb18030 big5 cp932 cp949"
_KNOWN = (*ENCODINGS, *_RIVALS.split())
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def read_bytes(path: StrPath, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """A file's bytes, unless it is larger than its kind should be."""
    try:
        if Path(path).stat().st_size > max_bytes:
            raise LipreadError(f"{path}: larger than the limit of {max_bytes >> 20} MB for this kind of file")
        return Path(path).read_bytes()
    except OSError as error:
        raise LipreadError(f"{path}: {error.strerror}") from error


def read_text(path: StrPath, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A file's text, with any byte-order mark dropped, plain line ends and composed accents.

    A terminal's colours, which a tool's saved output may hold, are dropped too.
    """
    import chardet

    data = read_bytes(path, max_bytes)
    try:
        verdict = chardet.detect(data, max_bytes=max_bytes, include_encodings=_KNOWN, compat_names=False)
        found = verdict["encoding"] or "utf-8"  # None is for binary, which some valid text looks like
        text = data.decode(found)
        if "\0" in text or (found not in ENCODINGS and text != data.decode("cp1252")):
            raise UnicodeError
    except UnicodeError as error:
        raise LipreadError(f"{path}: not text in an encoding that is read; save it again as UTF-8") from error
    text = _COLOUR_CODE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return unicodedata.normalize("NFC", text)


def is_text(given: StrPath) -> TypeGuard[str]:
    """Whether a program gave a text itself, and not its file. A mistyped name is never taken for text."""
    return isinstance(given, str) and not os.path.isfile(given) and not _FILE_NAME.fullmatch(given)  # noqa: PTH113


def split_name(given: StrPath) -> tuple[str, str]:
    """`NAME=PATH` gives its two parts. A plain path, even one that holds an equals sign, has no name."""
    named = re.fullmatch(r"([\w.-]+)=(.+)", text := os.fspath(given))
    return (named[1], named[2]) if named and not os.path.lexists(text) else ("", text)


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse an output that would replace something. Commands call this before their work starts."""
    if path.exists() and not path.is_file():
        raise LipreadError(f"{path}: already exists, and is not a file; choose another name")
    if not overwrite and os.path.lexists(path):
        raise LipreadError(f"{path}: already exists; add --overwrite to replace it")


@contextmanager
def whole_file(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds.

    A file that is replaced keeps its permissions. Without `overwrite`, none is, even one that appears
    while the block runs.
    """
    check_output(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        if path.exists():
            scratch.touch(mode=0o600)  # the new content may be as private as the old
        yield scratch
        check_output(path, overwrite)
        _inherit_access(scratch, path)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, overwrite: bool = True) -> None:
    """Write UTF-8 text, whole or not at all."""
    with whole_file(path, overwrite=overwrite) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `path` if the block succeeds. `path` must hold nothing yet."""
    require_vacant(path)
    place = path.resolve()
    scratch = _scratch_beside(place)
    scratch.mkdir(parents=True)
    try:
        _inherit_access(scratch, place)
        yield scratch
        require_vacant(path)
        if place.is_dir():
            place.rmdir()
        scratch.rename(place)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def require_vacant(path: Path) -> None:
    """Refuse a path that holds anything."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise LipreadError(f"{path}: already exists; remove it or choose another name")


def _inherit_access(new: Path, old: Path) -> None:
    if not old.exists():
        return
    status = old.stat()
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):  # a user may keep the group, and only root the owner too
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
    with suppress(PermissionError):  # some file systems have no modes
        new.chmod(stat.S_IMODE(status.st_mode))


def _scratch_beside(path: Path) -> Path:
    return path.absolute().with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
