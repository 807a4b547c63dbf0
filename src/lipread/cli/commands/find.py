"""`lipread find`."""

from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.console import progress
from lipread.cli.output import Output, single_writer

app = typer.Typer()


@app.command()
@options.with_groups
def find(
    file: reading.File,
    phrase: Annotated[str, typer.Argument(help="The words to look for.")],
    output: Output,
    request: reading.Request,
) -> None:
    """List the places where a phrase may be said, best first. The default format is tsv."""
    write = single_writer(output, file, "tsv")
    with progress("reading") as show:
        found = request.load().find(file, phrase, **request.file_options(show))
    write(found)
