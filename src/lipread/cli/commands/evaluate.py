"""`lipread evaluate`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from lipread.cli import options
from lipread.cli.console import progress, say, write_out
from lipread.errors import LipreadError, needs_extra
from lipread.files import check_output

if TYPE_CHECKING:
    from lipread.evaluation.results import Evaluation

app = typer.Typer()

_ANALYSIS_FILES = ("noise.png", "confusion.png", "errors.png", "confusions.tsv")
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
    model: Annotated[str, typer.Argument(help="A model's name or folder, or a run. Whisper's sizes too.")],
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
    language: Annotated[str | None, typer.Option(help="For Whisper. Default: found in each clip.")] = None,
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
    from lipread.recognisers.model import ModelRecogniser
    from lipread.runtime.folder import write_info
    from lipread.text.languages import language_tag
    from lipread.zoo.loading import load_recogniser
    from lipread.zoo.locating import find_model

    if record and decoding != options.Decoding():
        raise LipreadError("--record is for the model's own search, so it takes no search options")
    prepared = PreparedData(data)
    reader = load_recogniser(
        model, device=device, threads=threads, min_confidence=min_confidence, **decoding.keywords()
    )
    if record and not isinstance(reader, ModelRecogniser):
        raise LipreadError(f"--record: {reader.spec.name} has no model.json of ours to write the scores into")
    output = output or Path("evaluations", re.sub(r"[^\w-]+", "_", f"{reader.spec.name}-{split}"))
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
            language=language and language_tag(language),
            min_confidence=min_confidence,
            progress=update,
        )
    if as_json:
        print(
            json.dumps(evaluation.model_dump(exclude={"classes": True, "trials": {"__all__": {"results"}}}))
        )
    else:
        write_out(report.describe(evaluation) + "\n")
    _check_outputs(output, overwrite)  # another run may have finished meanwhile
    _save(evaluation, output)
    say(f"saved in {output}")
    if record and isinstance(reader, ModelRecogniser):
        scores = reader.info.scores | report.named_scores(evaluation)
        write_info(find_model(model), reader.info.model_copy(update={"scores": scores}))


def _check_outputs(folder: Path, overwrite: bool) -> None:
    from lipread.evaluation.results import HYPOTHESES_FILE, RESULTS_FILE

    if folder.is_file():
        raise LipreadError(f"{folder}: a file, where -o needs a folder")
    for name in (RESULTS_FILE, HYPOTHESES_FILE, *_ANALYSIS_FILES):
        check_output(folder / name, overwrite)


def _save(evaluation: "Evaluation", folder: Path) -> None:
    from lipread.evaluation.error_analysis import write_confusions
    from lipread.evaluation.results import RESULTS_FILE

    noise, confusion, errors, table = files = [folder / name for name in _ANALYSIS_FILES]
    for file in files if (folder / RESULTS_FILE).exists() else ():
        file.unlink(missing_ok=True)  # an earlier run's would pass for this one's
    evaluation.save(folder)
    if not evaluation.classes:
        write_confusions(evaluation, table)
    try:
        with needs_extra("train", "drawing plots"):
            from lipread.evaluation.plots import draw_confusion, draw_errors, draw_noise
    except LipreadError as error:
        say(str(error))
        return
    if any(trial.snr is not None for trial in evaluation.trials):
        draw_noise([evaluation], noise)
    if evaluation.classes:
        draw_confusion(evaluation, confusion)
    else:
        draw_errors(evaluation, errors)
