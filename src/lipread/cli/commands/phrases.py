"""`lipread phrases`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipread.cli.console import progress, report, say, write_out
from lipread.cli.reading import Cropped
from lipread.errors import LipreadError

if TYPE_CHECKING:
    from lipread.phrases.book import PhraseBook

app = typer.Typer(
    name="phrases", no_args_is_help=True, help="Keep a book of your own phrases, in any language."
)

Book = Annotated[Path, typer.Argument(help="The phrase book.")]
Phrase = Annotated[str, typer.Argument(help="The phrase, exactly as it should be written.")]


@app.command()
def enroll(
    folder: Annotated[Path, typer.Argument(help="Holds a folder of takes for each phrase, named after it.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The phrase book to write.")],
    cropped: Cropped = False,
) -> None:
    """Make a phrase book from FOLDER/<phrase>/<any take>."""
    from lipread.phrases.book import PhraseBook

    if output.exists():
        raise LipreadError(
            f"{output}: already exists; add to it with `lipread phrases add`, or choose another name"
        )
    book, takes = PhraseBook(), _find_takes(folder)
    added = _add_takes(book, takes, cropped)
    if added:
        book.write(output)
    _conclude(output, book, added, len(takes))


@app.command()
def add(
    book: Book,
    phrase: Phrase,
    videos: Annotated[list[Path], typer.Argument(help="One video for each take.")],
    cropped: Cropped = False,
) -> None:
    """Add takes of a new or an enrolled phrase. A book that does not exist is made."""
    from lipread.phrases.book import clean_phrase, editing

    takes = [(clean_phrase(phrase), video) for video in videos]
    with editing(book, create=True) as contents:
        if not (added := _add_takes(contents, takes, cropped)):
            raise typer.Exit(1)
    _conclude(book, contents, added, len(takes))


@app.command("list")
def list_phrases(book: Book) -> None:
    """Print each phrase, after its number of takes."""
    from lipread.phrases.book import PhraseBook

    for phrase, takes in PhraseBook.read(book).phrases.items():
        write_out(f"{len(takes):2}  {phrase}\n")


@app.command()
def remove(
    book: Book,
    phrase: Phrase,
    take: Annotated[int | None, typer.Option(help="Only this take; 1 is the oldest.")] = None,
) -> None:
    """Remove a phrase, or one take of it."""
    from lipread.phrases.book import editing

    with editing(book) as contents:
        contents.remove(phrase, take)
    _summarise(book, contents)


def _find_takes(folder: Path) -> list[tuple[str, Path]]:
    from lipread.walking import VIDEO_SUFFIXES, walk

    if not folder.is_dir():
        raise LipreadError(f"{folder}: no such folder")
    takes = []
    for place, names in walk(folder):
        videos = [place / name for name in names if Path(name).suffix.lower() in VIDEO_SUFFIXES]
        depth = len(place.relative_to(folder).parts)
        if videos and depth != 1:
            raise LipreadError(
                f"{videos[0]}: a take belongs in {folder / '<phrase>'}, a folder named after its phrase"
            )
        if depth == 1 and not videos:
            say(f"warning: {place}: no videos")
        takes += [(place.name, video) for video in videos]
    if not takes:
        raise LipreadError(f"{folder}: no takes; put each phrase's videos in a folder named after it")
    return takes


def _add_takes(book: "PhraseBook", takes: list[tuple[str, Path]], cropped: bool) -> list[str]:
    """The phrase of each take that could be added. The others are reported."""
    from lipread.phrases.enrolment import read_take

    added = []
    with progress("enrolling") as update:
        for done, (phrase, video) in enumerate(takes):
            update(done, len(takes))
            try:
                added.append(book.add(phrase, read_take(video, book, cropped=cropped)))
            except (LipreadError, OSError) as error:
                report(error)
    return added


def _conclude(path: Path, book: "PhraseBook", added: list[str], wanted: int) -> None:
    from lipread.phrases.enrolment import warn_of_lookalikes

    if added:
        warn_of_lookalikes(book, set(added))
        _summarise(path, book)
    if len(added) < wanted:
        raise typer.Exit(1)


def _summarise(path: Path, book: "PhraseBook") -> None:
    counts = {"phrase": len(book.phrases), "take": sum(map(len, book.phrases.values()))}
    print(f"{path}: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()))
