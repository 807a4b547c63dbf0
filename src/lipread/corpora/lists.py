"""A corpus's lists, and the ids of its files."""

import csv
from itertools import dropwhile
from pathlib import Path

from lipread.files import read_text

MAX_LIST_BYTES = 512 << 20


def relative_id(path: Path, root: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def read_lines(path: Path) -> list[str]:
    """A list's lines, without blank ones or the space round them."""
    return [line for raw in read_text(path, MAX_LIST_BYTES).split("\n") if (line := raw.strip())]


def is_note(path: Path) -> bool:
    """Whether it is a file about the corpus, and no part of it."""
    return path.name.lower().startswith(("readme", "licen", "copying", "notice", "credits"))


def read_table(path: Path) -> list[list[str]]:
    """The rows of a list that has a count in each, without a header or the empty cells of a spreadsheet."""
    lines = read_lines(path)
    delimiter = max(",;\t", key="".join(lines[:20]).count)
    cells = (next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter)) for line in lines)
    rows = [row for each in cells if (row := [cell.strip() for cell in each if cell.strip()])]
    return list(dropwhile(lambda row: not any(map(str.isdecimal, row)), rows)) or rows
