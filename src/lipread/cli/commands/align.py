"""`lipread align`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.console import progress
from lipread.cli.output import Output, single_writer

app = typer.Typer()


@app.command()
@options.with_groups
def align(
    file: reading.File,
    script: Annotated[Path, typer.Argument(help="A text file of what is said, in order.")],
    output: Output,
    request: reading.Request,
) -> None:
    """Time a script, with a segment for each line. The default format is srt."""
    write = single_writer(output, file, "srt", also_read=[script])
    with progress("reading") as show:
        found = request.load().align(file, script, **request.file_options(show))
    write(found)
