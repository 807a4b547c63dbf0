"""The file that `--tokens` names: one token a line, with any second column ignored."""

import re
from collections import Counter
from pathlib import Path

from lipread.errors import ModelError
from lipread.files import read_text


def read_token_list(path: Path, classes: bool) -> list[str]:
    """Read a file with one token on each line."""
    lines = [line.strip(" \t") for line in read_text(path).split("\n") if line.strip(" \t")]
    # A class may be several words, so there a second column follows a tab, or is a number on every line.
    numbered = all(re.search(r"\s\d+$", line) for line in lines)
    if not classes:
        # A token may itself be a no-break or an ideographic space.
        tokens = [line[0] if line[0].isspace() else line.split()[0] for line in lines]
    else:
        tokens = [(line.rsplit(None, 1)[0] if numbered else line).split("\t")[0].strip() for line in lines]
    if repeated := [token for token, count in Counter(tokens).items() if count > 1]:
        raise ModelError(f"{path}: {repeated[0]!r} is listed twice")
    return tokens
