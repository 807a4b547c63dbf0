"""The options that the commands which read lips have in common."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from lipread.errors import LipreadError

Model = Annotated[str, typer.Option("--model", "-m", metavar="NAME|DIR", help="See `lipread models`.")]
Modality = Annotated[
    Literal["auto", "video", "audio", "both"],
    typer.Option(help="What to read. auto: every stream that the input and the model both have."),
]
Face = Annotated[
    str, typer.Option(metavar="N|all", help="Faces count from 0, as they appear and left to right.")
]
Cropped = Annotated[bool, typer.Option("--cropped", help="The picture is only a mouth: look for no face.")]
Phrases = Annotated[Path | None, typer.Option(metavar="BOOK", help="Answer with the phrases of this book.")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use. Default: all, up to 8.")]


def parse_face(face: str) -> int | None:
    if face.lower() == "all":
        return None
    if not (face.isdecimal() and len(face) < 10):
        raise LipreadError(f"--face takes a number from 0, or all, not {face!r}")
    return int(face)


def check_phrase_options(phrases: Path | None, *search_options: object) -> None:
    if phrases is not None and any(search_options):
        raise LipreadError("--phrases takes no grammar, language model or beam size")


def write_out(text: str) -> None:
    """Standard output is UTF-8 whatever the locale, since phrases can be in any language."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    print(text, end="", flush=True)
