"""The `lipread` command."""

import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import lipread
from lipread.cli import commands
from lipread.cli.console import report, show_log
from lipread.errors import LipreadError


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lipread {lipread.__version__}")
        raise typer.Exit


def _start(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Turn video of a talking face into text, and train the models that do it."""
    show_log()


def build_app(wanted: str | None = None) -> typer.Typer:
    """The application. Naming the command that will run spares importing the others."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_start)
    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
    for name in [modules[wanted]] if wanted in modules else modules.values():
        app.add_typer(importlib.import_module(f"{commands.__name__}.{name}").app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    # Python's last search for garbage would add nearly a tenth to a short command.
    atexit.register(gc.freeze)
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="lipread")
    except (LipreadError, OSError) as error:
        report(error)
        sys.exit(1)
    except KeyboardInterrupt:  # while the command was imported; Typer takes any later one
        sys.exit(130)
