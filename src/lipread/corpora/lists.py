"""A corpus's lists, and the ids of its files."""

from pathlib import Path

from lipread.files import read_text

MAX_LIST_BYTES = 512 << 20


def relative_id(path: Path, root: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def read_lines(path: Path) -> list[str]:
    """A list's lines, without blank ones or the space round them."""
    return [line for raw in read_text(path, MAX_LIST_BYTES).split("\n") if (line := raw.strip())]
