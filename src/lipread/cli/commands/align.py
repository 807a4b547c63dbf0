"""`lipread align`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.output import Output
from lipread.cli.searching import search_file

app = typer.Typer()


@app.command()
@options.with_groups
def align(
    file: reading.File,
    script: Annotated[Path, typer.Argument(help="What is said, in order: plain text or subtitles.")],
    output: Output,
    request: reading.Request,
) -> None:
    """Time a script, with a segment for each line. The default format is srt."""
    search_file(
        lambda reader, chosen: reader.align(file, script, **chosen), file, request, output, "srt", [script]
    )
