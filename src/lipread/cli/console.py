"""The terminal: results on standard output, and warnings, errors and progress bars on standard error."""

import io
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lipread.zoo.downloads import bar_console


def say(message: str) -> None:
    """Print one line. Control characters, which a file name may hold, never reach the terminal."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
    print(line, file=sys.stderr, flush=True)


def report(error: Exception) -> None:
    """Print an error as one line."""
    if isinstance(error, OSError) and error.strerror:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error.strerror}")
    else:
        say(f"error: {error}")


class _LineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_log() -> None:
    """Send the package's log to standard error, a line for each message."""
    logger = logging.getLogger("lipread")
    logger.handlers = [_LineHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


@contextmanager
def progress(label: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yield `update(done, total)`, which draws a bar on a terminal and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=bar_console(), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def interruptible(stop: Callable[[], None] | None = None) -> Iterator[None]:
    """Let a first Ctrl-C call `stop`, or raise. A second kills, since busy threads cannot be unwound."""

    def first(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if stop is None:
            raise KeyboardInterrupt
        stop()

    usual = signal.getsignal(signal.SIGINT)
    if usual is not signal.default_int_handler or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, first)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def write_out(text: str) -> None:
    """Write to standard output in UTF-8 whatever the locale, since speech can be in any language."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    print(text, end="", flush=True)
