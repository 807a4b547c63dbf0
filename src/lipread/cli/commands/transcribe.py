"""`lipread transcribe`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.console import progress, report, say
from lipread.errors import LipreadError
from lipread.files import write_text
from lipread.loading import DEFAULT_MODEL
from lipread.text.captions import one_line
from lipread.text.formats import OutputFormat, as_json, render
from lipread.text.transcript import Transcript

app = typer.Typer()


@app.command()
def transcribe(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Videos, sound, or folders of videos.")
    ],
    model: reading.Model = DEFAULT_MODEL,
    output_format: Annotated[OutputFormat, typer.Option("--output-format", "-f")] = "txt",
    output_dir: Annotated[
        Path | None, typer.Option("--output-dir", "-o", metavar="DIR", help="Write DIR/<stem>.<format>.")
    ] = None,
    modality: reading.Modality = "auto",
    face: reading.Face = "all",
    cropped: reading.Cropped = False,
    min_confidence: options.MinConfidence = None,
    phrases: reading.Phrases = None,
    beam_size: options.BeamSize = None,
    lm: options.Lm = None,
    lm_weight: options.LmWeight = None,
    grammar: options.GrammarFile = None,
    no_grammar: options.NoGrammar = False,
    device: options.Device = "cpu",
    threads: reading.Threads = None,
) -> None:
    """Read the speech in videos, as timed text."""
    from lipread.cli.inputs import find_jobs, name_outputs
    from lipread.cli.parallel import read_all
    from lipread.recognisers.options import ReadOptions
    from lipread.runtime.onnx_session import default_threads

    jobs, cores = find_jobs(files), threads or default_threads()
    workers = min(cores, len(jobs))
    choices = ReadOptions(beam_size, lm, grammar, min_confidence, lm_weight, use_grammar=not no_grammar)
    request = reading.Request(
        model, device, cores // workers, choices, phrases, modality, reading.parse_face(face), cropped
    )
    reader = request.load()
    outputs: list[Path] | list[None] = [None] * len(jobs)
    if output_dir is not None:
        if output_dir.is_file():
            raise LipreadError(f"{output_dir}: a file, where -o needs a folder")
        also_read = [Path(path) for path in (grammar, lm, phrases) if path]
        outputs = name_outputs(jobs, output_dir, output_format, also_read)

    adviser, failed = reading.Adviser(), False
    several = len(jobs) > 1 or jobs[0].path != files[0]
    paths = [job.path for job in jobs]
    with progress("reading") as show, closing(read_all(request, reader, paths, workers, show)) as outcomes:
        for job, output, outcome in zip(jobs, outputs, outcomes, strict=True):
            try:
                transcript = outcome.result()
                if output is not None:
                    _save(transcript, output_format, job.path, output)
            except (LipreadError, OSError) as error:
                report(error)
                failed = True
                continue
            if output is None:
                reading.write_out(_shown(transcript, output_format, job.path if several else None))
            if transcript.advice:
                say(f"{job.path}: {adviser.shorten(transcript.advice)}")
    if failed:
        raise typer.Exit(1)


def _save(transcript: Transcript, output_format: str, source: Path, output: Path) -> None:
    try:
        write_text(output, render(transcript, output_format))
    except OSError as error:
        raise LipreadError(f"{output}: {error.strerror}") from error
    if output.stem != source.stem:
        say(f"{source}: its name was taken, so it is written to {output}")


def _shown(transcript: Transcript, output_format: str, heading: Path | None) -> str:
    if heading is None:
        return render(transcript, output_format)
    if output_format == "json":
        return json.dumps({"file": str(heading), **as_json(transcript)}, ensure_ascii=False) + "\n"
    return f"==> {one_line(str(heading))} <==\n{render(transcript, output_format)}"
