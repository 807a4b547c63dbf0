"""What a topic is written with. Only the standard library is used, since peers import this too.

A topic is a module of this package with a function `rows(bench)` that yields `Row`s.
"""

import hashlib
import json
import os
import subprocess
import sys
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
CACHE = ROOT / "build" / "benchmarks"


class Unavailable(Exception):
    """A topic cannot be measured on this machine. The message says what is missing."""


@dataclass(frozen=True)
class Bench:
    # Smaller inputs and one repeat: enough to see that everything runs.
    quick: bool = False
    # Inputs that a topic makes are kept here between runs.
    cache: Path = CACHE

    @property
    def shared(self) -> Path:
        """The folder of real video."""
        folder = os.environ.get("LIPREAD_SHARED")
        if not folder or not Path(folder).is_dir():
            raise Unavailable("LIPREAD_SHARED does not name the folder of real video")
        return Path(folder).resolve()


@dataclass(frozen=True)
class Call:
    """A function in a fresh process. `prepare(**arguments)` is not timed, and returns the work that is.

    The work is run once to warm up. If it returns a string, that is shown as a note. Arguments travel
    as JSON. With `peers`, the process runs in an environment that holds those packages and not lipread.
    """

    name: str
    prepare: Callable[..., Callable[[], object]]
    arguments: dict[str, Any] = field(default_factory=dict)
    peers: Sequence[str] = ()

    def command(self, repeats: int) -> list[str]:
        target = [self.prepare.__module__, self.prepare.__name__, json.dumps(self.arguments, default=str)]
        return [python_with(self.peers), "-m", "benchmarks.stopwatch", "call", str(repeats), *target]


@dataclass(frozen=True)
class Process:
    """Python with these arguments, timed from its start to its exit."""

    name: str
    arguments: Sequence[str | Path]
    peers: Sequence[str] = ()

    def command(self, repeats: int) -> list[str]:
        return [python_with(self.peers), *map(str, self.arguments)]


@dataclass(frozen=True)
class Row:
    title: str
    ours: Call | Process
    baselines: Sequence[Call | Process] = ()
    # Compare processor time, summed over threads and child processes, in place of wall time.
    cpu: bool = False
    repeats: int = 3


def python_with(peers: Sequence[str]) -> str:
    """An interpreter that has these packages, installed on first use. Without any, this one."""
    if not peers:
        return sys.executable
    folder = CACHE / f"peers-{hashlib.sha256(' '.join(sorted(peers)).encode()).hexdigest()[:8]}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        print(f"installing {', '.join(peers)} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *peers]).returncode:
            raise Unavailable(f"{', '.join(peers)} could not be installed")
        installed.touch()
    return str(python)
