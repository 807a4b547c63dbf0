"""Whatever holds a recording, behind one interface: a path, bytes, a binary file, or arrays."""

import os
from collections.abc import Generator
from typing import Protocol, runtime_checkable

from lipread.errors import MediaError
from lipread.media.clock import Frame
from lipread.media.container import Encoded
from lipread.media.decode import Media


@runtime_checkable
class MediaSource(Protocol):
    """`Media` and `ArrayMedia` are the two kinds."""

    # What messages call it.
    name: str
    has_video: bool
    has_audio: bool
    # In seconds, where it is known.
    duration: float | None
    # That of its own pictures, if it has any.
    frame_rate: float | None
    # Whether reading from a later start avoids going through all that comes before it.
    seeks: bool
    # What has been found wrong with it so far, such as damage. Each is also logged, once.
    warnings: list[str]

    def frames(
        self,
        frame_rate: int,
        *,
        video: bool = True,
        sound: bool = True,
        start: float = 0.0,
        stop: float | None = None,
        threads: int | None = None,
    ) -> Generator[Frame]:
        """Every tick from `start` to `stop`, in seconds. It may be called again, even while it runs."""
        ...


Source = Encoded | MediaSource


def open_source(source: Source) -> MediaSource:
    """Open a path, bytes or a file object for reading."""
    if isinstance(source, MediaSource):
        return source
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read"):
        return Media(source)
    raise MediaError(
        f"cannot read a {type(source).__name__}: give a path, bytes, a binary file, "
        "or ArrayMedia(frames, frame_rate)"
    )
