import logging
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from lipread.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and nohup a hang-up. The programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def shared():
    """The folder of real video and golden vectors, which is not part of the repository."""
    folder = os.environ.get("LIPREAD_SHARED")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    stop = pytest.fail if os.environ.get("LIPREAD_REQUIRE_SHARED") else pytest.skip
    return stop("LIPREAD_SHARED does not name the folder of real video and golden vectors")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run the real command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    # A command sends the package's log to standard error, and later tests expect a library's behaviour.
    logger = logging.getLogger("lipread")
    handlers, level, propagate = logger.handlers[:], logger.level, logger.propagate
    yield run
    logger.handlers, logger.propagate = handlers, propagate
    logger.setLevel(level)
