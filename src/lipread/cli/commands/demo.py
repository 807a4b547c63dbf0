"""`lipread demo`."""

import typer

import lipread
from lipread.cli.console import say

app = typer.Typer()


@app.command()
def demo() -> None:
    """Read the lips of the bundled sample, a drawn face."""
    say(f"Reading the lips in {lipread.SAMPLE}, with the sound off. Its face is drawn, not a real person's.")
    transcript = lipread.load().transcribe(lipread.SAMPLE, modality="video")
    print(transcript.text, flush=True)
    for segment in transcript.segments:
        for word in segment.words:
            say(f"  {word.start:.2f} to {word.end:.2f} s  {word.word:<8} {word.probability:.0%}")
    say("Next, a video of your own: lipread transcribe FILE")
