"""`lipread rank`."""

from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.console import progress
from lipread.cli.output import Output, say_nearest, single_writer

app = typer.Typer()


@app.command()
@options.with_groups
def rank(
    file: reading.File,
    wordings: Annotated[list[str], typer.Argument(metavar="WORDING...", help="What may have been said.")],
    output: Output,
    request: reading.Request,
) -> None:
    """Say which of some wordings fits best. The default format is txt."""
    write = single_writer(output, file, "txt")
    with progress("reading") as show:
        found = request.load().rank(file, wordings, **request.file_options(show))
    write(found)
    if found.segments[0].sure and output.output_format != "json":
        say_nearest(found.segments[0])
