"""`lipread draw`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli.console import progress

app = typer.Typer()


@app.command()
def draw(
    grammar: Annotated[Path, typer.Argument(help="The sentences to choose from, as a grammar file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=9999, help="How many clips.")] = 10,
    without: Annotated[
        list[str] | None, typer.Option(metavar="SENTENCE", help="A sentence to leave out. May be repeated.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Varies the sentences, faces and voices.")] = 0,
) -> None:
    """Write clips of a drawn face with synthetic speech, each with word-timed subtitles."""
    from lipread.drawing.collection import sample_sentences, write_collection
    from lipread.search.grammar import Grammar

    sentences = sample_sentences(Grammar.read(grammar), count, seed, without or ())
    with progress("drawing") as update:
        write_collection(sentences, output, seed, update)
    print(f"{output}: {count} drawn clips")
