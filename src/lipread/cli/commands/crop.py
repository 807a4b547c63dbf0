"""`lipread crop`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import progress
from lipread.errors import LipreadError, MediaError
from lipread.files import check_output, whole_file
from lipread.zoo.locating import LIPS_MODEL, find_model

app = typer.Typer()

_SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")


@app.command()
def crop(
    file: Annotated[Path, typer.Argument(help="A video.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="A video (.mp4, .mov, .mkv), a contact sheet (.png, .jpg) or an array (.npy).",
        ),
    ],
    model: Annotated[
        str, typer.Option("--model", "-m", help="Whose crop and frame rate to use.")
    ] = LIPS_MODEL,
    face: Annotated[int | None, typer.Option(min=0, help="Which face to show, counting from 0.")] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="The picture is only a mouth already.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Show what the model sees: the aligned mouth, as a video, a contact sheet or an array."""
    from lipread.arrays import Pixels, write_array
    from lipread.face.mouths import MouthTracker
    from lipread.face.preview import contact_sheet, crops_of
    from lipread.media.container import naming
    from lipread.media.decode import Media
    from lipread.media.encode import WRITTEN_SUFFIXES, write_video
    from lipread.media.images import write_image
    from lipread.runtime.folder import read_info

    if output.suffix.lower() not in (suffixes := (*WRITTEN_SUFFIXES, *_SHEET_SUFFIXES, ".npy")):
        raise LipreadError(f"{output}: the name must end in one of {', '.join(suffixes)}")
    media = Media(file)
    if output.exists() and output.samefile(file):
        raise LipreadError(f"{output}: that is the input; choose another name")
    check_output(output, overwrite)
    if not media.has_video:
        raise MediaError(f"{file}: there is no picture in this file")
    info = read_info(find_model(model, weights=False))
    rate = info.frame_rate

    def crops() -> Iterator[Pixels]:
        tracker, frames = MouthTracker(info.crop, rate, cropped=cropped), media.frames(rate, sound=False)
        with naming(file), progress(file.name) as update:
            for index, pixels in enumerate(crops_of(tracker, frames, info.crop, face)):
                update(index / rate, media.duration)
                yield pixels

    with whole_file(output, overwrite=overwrite) as scratch:
        if output.suffix.lower() in _SHEET_SUFFIXES:
            write_image(scratch, contact_sheet(crops(), rate))
        elif output.suffix.lower() in WRITTEN_SUFFIXES:
            write_video(scratch, crops(), rate)
        else:
            write_array(scratch, crops(), info.crop.shape)
