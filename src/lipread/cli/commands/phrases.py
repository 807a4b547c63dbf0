"""`lipread phrases`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipread.cli.console import progress, report, say, write_out
from lipread.cli.options import MinConfidence, Overwrite
from lipread.cli.reading import Cropped
from lipread.errors import LipreadError

if TYPE_CHECKING:
    from lipread.phrases.book import PhraseBook
    from lipread.text.segments import Segment

app = typer.Typer(
    name="phrases", no_args_is_help=True, help="Keep a book of your own phrases, in any language."
)

Book = Annotated[Path, typer.Argument(help="The phrase book.")]
Phrase = Annotated[str, typer.Argument(help="The phrase, as `list` shows it.")]
Folder = Annotated[Path, typer.Argument(help="Holds a folder of takes for each phrase, named after it.")]
Force = Annotated[
    bool, typer.Option("--force", help="Keep takes that seem to repeat themselves, or to be another phrase.")
]
# Each video, after its phrase.
Videos = list[tuple[str, Path]]


@app.command()
def enroll(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", help="The phrase book to write.")],
    cropped: Cropped = False,
    force: Force = False,
    overwrite: Overwrite = False,
) -> None:
    """Make a phrase book from FOLDER/<phrase>/<any take>."""
    from lipread.files import check_output

    check_output(output, overwrite)
    _add_videos(output, _videos_by_folder(folder), cropped=cropped, force=force, overwrite=overwrite)


@app.command()
def add(
    book: Book,
    phrase: Annotated[
        str,
        typer.Argument(
            metavar="PHRASE|FOLDER", help="The phrase as it should be written, or a folder as for `enroll`."
        ),
    ],
    videos: Annotated[
        list[Path] | None, typer.Argument(help="After a phrase: a video for each take, or folders of them.")
    ] = None,
    cropped: Cropped = False,
    force: Force = False,
) -> None:
    """Add takes of new or enrolled phrases. A book that does not exist is made."""
    from lipread.phrases.book import clean_phrase

    if videos:
        found = [(clean_phrase(phrase), video) for given in videos for video in _videos_at(given)]
    elif phrase and Path(phrase).is_dir():
        found = _videos_by_folder(Path(phrase))
    else:
        raise LipreadError(f"{phrase}: no such folder; if it is a phrase, name its videos after it")
    _add_videos(book, found, cropped=cropped, force=force)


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
    """Move a phrase, or one take of it, to the book's bin."""
    from lipread.phrases.book import editing

    with editing(book) as contents:
        contents.remove(phrase, take)
    _summarise(book, contents)


@app.command("bin")
def show_bin(
    book: Book,
    empty: Annotated[bool, typer.Option("--empty", help="Delete all that is in it, for good.")] = False,
) -> None:
    """Print each removal in the bin, oldest first, after its number of takes."""
    from lipread.phrases.book import PhraseBook, editing

    if empty:
        with editing(book) as contents:
            contents.bin = []
        _summarise(book, contents)
    else:
        for phrase, takes in PhraseBook.read(book).bin:
            write_out(f"{len(takes):2}  {phrase}\n")


@app.command()
def restore(
    book: Book, phrase: Annotated[str, typer.Argument(help="The phrase, as `bin` shows it.")]
) -> None:
    """Bring back from the bin what was last removed of a phrase."""
    from lipread.phrases.book import PhraseBook, editing

    with editing(book) as contents:
        latest = PhraseBook(dict(contents.bin))
        if not (takes := latest.phrases.get(latest.spelling(phrase))):
            raise LipreadError(f"the bin has no takes of {phrase!r}")
        for take in takes:
            contents.restore(take.id)
    _summarise(book, contents)


@app.command()
def rename(
    book: Book,
    phrase: Phrase,
    new: Annotated[str, typer.Argument(help="How it should be written.")],
    merge: Annotated[bool, typer.Option("--merge", help="If the book has NEW, add the takes to it.")] = False,
) -> None:
    """Change how a phrase is written. Its takes stay."""
    from lipread.phrases.book import editing

    with editing(book) as contents:
        contents.rename(phrase, new, merge=merge)
    _summarise(book, contents)


@app.command()
def test(book: Book, folder: Folder, cropped: Cropped = False, min_confidence: MinConfidence = None) -> None:
    """Read new takes against a book, and print each miss and the totals. The book is not changed.

    Folders that are named after no phrase of the book hold other speech, which should not be accepted.
    """
    from lipread.phrases.book import PhraseBook
    from lipread.phrases.recogniser import load_phrases
    from lipread.pipeline.reader import Reader

    contents, videos = PhraseBook.read(book), _videos_by_folder(folder)
    reader, counts = Reader(load_phrases(book), min_confidence=min_confidence), Counter[str]()
    for name, video in _with_progress("testing", videos):
        try:
            phrase = contents.spelling(name)
            if _is_enrolled(video, contents, cropped):
                say(f"warning: {video}: it is a take in the book, so it is not counted")
                continue
            segments = reader.transcribe(video, cropped=cropped).segments
        except (LipreadError, OSError) as error:
            report(error)
            counts["unreadable"] += 1
            continue
        outcomes = _judge(segments, phrase if phrase in contents.phrases else None)
        counts.update(name for name, holds in outcomes.items() if holds)
        if not outcomes.get("right and accepted", not outcomes.get("other speech accepted")):
            answers = [f"{each.text!r}{'' if each.sure else ' (not sure)'}" for each in segments if each.text]
            write_out(f"{str(video)!r} was read as {', '.join(answers) or 'nothing'}\n")
    if not counts:
        raise LipreadError(f"{folder}: every take is in the book; test it with takes that it has not seen")
    for total, outcomes_of in _TOTALS.items():
        for outcome in outcomes_of if counts[total] else ():
            print(f"{outcome}: {counts[outcome]} of {counts[total]} ({counts[outcome] / counts[total]:.0%})")
    if counts["unreadable"]:
        raise typer.Exit(1)


_TOTALS = {
    "enrolled": ("right", "in the nearest three", "right and accepted", "wrong and accepted"),
    "other": ("other speech accepted",),
}


def _judge(segments: tuple["Segment", ...], phrase: str | None) -> dict[str, bool]:
    """What holds of one reading. None stands for a phrase that the book does not have."""
    accepted = {each.text for each in segments if each.sure}
    if phrase is None:
        return {"other": True, "other speech accepted": bool(accepted)}
    best = max(segments, key=lambda each: each.confidence, default=None)
    return {
        "enrolled": True,
        "right": best is not None and best.text == phrase,
        "in the nearest three": best is not None and any(each.phrase == phrase for each in best.candidates),
        "right and accepted": accepted == {phrase},
        "wrong and accepted": bool(accepted - {phrase}),
    }


def _is_enrolled(video: Path, book: "PhraseBook", cropped: bool) -> bool:
    from lipread.phrases.enrolment import read_take

    with suppress(LipreadError):  # what could not be a take may still be read
        return book.phrase_of(read_take(video, book, cropped=cropped)) is not None
    return False


def _videos_at(path: Path) -> list[Path]:
    from lipread.media.walking import VIDEO_SUFFIXES, find_files

    if not path.is_dir():
        return [path]
    videos = list(find_files(path, VIDEO_SUFFIXES))
    if not videos:
        raise LipreadError(f"{path}: no videos")
    if len({video.parent for video in videos}) > 1:
        raise LipreadError(f"{path}: it has several folders of videos; name the one that holds this phrase")
    return videos


def _videos_by_folder(folder: Path) -> Videos:
    from lipread.media.walking import VIDEO_SUFFIXES, walk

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


def _add_videos(path: Path, videos: Videos, *, cropped: bool, force: bool, overwrite: bool = False) -> None:
    """The videos are read before the book is locked, and what others add to it meanwhile is kept."""
    from lipread.phrases.book import clean_phrase, editing, read_or_new
    from lipread.phrases.enrolment import add_takes, read_take, warn_of_lookalikes

    before, takes, sources = read_or_new(path, overwrite=overwrite), [], []
    for phrase, video in _with_progress("enrolling", videos):
        try:
            takes.append((phrase, read_take(video, before, cropped=cropped)))
            sources.append(video)
        except (LipreadError, OSError) as error:
            report(error)
    with editing(path, create=True, overwrite=overwrite) as book:
        if (book.crop, book.frame_rate) != (before.crop, before.frame_rate):
            raise LipreadError(f"{path}: it was replaced meanwhile by a book that is cropped differently")
        if overwrite:
            book.phrases = book.without({take for old in before.phrases.values() for take in old}).phrases
            book.bin = []
        refused = add_takes(book, takes, force=force)
        for at, reason in refused.items():
            say(f"error: {sources[at]}: {reason}")
        added = [phrase for at, (phrase, _) in enumerate(takes) if at not in refused]
        if not added:
            raise typer.Exit(1)
    stored = {phrase: book.spelling(phrase) for phrase in added}
    for phrase, spelling in stored.items():
        if clean_phrase(phrase) != spelling:
            say(f"the takes of {phrase!r} were added to {spelling!r}")
    warn_of_lookalikes(book, set(stored.values()))
    _summarise(path, book)
    if len(added) < len(videos):
        raise typer.Exit(1)


def _with_progress(label: str, videos: Videos) -> Iterator[tuple[str, Path]]:
    with progress(label) as update:
        for done, video in enumerate(videos):
            update(done, len(videos))
            yield video


def _summarise(path: Path, book: "PhraseBook") -> None:
    counts = {"phrase": len(book.phrases), "take": sum(map(len, book.phrases.values()))}
    summary = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    binned = sum(len(each.takes) for each in book.bin)
    print(f"{path}: {summary}" + (f", and {binned} in the bin" if binned else ""))
