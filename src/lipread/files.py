"""Reading users' text files, and writing files whole or not at all."""

import shutil
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lipread.errors import LipreadError

MAX_TEXT_BYTES = 16 << 20


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """UTF-8 text, with any byte-order mark dropped, plain line ends and composed accents."""
    try:
        if path.stat().st_size > max_bytes:
            raise LipreadError(f"{path}: larger than the limit of {max_bytes >> 20} MB for this kind of file")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LipreadError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise LipreadError(f"{path}: not UTF-8 text; save it again as UTF-8") from error
    if "\0" in text:
        raise LipreadError(f"{path}: not UTF-8 text; save it again as UTF-8")
    return unicodedata.normalize("NFC", text)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `path` if the block succeeds. `path` must hold nothing yet."""
    require_vacant(path)
    scratch = _scratch_beside(path)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if path.is_dir():
            path.rmdir()
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def require_vacant(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise LipreadError(f"{path}: already exists; remove it or choose another name")


def _scratch_beside(path: Path) -> Path:
    return path.absolute().with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
