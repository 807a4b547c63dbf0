"""`lipread embed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.inputs import find_inputs, name_outputs
from lipread.files import whole_file

if TYPE_CHECKING:
    from lipread.pipeline.frame_outputs import Embedding
    from lipread.pipeline.reader import FileOptions, Reader

app = typer.Typer()


@app.command()
@options.with_groups
def embed(
    files: reading.Files,
    folder: Annotated[
        Path,
        typer.Option(
            "--output",
            "--output-dir",
            "-o",
            metavar="DIR|FILE",
            help="Write DIR/<stem>.npz, or one .npz file.",
        ),
    ],
    request: reading.Request,
    overwrite: options.Overwrite = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Save a model's features for every frame of every face, with their times and faces."""
    import numpy as np

    from lipread.cli.parallel import read_all

    def save(embedding: "Embedding", source: Path, path: Path | None) -> None:
        assert path is not None
        with whole_file(path, overwrite=overwrite) as scratch:
            np.savez(scratch, **embedding._asdict())

    inputs = find_inputs(files)
    if not read_all(
        request,
        _embed,
        inputs,
        name_outputs(inputs, folder, "npz"),
        save,
        overwrite=overwrite,
        scheduler=scheduler,
    ):
        raise typer.Exit(1)


def _embed(reader: "Reader", path: Path, chosen: "FileOptions") -> "Embedding":
    return reader.embed(path, **chosen)
