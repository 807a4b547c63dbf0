"""The options that the commands which read lips have in common."""

import io
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lipread.errors import LipreadError
from lipread.loading import load

if TYPE_CHECKING:
    from lipread.pipeline.reader import Reader
    from lipread.recognisers.options import ReadOptions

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


@dataclass(frozen=True)
class Request:
    """What the user asked for, in a form that can be sent to another process."""

    model: str
    device: str
    threads: int | None
    options: "ReadOptions"
    phrases: Path | None
    modality: Modality
    face: int | None
    cropped: bool

    def load(self) -> "Reader":
        from lipread.phrases.recogniser import load_phrases
        from lipread.pipeline.reader import Reader

        options = self.options
        if self.phrases is None:
            reader = load(self.model, device=self.device, threads=self.threads, **asdict(options))
        elif options.beam_size or options.lm or options.grammar:
            raise LipreadError("--phrases takes no grammar, language model or beam size")
        else:
            reader = Reader(
                load_phrases(self.phrases), min_confidence=options.min_confidence, threads=self.threads
            )
        reader.check(self.modality, self.face)
        return reader


class Adviser:
    """Gives each piece of advice in full once, and only its first clause after that."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def shorten(self, advice: str) -> str:
        line = re.split(r"[,;.] ", advice)[0] if advice in self._given else advice
        self._given.add(advice)
        return line


def parse_face(face: str) -> int | None:
    if face.lower() == "all":
        return None
    if not (face.isdecimal() and len(face) < 10):
        raise LipreadError(f"--face takes a number from 0, or all, not {face!r}")
    return int(face)


def write_out(text: str) -> None:
    """Standard output is UTF-8 whatever the locale, since phrases can be in any language."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    print(text, end="", flush=True)
