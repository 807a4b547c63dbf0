"""Speakers' names, as a user lists them."""

import re

from lipread.errors import LipreadError


def parse_names(text: str) -> list[str]:
    """The names of `--speakers` by their numbers. One with no number follows the name before it."""
    names: dict[int, str] = {}
    number = -1
    for entry in text.split(",") if text else ():
        numbered = re.fullmatch(r"\s*(-?[0-9]+)\s*=(.*)", entry, re.DOTALL)
        if numbered and not re.fullmatch("[0-9]{1,4}", numbered[1]):
            raise LipreadError(f"--speakers takes numbers from 0 to 9999, not {numbered[1]}")
        number = int(numbered[1]) if numbered else number + 1
        if number in names:
            raise LipreadError(f"--speakers names speaker {number} twice")
        names[number] = numbered[2] if numbered else entry
    return [names.get(number, "") for number in range(max(names, default=-1) + 1)]
