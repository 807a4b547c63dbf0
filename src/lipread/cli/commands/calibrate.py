"""`lipread calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import progress
from lipread.errors import LipreadError
from lipread.files import check_output

app = typer.Typer()


@app.command()
def calibrate(
    model: Annotated[Path, typer.Argument(help="The model folder, which gains a calibration.json.")],
    data: Annotated[list[Path], typer.Option(help="Prepared data. May be repeated.")],
    split: Annotated[list[str], typer.Option(help="Clips that were held out of training. May be repeated.")],
    other_speech: Annotated[
        Path | None, typer.Option(help="A folder of videos whose words the model should not claim to read.")
    ] = None,
    clips: Annotated[int, typer.Option(min=1, help="The most clips to use.")] = 200,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a model's confidence and its default threshold on held-out clips."""
    from lipread.corpora.prepared import PreparedData
    from lipread.evaluation.calibrate import calibrate as fit
    from lipread.evaluation.other_speech import read_other_speech
    from lipread.recognisers.confidence import CALIBRATION_FILE
    from lipread.runtime.folder import read_info

    info, names = read_info(model), dict.fromkeys(split)
    held_out = {
        each: [clip for name in names for clip in each.split(name)] for each in map(PreparedData, data)
    }
    check_output(model / CALIBRATION_FILE, overwrite)
    others = () if other_speech is None else read_other_speech(other_speech, info)
    with progress("calibrating") as update:
        calibration = fit(
            model, held_out, other_speech=others, most_clips=clips, threads=threads, progress=update
        )
    if not calibration.scales:
        raise LipreadError(f"{model}: it reads too few of these clips correctly to be calibrated on them")
    for modality, scales in calibration.scales.items():
        for kind, scale in scales.items():
            print(f"{modality}, {kind} search: threshold {scale.threshold:.3f}")
