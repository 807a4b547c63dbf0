"""`lipread evaluate`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from lipread.cli import options
from lipread.cli.console import progress, say
from lipread.errors import LipreadError, needs_extra
from lipread.files import check_output

if TYPE_CHECKING:
    from lipread.evaluation.results import Evaluation

app = typer.Typer()

_PLOT_FILES = ("noise.png", "confusion.png")
_NUMBERS = re.compile(r"[-+]?\d[-+\d.,]*|clean")


class _ManyRatios(TyperCommand):
    """Lets one `--snr` take several numbers, negative ones too. Clean sound is always measured."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        listing = False
        for argument in args:
            if listing and _NUMBERS.fullmatch(argument):
                if spread[-1:] == ["--snr"]:
                    spread.pop()
                spread += [f"--snr={ratio}" for ratio in argument.split(",") if ratio not in ("", "clean")]
            else:
                listing = argument == "--snr"
                spread.append(argument)
        return super().parse_args(ctx, spread)


@app.command(cls=_ManyRatios)
@options.with_groups
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's name or folder.")],
    data: options.Data,
    split: Annotated[str, typer.Option(help="The split to read.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output-dir", "-o", help="For hypotheses and plots. Default: evaluations/MODEL-SPLIT."
        ),
    ] = None,
    modality: Annotated[
        Literal["auto", "video", "audio", "both"], typer.Option(help="What to read.")
    ] = "auto",
    snr: Annotated[
        list[float] | None, typer.Option(metavar="DB...", help="Add babble at these ratios.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(help="Also silent, dropouts, other-sound, hidden-face, or all.")
    ] = None,
    noise_split: Annotated[
        str | None, typer.Option(help="Where other voices come from. Default: unseen, or else SPLIT.")
    ] = None,
    record: Annotated[bool, typer.Option("--record", help="Write the scores into the model folder.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    decoding: options.Decoding = options.Decoding(),
    min_confidence: options.MinConfidence = None,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model on a split of prepared data, and save every hypothesis."""
    from lipread.corpora.prepared import PreparedData
    from lipread.evaluation import report
    from lipread.evaluation.evaluate import evaluate as run
    from lipread.runtime.folder import write_info
    from lipread.zoo.loading import load_model
    from lipread.zoo.locating import find_model

    if record and decoding != options.Decoding():
        raise LipreadError("--record is for the model's own search, so it takes no search options")
    prepared = PreparedData(data)
    reader = load_model(
        model, device=device, threads=threads, min_confidence=min_confidence, **decoding.keywords()
    )
    output = output or Path("evaluations", re.sub(r"[^\w-]+", "_", f"{reader.info.name}-{split}"))
    _check_outputs(output, overwrite)
    with progress("reading") as update:
        evaluation = run(
            reader,
            prepared,
            split,
            modality=modality,
            snrs=snr or (),
            faults=condition or (),
            noise_split=noise_split,
            progress=update,
        )
    if as_json:
        print(
            json.dumps(evaluation.model_dump(exclude={"classes": True, "trials": {"__all__": {"results"}}}))
        )
    else:
        print(report.describe(evaluation))
    _check_outputs(output, overwrite)  # another run may have finished meanwhile
    _save(evaluation, output)
    say(f"saved in {output}")
    if record:
        scores = reader.info.scores | report.named_scores(evaluation)
        write_info(find_model(model), reader.info.model_copy(update={"scores": scores}))


def _check_outputs(folder: Path, overwrite: bool) -> None:
    from lipread.evaluation.results import HYPOTHESES_FILE, RESULTS_FILE

    if folder.is_file():
        raise LipreadError(f"{folder}: a file, where -o needs a folder")
    for name in (RESULTS_FILE, HYPOTHESES_FILE, *_PLOT_FILES):
        check_output(folder / name, overwrite)


def _save(evaluation: "Evaluation", folder: Path) -> None:
    from lipread.evaluation.results import RESULTS_FILE

    noise, confusion = (folder / name for name in _PLOT_FILES)
    if (folder / RESULTS_FILE).exists():  # an earlier run's plots would pass for this one's
        noise.unlink(missing_ok=True)
        confusion.unlink(missing_ok=True)
    evaluation.save(folder)
    noisy = any(trial.snr is not None for trial in evaluation.trials)
    if not noisy and not evaluation.classes:
        return
    try:
        with needs_extra("train", "drawing plots"):
            from lipread.evaluation.plots import draw_confusion, draw_noise
    except LipreadError as error:
        say(str(error))
        return
    if noisy:
        draw_noise(evaluation, noise)
    if evaluation.classes:
        draw_confusion(evaluation, confusion)
