"""`lipread export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lipread.cli.console import say
from lipread.errors import needs_extra

app = typer.Typer()


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="The folder of a training run.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    checkpoint: Annotated[Literal["best", "last"], typer.Option(help="Which weights to take.")] = "best",
    data: Annotated[Path | None, typer.Option(help="The run's prepared data, if it has moved.")] = None,
    domain: Annotated[
        str | None, typer.Option(help="What the model can read. Default: the recipe's.")
    ] = None,
    licence: Annotated[str | None, typer.Option(help="The weights' licence. Default: the recipe's.")] = None,
    grammar: Annotated[
        Path | None, typer.Option(help="A grammar for the model to read under. Default: the data's, if any.")
    ] = None,
    precision: Annotated[
        Literal["auto", "float32", "float16", "int8"],
        typer.Option(
            help="auto: int8 for a large model, if it reads the validation clips the same. "
            "float16: half the size, at the speed of float32."
        ),
    ] = "auto",
    calibrate: Annotated[bool, typer.Option(help="Fit the confidence on the validation clips.")] = True,
) -> None:
    """Turn a training run into a model folder, which runs without PyTorch."""
    with needs_extra("train", "lipread export"):
        from lipread.corpora.prepared import PreparedData
        from lipread.training.exporting import export_run

    prepared = PreparedData(data) if data else None
    export_run(
        run,
        output,
        checkpoint,
        prepared,
        precision=precision,
        calibrated=calibrate,
        grammar=grammar,
        domain=domain,
        licence=licence,
    )
    say(f"wrote {output}")
