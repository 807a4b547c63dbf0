"""The errors that users can act on. The commands print them as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class LipreadError(Exception):
    """Something that the user supplied cannot be used. The message names it, and the cause."""


class MediaError(LipreadError):
    """A video, a sound file or a camera cannot be read."""


class NoFaceError(MediaError):
    """The picture is needed, and no face is in it."""


class ModelError(LipreadError):
    """A model folder or a checkpoint cannot be found or loaded."""


class DownloadError(ModelError):
    """A model had to be downloaded, and could not be."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LipreadError(
            f"{purpose} needs the [{extra}] extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in a checkout of lipread'
        ) from error


def describe_invalid(error: "ValidationError") -> str:
    """Pydantic's first complaint, on one line."""
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    reason = (
        "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
    )
    return f"{key}: {reason}" if key else reason
