"""Where transcripts go: to standard output or to files, with any advice on standard error."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import progress, say, write_out
from lipread.cli.inputs import InputFile, file_ending, name_outputs
from lipread.errors import LipreadError
from lipread.files import write_text
from lipread.text.cueing import Layout
from lipread.text.formats import CAPTIONED_FORMATS, FORMATS, OutputFormat, as_json, render
from lipread.text.line_breaks import one_line
from lipread.text.names import parse_names
from lipread.text.segments import Segment
from lipread.text.transcript import Transcript

# Of the places where speech could not be read, the longest few are named.
_MAX_PLACES = 5


@dataclass(frozen=True)
class Output:
    """The options that say where a transcript goes, and in what form."""

    output_format: Annotated[
        OutputFormat | None, typer.Option("--output-format", "-f", show_default=False)
    ] = None
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "--output-dir",
            "-o",
            metavar="DIR|FILE",
            help="Write DIR/<stem>.<format>, a file such as out.srt, or a captioned out.mp4 or .mkv.",
        ),
    ] = None
    speakers: Annotated[
        str, typer.Option(metavar="NAME,NAME", help="Names for speaker 0, 1 and so on, or as 0=Ann,3=Bob.")
    ] = ""
    max_line_width: Annotated[
        int, typer.Option(metavar="N", help="Characters in a line of subtitles. Chinese ones count as two.")
    ] = Layout.max_line_width
    max_line_count: Annotated[int, typer.Option(metavar="N", help="Lines in a cue.")] = Layout.max_line_count
    burn: Annotated[bool, typer.Option("--burn", help="Draw the captions on the video that -o names.")] = (
        False
    )
    overwrite: options.Overwrite = False


class Writer:
    """Writes each input's transcript to its file in `paths`, or where that is None, to standard output."""

    def __init__(
        self, output: Output, inputs: Sequence[InputFile], default_format: str, also_read: Sequence[Path] = ()
    ) -> None:
        self._output, self._several, self._adviser = output, len(inputs) > 1 or inputs[0].in_folder, Adviser()
        self._format, self._names = output.output_format or default_format, parse_names(output.speakers)
        self._size = Layout(output.max_line_width, output.max_line_count)
        target = None if output.output == "-" else output.output  # standard output, as in other tools
        ending = file_ending(target or "")
        if output.burn and ending not in CAPTIONED_FORMATS:
            raise LipreadError("--burn needs a video to write, such as -o captioned.mp4")
        if ending in (*FORMATS, *CAPTIONED_FORMATS):
            if output.output_format not in (None, ending):
                raise LipreadError(f"{target}: the name says {ending}, but -f says {output.output_format}")
            self._format = ending
        elif ending:
            endings = ", .".join((*FORMATS, *CAPTIONED_FORMATS))
            raise LipreadError(
                f"{target}: -o takes a file that ends in .{endings}, or a folder that ends in /"
            )
        if ending in CAPTIONED_FORMATS and len(inputs) > 1:
            raise LipreadError(f"{target}: there are {len(inputs)} inputs, and a captioned video takes one")
        self.paths: Sequence[Path | None] = [None] * len(inputs)
        if target is not None:
            self.paths = name_outputs(inputs, target, self._format, also_read)
            if ending in CAPTIONED_FORMATS:
                from lipread.pipeline.captioned_video import check_captionable

                check_captionable(inputs[0].path, Path(target), burn=output.burn)

    def write(
        self, transcript: Transcript, source: Path, path: Path | None, *, nearest: bool = False
    ) -> None:
        """Write one transcript. Candidates are shown for an unsure segment, and with `nearest` for all."""
        layout = replace(self._size, frame_rate=transcript.layout.frame_rate)
        transcript = replace(transcript.with_speakers(*self._names), layout=layout)
        if path is None:
            write_out(self._shown(transcript, source))
        else:
            try:
                self._save(transcript, source, path)
            except OSError as error:
                raise LipreadError(f"{path}: {error.strerror}") from error
            if path != Path(self._output.output or "") and path.stem != source.stem:
                say(f"{source}: its name was taken, so it is written to {path}")
        notes = [_unread(transcript.unread), transcript.advice and self._adviser.shorten(transcript.advice)]
        if any(notes):
            say(f"{source}: {'; '.join(filter(None, notes))}")
        for segment in transcript.segments if self._format != "json" else ():
            if nearest or not segment.sure:
                say_nearest(segment)

    def _save(self, transcript: Transcript, source: Path, path: Path) -> None:
        burn, overwrite = self._output.burn, self._output.overwrite
        if self._format in FORMATS:
            write_text(path, render(transcript, self._format), overwrite=overwrite)
            return
        from lipread.pipeline.captioned_video import write_captioned_video

        try:
            with progress("captioning") as show:
                write_captioned_video(transcript, source, path, burn=burn, overwrite=overwrite, progress=show)
        except (LipreadError, OSError):
            write_out(transcript.to_srt())  # the reading may have taken hours
            raise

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
        """What to say of this advice now."""
        line = re.split(r"[,;.] ", advice)[0] if advice in self._given else advice
        self._given.add(advice)
        return line


def minutes(seconds: float) -> str:
    """A time as people read it, such as 1:05 or 1:02:05."""
    hours, rest = divmod(int(seconds), 3600)
    return f"{hours}:{rest // 60:02}:{rest % 60:02}" if hours else f"{rest // 60}:{rest % 60:02}"


def _unread(spans: Sequence[tuple[float, float]]) -> str | None:
    if not spans:
        return None
    longest = sorted(sorted(spans, key=lambda span: span[0] - span[1])[:_MAX_PLACES])
    places = ", ".join(f"{minutes(start)}-{minutes(math.ceil(end))}" for start, end in longest)
    more = f" and {len(spans) - len(longest)} more" if len(spans) > len(longest) else ""
    return f"{sum(end - start for start, end in spans):.1f} s of speech could not be read, at {places}{more}"


def say_nearest(segment: Segment) -> None:
    """Show the best few of a segment's candidates, if it has any."""
    if segment.candidates:
        say("  nearest: " + ", ".join(f"{each.phrase} ({each.score:.2f})" for each in segment.candidates[:3]))
