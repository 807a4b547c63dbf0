"""`lipread transcribe`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lipread.cli import options, reading
from lipread.cli.console import say
from lipread.cli.inputs import find_inputs
from lipread.cli.output import Output, Writer
from lipread.text.transcript import Transcript

if TYPE_CHECKING:
    from lipread.pipeline.reader import FileOptions, Reader

app = typer.Typer()


@app.command()
@options.with_groups
def transcribe(
    files: reading.Files,
    output: Output,
    request: reading.TranscriptionRequest,
    scheduler: options.Scheduler = None,
) -> None:
    """Read the speech in videos or sound, as timed text. The default format is txt."""
    from lipread.cli.parallel import read_all

    needs_face = request.modality in ("video", "both") or request.phrases or request.chosen_face is not None
    inputs = find_inputs(files, with_sound=not needs_face)
    also_read = [Path(path) for path in (request.grammar, request.lm, request.phrases) if path]
    writer = Writer(output, inputs, "txt", also_read)

    def deliver(transcript: Transcript, source: Path, path: Path | None) -> None:
        for warning in transcript.warnings if scheduler else ():  # other workers log to this terminal
            say(f"warning: {warning}")
        writer.write(transcript, source, path)

    if not read_all(
        request, _transcribe, inputs, writer.paths, deliver, overwrite=output.overwrite, scheduler=scheduler
    ):
        raise typer.Exit(1)


def _transcribe(reader: "Reader", path: Path, chosen: "FileOptions") -> Transcript:
    return reader.transcribe(path, **chosen)
