"""`lipread live`."""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lipread.cli import options, reading
from lipread.cli.console import interruptible, say, write_out
from lipread.cli.output import Adviser, say_nearest
from lipread.text.formats import render, segment_json
from lipread.text.line_breaks import one_line
from lipread.text.transcript import Transcript

if TYPE_CHECKING:
    from lipread.pipeline.transcriber import Caption

app = typer.Typer()


@app.command()
@options.with_groups
def live(
    source: Annotated[
        str,
        typer.Argument(
            metavar="[CAMERA|FILE]", help="A camera's number, or a file to play at its real speed."
        ),
    ] = "0",
    output_format: Annotated[
        Literal["txt", "json"],
        typer.Option("--output-format", "-f", help="json: a line for each caption, partial ones too."),
    ] = "txt",
    request: reading.TranscriptionRequest = reading.TranscriptionRequest(),
) -> None:
    """Caption a camera as it happens, until Ctrl-C."""
    from lipread.pipeline.live_source import LiveSource

    camera = re.fullmatch(r"(?:/dev/video)?(\d{1,3})", source)
    chosen = int(camera[1]) if camera else Path(source)
    feed = LiveSource(request.load(), chosen, request.modality, request.chosen_face, request.cropped)
    screen = _Screen(feed.selection.spec.advice, as_json=output_format == "json")
    try:
        with interruptible(feed.stop):
            for captions, hint in feed:
                screen.show(captions, hint)
    finally:
        screen.set_status("")


class _Screen:
    """Final text goes to standard output. A terminal also gets one line of the words so far, or a hint."""

    def __init__(self, advice: str, as_json: bool) -> None:
        self._advice, self._adviser, self._as_json = advice, Adviser(), as_json
        self._partial = self._status = ""

    def show(self, captions: "list[Caption]", hint: str | None) -> None:
        for caption in captions:
            self._partial = "" if caption.final else f"{caption.segment.text} ..."
            self.set_status("")
            self._write(caption)
        self.set_status(self._partial or hint or "")

    def set_status(self, text: str) -> None:
        if text != self._status and sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{one_line(text)[-width:]:<{width}}\r", end="", file=sys.stderr, flush=True)
        self._status = text

    def _write(self, caption: "Caption") -> None:
        segment, transcript = caption.segment, Transcript((caption.segment,))
        if self._as_json:
            fields = {"final": caption.final, **segment_json(segment)}
            write_out(json.dumps(fields, ensure_ascii=False) + "\n")
        elif caption.final:
            write_out(render(transcript, "txt"))
        if caption.final and segment.text and not segment.sure:
            say(self._adviser.shorten(self._advice))
        if caption.final and not self._as_json:
            say_nearest(segment)
