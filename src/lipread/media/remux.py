"""Copying a video into a new file, packet by packet, with something added."""

import heapq
import io
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from lipread.media import streams
from lipread.media.container import Damage, MediaFile, main_stream, read_packets, streams_of
from lipread.media.encode import AAC_OPTIONS

log = logging.getLogger(__name__)

Packets = Iterator["av.Packet[Any]"]
_MUXERS = {"mkv": "matroska"}
MILLISECOND = Fraction(1, 1000)


def holds(kind: str, stream: Stream) -> bool:
    """Whether a file of a kind such as mp4 can take a stream as it is. Only the muxer knows."""
    try:
        with av.open(io.BytesIO(), "w", _MUXERS.get(kind, kind)) as trial:
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


class Remux:
    """A new file on its source's clock. Add its tracks, and then `write` them."""

    def __init__(self, source: MediaFile, scratch: Path, kind: str, stack: ExitStack) -> None:
        """`stack` closes the files."""
        self.name, self._file, self._kind, self._stack = source.name, source, kind, stack
        self.source: InputContainer = stack.enter_context(source.open())
        options = {} if kind == "mkv" else {"movflags": "+faststart"}
        self.output: OutputContainer = stack.enter_context(
            av.open(f"file:{scratch}", "w", _MUXERS.get(kind, kind), options)
        )
        self.output.metadata.update(self.source.metadata)
        self.output.set_chapters(self.source.chapters())
        self.picture = cast(av.VideoStream, main_stream(self.source, "video"))
        mains = filter(None, (self.picture, main_stream(self.source, "audio")))
        starts = (
            each.start_time * each.time_base
            for each in mains
            if each.start_time is not None and each.time_base
        )
        self.origin = float(min(starts, default=0))  # as `Media` has it, and so every transcript
        self._damage = Damage(source.name, quiet=True)  # reading it has warned already
        self._tracks: list[Packets] = []

    def add(self, packets: Packets) -> None:
        """Have `write` write these packets, of a stream that has been added to `output`."""
        self._tracks.append(packets)

    def copy(self, stream: Stream) -> None:
        """Add a stream of the source as it is. Sound that the file cannot hold becomes AAC."""
        if holds(self._kind, stream):
            copy = self.output.add_stream_from_template(stream, opaque=True)
            self.add(self._copied(stream, copy))
        elif isinstance(stream, av.AudioStream) and stream.codec_context:
            copy = self.output.add_stream("aac", 48000, AAC_OPTIONS, layout="stereo")
            self.add(self._encoded(stream, copy))
        else:
            log.warning(
                "%s: a .%s file cannot hold its %s track, which is left out",
                self.name,
                self._kind,
                stream.type,
            )
            return
        copy.metadata.update(stream.metadata)
        copy.disposition = stream.disposition & ~(
            Disposition.default if stream.type == "subtitle" else Disposition(0)
        )

    def copy_the_rest(self) -> None:
        """Add every track but the main picture."""
        for kind in ("video", "audio", "subtitle", "attachment"):
            for stream in streams_of(self.source, kind):
                if stream.index != self.picture.index:
                    self.copy(stream)

    def frames(self, stream: Stream) -> Iterator[Any]:
        """A stream of the source, decoded."""
        own, packets = self._read(stream)
        return streams.decode(packets, own, lambda seconds: None)

    def write(self, progress: Callable[[float, float | None], None]) -> None:
        """Write the tracks side by side."""
        total_s = self.source.duration / av.time_base if self.source.duration else None
        self.output.start_encoding()
        for packet in heapq.merge(*self._tracks, key=_decoding_time):
            progress(max(_decoding_time(packet), 0), total_s)
            self.output.mux(packet)

    def _read(self, stream: Stream) -> tuple[Stream, Packets]:
        """Each stream is read through its own handle, so memory does not depend on their interleaving."""
        container = self._stack.enter_context(self._file.open())
        own = container.streams[stream.index]
        return own, read_packets(container, own, self.origin, self._damage)

    def _copied(self, stream: Stream, copy: Stream) -> Packets:
        for packet in self._read(stream)[1] if stream.type != "attachment" else ():
            shift = round(self.origin / packet.time_base)
            packet.pts, packet.dts = (None if at is None else at - shift for at in (packet.pts, packet.dts))
            packet.stream = copy
            yield packet

    def _encoded(self, stream: Stream, copy: av.AudioStream) -> Packets:
        for frame in chain(self.frames(stream), [None]):
            if frame is not None and frame.pts is not None:
                frame.pts -= round(self.origin / frame.time_base)
            yield from copy.encode(frame)


def _decoding_time(packet: "av.Packet[Any]") -> float:
    return float((packet.dts or packet.pts or 0) * packet.time_base)
