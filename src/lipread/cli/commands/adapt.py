"""`lipread adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli.console import progress
from lipread.errors import LipreadError, needs_extra
from lipread.zoo.locating import LIPS_MODEL

app = typer.Typer()


@app.command()
def adapt(
    folder: Annotated[Path, typer.Argument(help="One person's videos, each with a .txt, .srt or .vtt.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the adapt recipe.")
    ] = None,
    model: Annotated[str, typer.Option("--model", "-m", help="The model to start from.")] = LIPS_MODEL,
    cropped: Annotated[bool, typer.Option("--cropped", help="The videos show only the mouth.")] = False,
) -> None:
    """Fine-tune a model on one person, and keep it if it then reads their lips better."""
    with needs_extra("train", "lipread adapt"):
        from lipread.training import adaptation

    with progress("adapting") as update:
        result = adaptation.adapt(folder, model, output, overrides or (), cropped=cropped, on_step=update)
    verdict = (
        f"word error rate on {result.held_out} held-out clips went from {result.wer_before:.0%} "
        f"to {result.wer_after:.0%}, learning from {result.learnt_from}"
    )
    if not result.kept:
        raise LipreadError(f"no clear gain, so nothing was written: {verdict}")
    print(f"{output}: {verdict}")
