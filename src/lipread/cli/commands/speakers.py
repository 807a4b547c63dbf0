"""`lipread speakers`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options, reading
from lipread.cli.console import interruptible, progress, say, write_out
from lipread.cli.output import minutes
from lipread.errors import LipreadError
from lipread.files import check_output, whole_file
from lipread.text.line_breaks import one_line
from lipread.text.sentences import join_sentences

app = typer.Typer()

_SUFFIXES = (".png", ".jpg", ".jpeg")
_FIRST_WORDS_WIDTH = 60


@app.command()
@options.with_groups
def speakers(
    file: reading.File,
    request: reading.Request,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also draw each speaker in this .png or .jpg.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """List who speaks: each one's number for --speakers, talking time and first words."""
    from lipread.media.images import write_image
    from lipread.pipeline.portraits import Portraits, people_of

    if output is not None:
        if output.suffix.lower() not in _SUFFIXES:
            raise LipreadError(f"{output}: the name must end in one of {', '.join(_SUFFIXES)}")
        if output.exists() and file.exists() and output.samefile(file):
            raise LipreadError(f"{output}: that is the input; choose another name")
        check_output(output, overwrite)
    portraits = Portraits()
    with interruptible(), progress("reading") as show:
        chosen = request.file_options(show)
        chosen["watch"] = portraits
        transcription = request.load().read(file, **chosen)
        transcript = transcription.to_end()
    if not (people := people_of(transcript)):
        say(f"{file}: {transcript.advice or 'nobody is found to speak'}")
        return
    write_out("speaker  face  talks  from     first words\n")
    for person in people:
        text = one_line(join_sentences(each.text for each in person.segments))
        first, *rest = textwrap.wrap(text, _FIRST_WORDS_WIDTH, max_lines=2) or [""]
        face, talks = "yes" if person.has_face else "no", minutes(round(person.talking_s))
        start, words = minutes(person.segments[0].start), first + " ..." * bool(rest)
        write_out(f"{person.number:<7}  {face:<4}  {talks:<5}  {start:<7}  {words}\n")
    if output is not None:
        sheet = portraits.sheet(people, transcription.media, transcription.selection.spec.frame_rate)
        with whole_file(output, overwrite=overwrite) as scratch:
            write_image(scratch, sheet)
