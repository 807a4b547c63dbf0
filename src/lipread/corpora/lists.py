"""A corpus's lists, and the ids of its files."""

import csv
import re
from itertools import dropwhile
from pathlib import Path

from lipread.files import read_text

MAX_LIST_BYTES = 512 << 20


def relative_id(path: Path, root: Path) -> str:
    """A file's id: its path under the root, without its suffix."""
    return path.relative_to(root).with_suffix("").as_posix()


def read_lines(path: Path) -> list[str]:
    """A list's lines, without blank ones or the space round them."""
    return [line for raw in read_text(path, MAX_LIST_BYTES).split("\n") if (line := raw.strip())]


def is_note(path: Path) -> bool:
    """Whether it is a file about the corpus, and no part of it."""
    return path.name.lower().startswith(("readme", "licen", "copying", "notice", "credits"))


def read_table(path: Path, columns: int) -> list[list[str]]:
    """Rows of at least so many cells, without what a spreadsheet adds: titles, a header and empty cells."""
    lines = read_lines(path)
    delimiter = max(",;\t", key="".join(lines[:20]).count)
    cells = (next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter)) for line in lines)
    rows = [row for each in cells if (row := _without_empty_end([cell.strip() for cell in each]))]

    def is_heading(row: list[str]) -> bool:
        return len(row) < columns or not re.search(r"\d", "".join(row))

    return list(dropwhile(is_heading, rows)) or rows


def _without_empty_end(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row.pop()
    return row
