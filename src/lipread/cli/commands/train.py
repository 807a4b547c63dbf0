"""`lipread train`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import progress, say
from lipread.errors import LipreadError, needs_extra
from lipread.files import split_name
from lipread.training.recipe_files import check_recipe, read_recipe, recipe_names

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[
        str, typer.Argument(help=f"A TOML file, a run, or one of: {', '.join(recipe_names())}.")
    ],
    data: Annotated[
        list[str], typer.Option(metavar="[NAME=]FOLDER", help="Prepared data. Repeat it to mix in more.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder of the run.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe.")
    ] = None,
    init: Annotated[
        list[str] | None,
        typer.Option(metavar="[PART=]MODEL", help="A model or a run to start from. Repeat it to join parts."),
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Train a model from a recipe. The same command again resumes, and a higher schedule.epochs trains on."""
    overrides = [*(overrides or ()), *([f"machine.threads={threads}"] if threads else [])]
    table = read_recipe(recipe, overrides)
    with needs_extra("train", "lipread train"):
        from lightning.fabric.utilities.rank_zero import rank_zero_only

        from lipread.corpora.prepared import PreparedData
        from lipread.training import train as training
        from lipread.training.advice import advise
        from lipread.training.recipe import Recipe
        from lipread.training.run_folder import RunFolder

    names, folders = zip(*map(split_name, data), strict=True)
    corpora = [PreparedData(folder) for folder in folders]
    named = {name or each.path.name: each for name, each in zip(names, corpora, strict=True)}
    if any(names) and len(named) < len(corpora):
        raise LipreadError("--data: two corpora have the same name")
    prepared = named if any(names) else corpora
    try:
        with progress("training") as update:
            done = training.train(check_recipe(Recipe, table), prepared, output, init or (), update)
    except KeyboardInterrupt:
        say(f"stopped; {_what_is_saved(output)}")
        raise
    say(f"{done.steps} steps in {done.seconds / 60:.1f} minutes; next: lipread export {output} -o MODEL")
    command = [recipe, *(f"--data={each}" for each in data), *(f"--init={each}" for each in init or ())]
    for line in rank_zero_only(advise)(RunFolder(output), done.history, [*command, *overrides]) or ():
        say(line)


def _what_is_saved(run: Path) -> str:
    from lipread.training.run_folder import RunFolder

    folder = RunFolder(run)
    if not folder.checkpoint("last").exists():
        return "nothing was saved yet, so the same command starts again"
    saved = f"step {folder.load('last')[0].steps} is saved in {folder.checkpoint('last')}"
    best = f", and `lipread export {run} -o MODEL` takes the best weights so far"
    return f"{saved}. The same command resumes from there{best * folder.checkpoint('best').exists()}"
