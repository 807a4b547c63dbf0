"""`lipread rank`."""

from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.output import Output
from lipread.cli.searching import search_file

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
    search_file(lambda reader, chosen: reader.rank(file, wordings, **chosen), file, request, output, "txt")
