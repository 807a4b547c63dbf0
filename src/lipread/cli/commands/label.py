"""`lipread label`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli.console import progress, report, say
from lipread.errors import LipreadError, needs_extra

app = typer.Typer()


@app.command()
def label(
    folder: Annotated[Path, typer.Argument(help="A folder of videos with sound. Sub-folders are included.")],
    model: Annotated[
        str,
        typer.Option("--model", "-m", help="A CTC or Whisper model of the hub, or one of our audio models."),
    ] = "facebook/wav2vec2-base-960h",
    grammar: Annotated[Path | None, typer.Option(help="The sentences that the speakers keep to.")] = None,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Leave out cues that are less sure. Default: 0.7.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:N or mps.")] = "cpu",
) -> None:
    """Write a .vtt beside each video that has no transcript, from its sound."""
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
    with needs_extra("train", "labelling"):
        from lipread.corpora.labelling import MIN_CONFIDENCE, label_video
        from lipread.training.labelling_models import load_listener

    listen = load_listener(model, grammar, device)
    labelled = failed = kept = unsure = 0
    with progress("labelling") as update:
        for done, video in enumerate(wanted):
            update(done, len(wanted))
            try:
                labels = label_video(
                    video, listen, MIN_CONFIDENCE if min_confidence is None else min_confidence
                )
            except (LipreadError, OSError) as error:
                report(error)
                failed += 1
                continue
            if not labels.kept:
                say(f"warning: {video.path}: no speech was clear enough to label")
            labelled += bool(labels.kept)
            kept += sum(len(cue.words) for cue in labels.kept)
            unsure += sum(len(cue.words) for cue in labels.unsure)
    print(f"labelled {labelled} of {len(wanted)} videos: {kept} words kept, {unsure} left out as unsure")
    if failed:
        raise typer.Exit(1)
