"""`lipread explain`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lipread.cli import options
from lipread.cli.console import progress, say, write_out
from lipread.errors import LipreadError
from lipread.files import check_output, whole_file
from lipread.zoo.locating import LIPS_MODEL

app = typer.Typer()


@app.command()
@options.with_groups
def explain(
    file: Annotated[Path, typer.Argument(help="A short clip.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture to write: .png or .jpg.")],
    model: Annotated[
        str, typer.Option("--model", "-m", help="A model's name or folder, or a run.")
    ] = LIPS_MODEL,
    modality: Annotated[
        Literal["video", "audio", "both"] | None,
        typer.Option(help="What to read. Default: the lips alone, if the model can."),
    ] = None,
    start: Annotated[float, typer.Option(min=0, help="Where the clip begins, in seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(help="Where it ends. Default: with the file.")] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="The picture is only a mouth already.")] = False,
    decoding: options.Decoding = options.Decoding(),
    device: options.Device = "cpu",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a model's emissions for one clip, and the frames and pixels that each word rested on."""
    from lipread.evaluation import saliency
    from lipread.evaluation.report import describe_explanation
    from lipread.evaluation.saliency_picture import draw_explanation
    from lipread.evaluation.samples import modalities, read_sample, require_modality
    from lipread.media.images import write_image
    from lipread.zoo.loading import load_model

    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise LipreadError(f"{output}: the name must end in .png or .jpg")
    if output.exists() and output.samefile(file):
        raise LipreadError(f"{output}: that is the input; choose another name")
    check_output(output, overwrite)
    reader = load_model(model, device=device, threads=threads, **decoding.keywords())
    streams = modality or modalities(reader.info)[0]
    require_modality(reader.info, streams)
    sample = read_sample(file, reader.info, streams, start, end, saliency.LONGEST_S, cropped=cropped)
    with progress("hiding frames and pixels") as update:
        explanation = saliency.explain(reader, sample, update)
    with whole_file(output, overwrite=overwrite) as scratch:
        write_image(scratch, draw_explanation(explanation, start))
    write_out(describe_explanation(explanation, start) + "\n")
    say(f"wrote {output}")
