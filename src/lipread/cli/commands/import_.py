"""`lipread import`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli.console import say
from lipread.errors import needs_extra
from lipread.models.importers import CAVEAT

app = typer.Typer()


@app.command("import")
def import_(
    checkpoint: Annotated[Path, typer.Argument(help="Auto-AVSR, deep_avsr, TCN's DC-TCN or VIPL's LipNet.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to make.")],
    tokens: Annotated[
        Path | None, typer.Option(help="One token a line, in index order. A second column is ignored.")
    ] = None,
    front_end: Annotated[
        Path | None, typer.Option(help="deep_avsr's visual front end, which its video models need.")
    ] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Faster and smaller, at a cost in accuracy that is not checked.")
    ] = False,
) -> None:
    """Convert another project's checkpoint into a model folder."""
    with needs_extra("train", "lipread import"):
        from lipread.models.importers.convert import import_checkpoint

    family = import_checkpoint(checkpoint, output, tokens=tokens, front_end=front_end, int8=int8)
    say(f"imported {family} into {output}")
    say(CAVEAT)
