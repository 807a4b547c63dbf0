"""`lipread prepare`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lipread.cli.console import progress, say
from lipread.errors import LipreadError, describe_invalid

if TYPE_CHECKING:
    from lipread.face.settings import CropSettings

app = typer.Typer()

SKIPS_SHOWN = 5


@app.command()
def prepare(
    corpus: Annotated[
        str,
        typer.Argument(
            help="folder (your own videos), grid, miracl, miracl-words, miracl-phrases, lrw, lrw1000, lrs2, "
            "lrs3; or ready-made crops: pt, tcn, auto-avsr, av-hubert; "
            "or lip landmarks: landmarks, grid-landmarks."
        ),
    ],
    root: Annotated[Path, typer.Argument(help="The folder that holds the corpus.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write, or to finish.")],
    splits: Annotated[
        Path | None, typer.Option(help="A folder of <split>.txt lists of clips or speakers.")
    ] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="The pictures show only the mouth.")] = False,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Keep videos that have sound and no transcript, to train on.")
    ] = False,
    crop_size: Annotated[str, typer.Option(metavar="WxH", help="The crop's size in pixels.")] = "96x96",
    eye_distance: Annotated[
        float | None,
        typer.Option(help="The crop's scale, in pixels. Default: 54.3 for a width of 96."),
    ] = None,
    mouth: Annotated[
        tuple[float, float],
        typer.Option(metavar="X Y", help="Where the mouth lies, as fractions of the crop."),
    ] = (0.5, 0.5),
    colour: Annotated[Literal["grey", "rgb"], typer.Option(help="The crop's colour.")] = "grey",
    frame_rate: Annotated[
        int | None, typer.Option(min=1, max=120, help="Frames a second. Default: the corpus's own, or 25.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. Default: one for each core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
    ] = None,
) -> None:
    """Turn a corpus into mouth crops and a manifest. The same command again resumes."""
    from lipread.corpora import prepare as preparation
    from lipread.corpora.catalogue import read_corpus
    from lipread.corpora.prepared import PreparedData

    crop = _crop_settings(crop_size, eye_distance, mouth, colour)
    listed = read_corpus(corpus, root, splits=splits, cropped=cropped, unlabelled=unlabelled)
    with progress("cropping") as update:
        outcome = preparation.prepare(
            listed, output, crop, frame_rate, workers=workers, scheduler=scheduler, progress=update
        )
    if outcome.reused:
        say(f"{outcome.reused} clips were already prepared")
    for skip in sorted(outcome.skipped, key=lambda skip: not skip.failed)[:SKIPS_SHOWN]:
        say(f"{'error' if skip.failed else 'warning'}: skipped {skip.id}: {skip.reason}")
    if outcome.skipped:
        listing = output / preparation.SKIPPED_FILE
        say(f"warning: {len(outcome.skipped)} skipped, and the rest are ready; see {listing}")
    data = PreparedData(output)
    for name in data.splits:
        frames = data.split(name).frames
        print(f"{name}: {len(frames)} clips, {frames.sum() / data.info.frame_rate / 60:.1f} minutes")
    if data.splits == ("train",) and any(entry.text for entry in listed.entries):
        say("warning: nothing could be held out, and train needs a val split; add a video, or give --splits")
    if any(skip.failed for skip in outcome.skipped):
        raise typer.Exit(1)


def _crop_settings(
    size: str, eye_distance: float | None, mouth: tuple[float, float], colour: Literal["grey", "rgb"]
) -> "CropSettings":
    from pydantic import ValidationError

    from lipread.face.settings import CropSettings

    sides = re.fullmatch(r"(\d{1,4})x(\d{1,4})", size.lower())
    if not sides or not all(8 <= int(side) <= 1024 for side in sides.groups()):
        raise LipreadError(f"--crop-size {size}: write it like 128x64, with each side from 8 to 1024")
    if not all(0 <= fraction <= 1 for fraction in mouth):
        raise LipreadError("--mouth: give two fractions from 0 to 1")
    width, height = map(int, sides.groups())
    if eye_distance is None:
        eye_distance = round(CropSettings().eye_distance * width / CropSettings().width, 1)
    try:
        return CropSettings(width=width, height=height, eye_distance=eye_distance, mouth=mouth, colour=colour)
    except ValidationError as error:
        raise LipreadError(describe_invalid(error)) from error
