"""The clips of ordinary English, and their scoring. A transcript has only the person in view's words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from lipread.files import read_text
from lipread.media.decode import Media
from lipread.text.normalise import normalise
from lipread.text.scoring import Errors, word_errors

# The clips in which much is said off screen.
OFF_SCREEN = {"tune": {5, 6, 8, 13, 15, 20}, "test": {1, 2, 7, 14, 15, 19}}

_NOTE = re.compile(r"\[[^]]*\]|\([^)]*\)|<[^>]*>")
_FILLER = re.compile(r"u+h+m*|u+m+|a+h+m*|e+h+m*|er|erm+|h+m+|m+h+m+|mm+")


@dataclass(frozen=True)
class Clip:
    path: Path
    reference: str
    off_screen: bool


def clips(shared: Path, split: str, corpus: str = "english") -> list[Clip]:
    """`split` is tune, test or studio."""
    off_screen = OFF_SCREEN.get(split, ()) if corpus == "english" else ()
    return [
        Clip(path, read_text(path.with_suffix(".txt")), int(path.stem) in off_screen)
        for path in sorted((shared / "data" / corpus / split).glob("*.mp4"))
    ]


def looped(chosen: Sequence[Clip], path: Path, seconds: float) -> Clip:
    """For a file of these clips, over and over. The clip that is cut short keeps that share of its words."""
    words: list[str] = []
    for clip in cycle(chosen):
        own, duration = spoken(clip.reference).split(), Media(clip.path).duration
        assert duration
        words += own[: round(len(own) * seconds / duration)]
        if (seconds := seconds - duration) <= 0:
            break
    return Clip(path, " ".join(words), off_screen=True)


def spoken(text: str) -> str:
    """Normalised, without fillers or bracketed notes."""
    return " ".join(word for word in normalise(_NOTE.sub(" ", text)).split() if not _FILLER.fullmatch(word))


def errors(chosen: Sequence[Clip], hypotheses: Sequence[str]) -> Errors:
    """Its `rate` is the WER."""
    return word_errors([spoken(clip.reference) for clip in chosen], list(map(spoken, hypotheses)))
