"""`lipread label`."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipread.cli.console import say
from lipread.cli.inputs import InputFile
from lipread.cli.options import Device, Scheduler
from lipread.cli.reading import Cropped, Threads, TranscriptionRequest
from lipread.errors import LipreadError, ModelError
from lipread.zoo.locating import HUB_PREFIX, SPEECH_MODEL

if TYPE_CHECKING:
    from lipread.corpora.labelling import Labels
    from lipread.pipeline.reader import FileOptions, Reader

app = typer.Typer()

# Whisper cannot keep to a grammar.
GRAMMAR_MODEL = "facebook/wav2vec2-base-960h"


@app.command()
def label(
    folder: Annotated[Path, typer.Argument(help="A folder of videos with sound. Sub-folders are included.")],
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            help=f"A model that reads sound. Default: {SPEECH_MODEL}, or with a grammar {GRAMMAR_MODEL}.",
        ),
    ] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="Default: the model finds it.")] = None,
    grammar: Annotated[Path | None, typer.Option(help="The sentences that the speakers keep to.")] = None,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Leave out cues that are less sure. Default: 0.7.")
    ] = None,
    cropped: Cropped = False,
    device: Device = "cpu",
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a .vtt beside each video that has no transcript, with the words that a face in view says."""
    from lipread.corpora.sidecars import find_videos

    if not folder.is_dir():
        raise LipreadError(f"{folder}: not a folder")
    videos = list(find_videos(folder))
    if not videos:
        raise LipreadError(f"{folder}: no videos")
    wanted = [video for video in videos if not video.sidecars]
    if len(wanted) < len(videos):
        say(f"{len(videos) - len(wanted)} videos already have a transcript or subtitles, which are kept")
    if not wanted:
        return
    from lipread.cli.parallel import read_all
    from lipread.corpora.labelling import MIN_CONFIDENCE, write_labels

    model = model or (GRAMMAR_MODEL if grammar else SPEECH_MODEL)
    is_repository = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) and not Path(model).parent.exists()
    request = _LabelRequest(
        HUB_PREFIX + model if is_repository else model,
        cropped=cropped,
        language=language,
        device=device,
        threads=threads,
        grammar=grammar,
    )
    by_path, counts = {video.path: video for video in wanted}, Counter[str]()

    def deliver(labels: "Labels", source: Path, _: Path | None) -> None:
        write_labels(by_path[source], labels)
        if not labels.kept:
            cause = (
                "no face in view is seen to speak (for a mouth alone, add --cropped)"
                if labels.off_screen and not labels.unsure
                else "no speech was clear enough to label"
            )
            say(f"warning: {source}: {cause}")
        counts.update({kind: sum(len(cue.words) for cue in cues) for kind, cues in vars(labels).items()})
        counts["videos"] += bool(labels.kept)

    task = partial(_label, MIN_CONFIDENCE if min_confidence is None else min_confidence)
    inputs = [InputFile(path, path.stem) for path in by_path]
    all_read = read_all(
        request, task, inputs, [None] * len(inputs), deliver, overwrite=False, scheduler=scheduler
    )
    print(
        f"labelled {counts['videos']} of {len(wanted)} videos: {counts['kept']} words kept, "
        f"{counts['unsure']} left out as unsure and {counts['off_screen']} as off screen"
        + (f"; {counts['overlap']} more where two people speak at once" if counts["overlap"] else "")
    )
    raise typer.Exit(0 if all_read else 1)


class _LabelRequest(TranscriptionRequest):
    def load(self) -> "Reader":
        reader = super().load()
        if "audio" not in reader.recogniser.spec.streams:
            raise ModelError(f"{self.model}: labelling needs a model that reads sound")
        return reader


def _label(min_confidence: float, reader: "Reader", path: Path, chosen: "FileOptions") -> "Labels":
    from lipread.corpora.labelling import sort_cues

    return sort_cues(reader.read(path, **chosen), min_confidence)
