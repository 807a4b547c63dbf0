"""Opening a file safely, and reading its packets in spite of damage."""

import io
import logging
import math
import os
import shutil
import stat
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition, Stream

from lipread.errors import MediaError
from lipread.files import StrPath

log = logging.getLogger(__name__)

# Formats that open other files or addresses, or that take text for a picture.
_REFUSED = {"hls", "dash", "concat", "imf", "sdp", "rtp", "rtsp", "sap", "vobsub", "image2", "tty", "bin"}
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": ",".join(av.formats_available - _REFUSED)}
_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"[playlist]", b"v=0")
# A longer leap in the timestamps, in seconds, is taken for a fault and closed. Broadcast formats
# restart their clocks where recordings were joined, so less is believed of them.
_LONGEST_GAP = 600.0
_LONGEST_BROADCAST_GAP = 10.0
# No frame is shown this long after it is decoded.
_LONGEST_REORDERING = 10.0


Encoded = StrPath | bytes | bytearray | memoryview | IO[bytes]


class MediaFile:
    """A path, bytes or a binary file object, which can be opened many times at once."""

    def __init__(self, source: Encoded) -> None:
        self._source: Path | IO[bytes]
        self._lock = threading.Lock()
        if isinstance(source, str | os.PathLike):
            self._source = Path(source)
            self.name = str(self._source)
        elif isinstance(source, bytes | bytearray | memoryview):
            self._source, self.name = io.BytesIO(source), "the bytes"
        else:
            name = getattr(source, "name", None)
            self.name = name if isinstance(name, str) else "the file object"
            with self._errors():
                self._source = self._seekable(source)

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        """Open the one file, whatever its name looks like, and nothing that it points at."""
        source = self._source
        with self._errors():
            if not (head := self._head()):
                raise MediaError("the file is empty")
            target = f"file:{source.absolute()}" if isinstance(source, Path) else _Cursor(source, self._lock)
            try:
                container = av.open(target, "r", container_options=_OPTIONS)
            except av.FFmpegError as error:
                raise MediaError(_why_unreadable(head)) from error
        with container:
            yield container

    def _head(self) -> bytes:
        source = self._source
        if isinstance(source, Path) and not stat.S_ISREG(source.stat().st_mode):
            raise MediaError("a folder, not a file" if source.is_dir() else "not a regular file")
        with source.open("rb") if isinstance(source, Path) else _Cursor(source, self._lock) as file:
            return file.read(256)

    def _seekable(self, file: IO[bytes]) -> IO[bytes]:
        if not isinstance(file.read(0), bytes):
            raise MediaError('it is open as text; open it with "rb"')
        if hasattr(file, "seekable") and file.seekable():
            return file
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        shutil.copyfileobj(file, copy)
        return copy

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with naming(self.name):
            try:
                yield
            # A closed file raises ValueError.
            except (OSError, ValueError) as error:
                raise MediaError(getattr(error, "strerror", None) or str(error)) from error


class _Cursor(io.RawIOBase):
    """A position of its own in a file object that others are reading too."""

    def __init__(self, file: IO[bytes], lock: threading.Lock) -> None:
        self._file, self._lock, self._position = file, lock, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            with self._lock:
                self._file.seek(0, os.SEEK_END)
                offset += self._file.tell()
        elif whence == os.SEEK_CUR:
            offset += self._position
        # FFmpeg takes a negative result for a refusal. Damage can make it ask for any place.
        self._position = offset if offset >= 0 else self._position
        return max(offset, -1)


@contextmanager
def naming(name: StrPath) -> Iterator[None]:
    """Put a source's name before a complaint from code that sees only its frames."""
    try:
        yield
    except MediaError as error:
        if str(error).startswith(f"{name}: "):
            raise
        raise type(error)(f"{name}: {error}") from error


def _why_unreadable(head: bytes) -> str:
    if head[4:8] == b"ftyp":
        return "its index is missing or damaged, as when a recording or a download is cut short"
    if any(mark in head for mark in _PLAYLIST_MARKS):
        return "a playlist, which is never followed; name the video file itself"
    return "not a video or sound file, or damaged at its start"


def streams_of(container: InputContainer, kind: str) -> list[Stream]:
    """The one that a player would choose comes first. Cover art is not video."""
    streams = [
        stream
        for stream in container.streams
        if stream.type == kind and not stream.disposition & Disposition.attached_pic
    ]
    return sorted(streams, key=lambda stream: not stream.disposition & Disposition.default)


def main_stream(container: InputContainer, kind: str) -> Stream | None:
    """The stream of this kind that a player would choose."""
    return next(iter(streams_of(container, kind)), None)


def restarts_clock(container: InputContainer) -> bool:
    """Whether the format lets its timestamps jump, as a broadcast stream does."""
    return bool(container.format.flags & Flags.ts_discont.value)


class Damage:
    """Warns of each kind of damage to a file once."""

    def __init__(self, name: str, *, quiet: bool = False) -> None:
        self._name, self._quiet = name, quiet
        self.warnings: list[str] = []
        self._told: set[str] = set()

    def at(self, seconds: float) -> None:
        """Warn of damage at this time."""
        self._tell("the file is damaged at %.1f s; what can be decoded is read", max(seconds, 0))

    def breaks_off(self, seconds: float) -> None:
        """Warn that the file ends early."""
        self._tell("the file breaks off at %.1f s; only the part before that is read", max(seconds, 0))

    def undecodable(self, part: str) -> None:
        """Warn that the picture or the sound cannot be decoded at all."""
        self._tell("its %s cannot be decoded", part)

    def _tell(self, message: str, detail: object) -> None:
        if not self._quiet and message not in self._told:
            self._told.add(message)
            self.warnings.append(warning := f"{self._name}: {message % detail}")
            log.warning("%s", warning)


def read_packets(
    container: InputContainer, wanted: Stream, origin: float, damage: Damage, sought: float | None = None
) -> Iterator["av.Packet[Any]"]:
    """One stream's packets, with timestamps that run on across joins.

    The other streams are watched too, so that all are moved alike and the file's true end is known.
    """
    streams = tuple(stream for stream in container.streams if stream.type in ("video", "audio", "subtitle"))
    if restarts_clock(container):
        timeline = _Timeline(origin, _LONGEST_BROADCAST_GAP)
    else:
        timeline = _Timeline(origin, _LONGEST_GAP, believed=sought or origin)
    try:
        for packet in container.demux(streams):
            if packet.size:
                timeline.place(packet)
                if packet.stream_index == wanted.index:
                    yield packet
    # PyAV raises IndexError when damage makes a new stream appear.
    except (av.FFmpegError, IndexError):
        damage.breaks_off(timeline.end - origin)
        return
    # Sound alone often has a length that is only a guess from its bit rate.
    if main_stream(container, "video") and not restarts_clock(container):
        promised = (container.duration or 0) / av.time_base
        if timeline.end - min(origin, 0) < promised - 0.5:
            damage.breaks_off(timeline.end - origin)


class _Timeline:
    def __init__(self, origin: float, longest_gap: float, believed: float = -math.inf) -> None:
        self.end = origin
        # No time up to this one is a leap, since the reader asked to go there.
        self._believed = believed
        self._longest_gap = longest_gap
        # What is added to the timestamps after each leap. Every stream meets the same leaps in turn.
        self._offsets = [0.0]
        self._leaps: dict[int, int] = {}
        self._latest: dict[int, float] = {}
        # Seconds per unit of each stream's timestamps. PyAV takes long to say.
        self._ticks: dict[int, float] = {}

    def place(self, packet: "av.Packet[Any]") -> None:
        stamp = packet.pts if packet.dts is None else packet.dts
        if stamp is None:
            return
        stream = packet.stream_index
        tick = self._ticks.get(stream) or self._ticks.setdefault(stream, float(packet.time_base))
        if packet.pts is not None and abs(packet.pts - stamp) * tick > _LONGEST_REORDERING:
            packet.pts = stamp
        earliest, latest = (
            self._latest.get(stream, -math.inf) - 1,
            max(self.end, self._believed) + self._longest_gap,
        )
        leaps = self._leaps.get(stream, len(self._offsets) - 1)
        while leaps < len(self._offsets) and not earliest <= stamp * tick + self._offsets[leaps] <= latest:
            leaps += 1
        if leaps == len(self._offsets):
            self._offsets.append(self.end - (stamp if packet.pts is None else packet.pts) * tick)
        self._leaps[stream], time = leaps, stamp * tick + self._offsets[leaps]
        self._latest[stream] = time
        if shift := round(self._offsets[leaps] / tick):
            packet.pts, packet.dts = (None if at is None else at + shift for at in (packet.pts, packet.dts))
        shown = time if packet.pts is None else packet.pts * tick
        self.end = max(self.end, min(shown + (packet.duration or 0) * tick, time + self._longest_gap))
