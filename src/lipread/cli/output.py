"""Where transcripts go: to standard output or to files, with any advice on standard error."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import say, write_out
from lipread.cli.inputs import Job, name_outputs
from lipread.errors import LipreadError
from lipread.files import write_text
from lipread.text.captions import one_line
from lipread.text.formats import FORMATS, OutputFormat, as_json, render
from lipread.text.segments import Segment
from lipread.text.transcript import Transcript


@dataclass(frozen=True)
class Output:
    output_format: Annotated[
        OutputFormat | None, typer.Option("--output-format", "-f", show_default=False)
    ] = None
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "--output-dir",
            "-o",
            metavar="DIR|FILE",
            help="Write DIR/<stem>.<format>, or a file such as out.srt.",
        ),
    ] = None
    speakers: Annotated[
        str, typer.Option(metavar="NAME,NAME", help="Names for face 0, face 1 and so on.")
    ] = ""
    overwrite: options.Overwrite = False


class Writer:
    """`paths` holds each job's output file, or None for standard output. Nothing is written until `write`."""

    def __init__(
        self, output: Output, jobs: Sequence[Job], default_format: str, also_read: Sequence[Path] = ()
    ) -> None:
        self._output, self._several, self._adviser = output, len(jobs) > 1 or jobs[0].in_folder, Adviser()
        self._format = output.output_format or default_format
        target = None if output.output == Path("-") else output.output  # standard output, as in other tools
        self.paths: Sequence[Path | None] = [None] * len(jobs)
        if target is None:
            return
        ending = target.suffix.lower().removeprefix(".")
        if ending in FORMATS and not target.is_dir():
            if output.output_format not in (None, ending):
                raise LipreadError(f"{target}: the name says {ending}, but -f says {output.output_format}")
            self._format = ending
        self.paths = name_outputs(jobs, target, self._format, also_read)

    def write(
        self, transcript: Transcript, source: Path, path: Path | None, *, nearest: bool = False
    ) -> None:
        """An unsure segment's candidates are shown, and with `nearest` a sure one's too."""
        if self._output.speakers:
            transcript = transcript.with_speakers(*self._output.speakers.split(","))
        if path is None:
            write_out(self._shown(transcript, source))
        else:
            try:
                write_text(path, render(transcript, self._format), overwrite=self._output.overwrite)
            except OSError as error:
                raise LipreadError(f"{path}: {error.strerror}") from error
            if path != self._output.output and path.stem != source.stem:
                say(f"{source}: its name was taken, so it is written to {path}")
        if transcript.advice:
            say(f"{source}: {self._adviser.shorten(transcript.advice)}")
        for segment in transcript.segments if self._format != "json" else ():
            if nearest or not segment.sure:
                say_nearest(segment)

    def _shown(self, transcript: Transcript, source: Path) -> str:
        if not self._several:
            return render(transcript, self._format)
        if self._format == "json":
            return json.dumps({"file": str(source), **as_json(transcript)}, ensure_ascii=False) + "\n"
        return f"==> {one_line(str(source))} <==\n{render(transcript, self._format)}"


class Adviser:
    """Gives each piece of advice in full once, and only its first clause after that."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def shorten(self, advice: str) -> str:
        line = re.split(r"[,;.] ", advice)[0] if advice in self._given else advice
        self._given.add(advice)
        return line


def say_nearest(segment: Segment) -> None:
    if segment.candidates:
        say("  nearest: " + ", ".join(f"{each.phrase} ({each.score:.2f})" for each in segment.candidates[:3]))
