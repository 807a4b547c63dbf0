"""Choosing among the system's fonts. The libass in PyAV's wheels can find none by itself on Linux."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import regex
from fontTools import unicodedata
from fontTools.ttLib import TTCollection, TTFont

from lipread.errors import LipreadError

# Files are tried in the order of these patterns, and then all the others.
_PREFERRED = (
    r"(arial|liberationsans|notosans\w*)(-regular)?|helvetica",
    r"dejavusans|segoeui|tahoma|pingfang|msyh",
    r"(?!.*(bold|italic|oblique|light|thin|black|mono|serif)).*",
    r".*",
)
# One collection draws the same Chinese character in the form of each country.
_HAN_FORMS = {"zh": " SC", "yue": " HK", "ja": " JP", "ko": " KR"}
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\n]")


@dataclass(frozen=True)
class Font:
    """One face of a font file."""

    path: Path
    family: str
    height_em: float  # of its line, which is what a SubStation size measures
    characters: frozenset[str]


def choose_fonts(text: Iterable[str], language: str | None = None) -> dict[str, Font]:
    """A font for each visible character. A script keeps to one font if it can, so that its letters join."""
    scripts: dict[str, set[str]] = defaultdict(set)
    for char in set(text):
        if not _INVISIBLE.match(char):
            scripts[unicodedata.script(char)].add(char)
    chosen: dict[str, Font] = {}
    for font in _fonts(language) if scripts else ():
        for script, chars in list(scripts.items()):
            chosen = dict.fromkeys(chars & font.characters, font) | chosen
            if chars <= font.characters:
                if script != "Zyyy":  # digits, marks and symbols, which have no letters to match
                    chosen |= dict.fromkeys(chars, font)
                del scripts[script]
        if not scripts:
            break
    lacking = sorted(min(left) for chars in scripts.values() if (left := chars - chosen.keys()))
    if lacking:
        names = ", ".join(map(_describe, lacking))
        raise LipreadError(f"no font on this system can draw {names}; install one, such as Noto Sans")
    return chosen


def _describe(char: str) -> str:
    script = unicodedata.script_name(unicodedata.script(char))
    name = {"Han": "Chinese (Han)", "Common": "the sign", "Inherited": "the mark"}.get(script, script)
    return f"{name} {char!r} (U+{ord(char):04X})"


def _folders() -> list[Path]:
    home, setting = Path.home(), os.environ.get
    if sys.platform == "win32":
        own = Path(setting("LOCALAPPDATA", home), "Microsoft/Windows/Fonts")
        return [own, Path(setting("WINDIR", "C:/Windows"), "Fonts")]
    shared = (setting("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    folders = [Path(each, "fonts") for each in (setting("XDG_DATA_HOME") or home / ".local/share", *shared)]
    return [home / ".fonts", *folders, *(Path(root, "Library/Fonts") for root in (home, "/", "/System"))]


def _fonts(language: str | None) -> Iterator[Font]:
    def rank(path: Path) -> tuple[int, Path]:
        return next(
            at for at, each in enumerate(_PREFERRED) if regex.fullmatch(each, path.stem.lower(), regex.S)
        ), path

    form = _HAN_FORMS.get(language or "", " SC")
    for path in sorted(
        (path for folder in _folders() for path in folder.rglob("*.[oOtT][tT][fFcC]")), key=rank
    ):
        # fontTools raises errors of every kind for a damaged font, which is no reason to do without the rest.
        with suppress(Exception), path.open("rb") as file:
            is_collection = path.suffix.lower().endswith("c")
            faces = TTCollection(file, lazy=True).fonts if is_collection else [TTFont(file, lazy=True)]
            face = min(faces, key=lambda each: form not in each["name"].getDebugName(1))
            family, metrics = face["name"].getDebugName(1), face["OS/2"]
            # libass draws only plain outlines. macOS's LastResort has a box for every character.
            if not {"CBDT", "sbix", "COLR", "SVG "} & set(face.keys()) and "LastResort" not in family:
                height_em = (metrics.usWinAscent + metrics.usWinDescent) / face["head"].unitsPerEm
                yield Font(path, family, height_em, frozenset(map(chr, face.getBestCmap())))
