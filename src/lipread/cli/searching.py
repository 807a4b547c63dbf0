"""What `align`, `find` and `rank` share: one file is searched, and the result is written."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lipread.cli.console import interruptible, progress
from lipread.cli.inputs import InputFile
from lipread.cli.output import Output, Writer
from lipread.cli.reading import Request
from lipread.files import check_output
from lipread.text.transcript import Transcript

if TYPE_CHECKING:
    from lipread.pipeline.reader import FileOptions, Reader


def search_file(
    ask: Callable[["Reader", "FileOptions"], Transcript],
    file: Path,
    request: Request,
    output: Output,
    default_format: str,
    also_read: Sequence[Path] = (),
) -> None:
    """Check the output, `ask` the model about the file, and write its answer."""
    writer = Writer(output, [InputFile(file, file.stem)], default_format, also_read)
    if (path := writer.paths[0]) is not None:
        check_output(path, output.overwrite)
    with interruptible(), progress("reading") as show:
        found = ask(request.load(), request.file_options(show))
    writer.write(found, file, path, nearest=True)
