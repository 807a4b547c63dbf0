"""`lipread compare`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(help="A folder that lipread evaluate saved.")],
    second: Annotated[Path, typer.Argument(help="Another, of the same clips.")],
) -> None:
    """Say whether two evaluations really differ, with paired 95% intervals."""
    from lipread.evaluation.report import describe_differences
    from lipread.evaluation.results import Evaluation

    print(describe_differences(Evaluation.read(first), Evaluation.read(second)))
