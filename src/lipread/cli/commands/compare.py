"""`lipread compare`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import say, write_out
from lipread.errors import LipreadError, needs_extra
from lipread.files import check_output

app = typer.Typer()


@app.command()
def compare(
    folders: Annotated[
        list[Path], typer.Argument(help="Two evaluations of the same clips, or two or more training runs.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A .png, .svg or .pdf of runs' curves (default: comparison.png), or of two noise sweeps.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Say whether two evaluations really differ, with paired 95% intervals, or overlay runs' curves."""
    from lipread.evaluation.results import RESULTS_FILE
    from lipread.runtime.runs import is_run

    if missing := [folder for folder in folders if not folder.exists()]:
        raise LipreadError(f"{missing[0]}: no such evaluation or run")
    # An evaluation may have been saved into its run's folder.
    evaluations = [not is_run(folder) or (folder / RESULTS_FILE).exists() for folder in folders]
    if output and output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise LipreadError(f"{output}: curves are drawn as .png, .svg or .pdf")
    runs = len(folders) > 1 and all(map(is_run, folders))
    if len(folders) == 2 and all(evaluations) and not (runs and output):
        _compare_evaluations(folders, output, overwrite)
    elif runs:
        _compare_runs(folders, output or Path("comparison.png"), overwrite)
    else:
        raise LipreadError("give two evaluations, or two or more training runs")


def _compare_evaluations(folders: list[Path], output: Path | None, overwrite: bool) -> None:
    from lipread.evaluation.report import describe_differences
    from lipread.evaluation.results import Evaluation

    evaluations = [Evaluation.read(folder) for folder in folders]
    if output and not any(trial.snr is not None for each in evaluations for trial in each.trials):
        raise LipreadError("-o draws error against noise, and neither evaluation was made with --snr")
    write_out(describe_differences(*evaluations) + "\n")
    if output:
        check_output(output, overwrite)
        with needs_extra("train", "drawing curves"):
            from lipread.evaluation.plots import draw_noise
        draw_noise(evaluations, output)
        say(f"curves in {output}")


def _compare_runs(runs: list[Path], output: Path, overwrite: bool) -> None:
    from lipread.text.line_breaks import one_line
    from lipread.training.curves import best_row, describe_scores, overlay_curves, read_history

    histories = {one_line(str(run)): read_history(run) for run in runs}
    for name, history in histories.items():
        print(f"{name}: best at {one_line(describe_scores(best_row(history)))}")
    check_output(output, overwrite)
    with needs_extra("train", "drawing curves"):
        overlay_curves(histories, output, overwrite=overwrite)
    say(f"curves in {output}")
