"""`lipread find`."""

from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.output import Output
from lipread.cli.searching import search_file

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
    search_file(lambda reader, chosen: reader.find(file, phrase, **chosen), file, request, output, "tsv")
