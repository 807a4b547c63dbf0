"""`lipread label`."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from lipread.cli.console import progress, report, say
from lipread.cli.options import Device
from lipread.cli.reading import Cropped
from lipread.errors import LipreadError, MediaError, ModelError
from lipread.loading import HUB_PREFIX, SPEECH_MODEL, load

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
    from lipread.corpora.labelling import MIN_CONFIDENCE, label_video

    model = model or (GRAMMAR_MODEL if grammar else SPEECH_MODEL)
    is_repository = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) and not Path(model).parent.exists()
    reader = load(
        HUB_PREFIX + model if is_repository else model, grammar=grammar, language=language, device=device
    )
    if "audio" not in reader.recogniser.spec.streams:
        raise ModelError(f"{model}: labelling needs a model that reads sound")
    threshold = MIN_CONFIDENCE if min_confidence is None else min_confidence
    labelled = failed = 0
    words: Counter[str] = Counter()
    with progress("labelling") as update:
        for done, video in enumerate(wanted):
            update(done, len(wanted))
            try:
                labels = label_video(video, reader, threshold, cropped)
            except (MediaError, OSError) as error:
                report(error)
                failed += 1
                continue
            if not labels.kept:
                cause = (
                    "no face in view is seen to speak (for a mouth alone, add --cropped)"
                    if labels.off_screen and not labels.unsure
                    else "no speech was clear enough to label"
                )
                say(f"warning: {video.path}: {cause}")
            labelled += bool(labels.kept)
            words.update({kind: sum(len(cue.words) for cue in cues) for kind, cues in vars(labels).items()})
    print(
        f"labelled {labelled} of {len(wanted)} videos: {words['kept']} words kept, "
        f"{words['unsure']} left out as unsure and {words['off_screen']} as off screen"
    )
    if failed:
        raise typer.Exit(1)
