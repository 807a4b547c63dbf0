"""Packets become timed pictures and timed sound."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any, cast

import av
import numpy as np
from av.filter import Graph

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.media.picture import Picture
from lipread.media.planes import DecodedPicture, Layout
from lipread.media.sound import Downmixer

_LOWEST_SAMPLE_RATE = 2000
_LONGEST_PIECE_S = 0.5
# Containers round their timestamps by less than this.
_MAX_SLIP_S = 0.002

Packets = Iterable["av.Packet[Any]"]


def decode(packets: Packets, stream: Any, on_damage: Callable[[float], None]) -> Iterator[Any]:
    """Every frame that can be decoded. `on_damage` is given the time of each that cannot."""
    tick, stamp = float(stream.time_base or 0), 0
    end = av.Packet()
    end.time_base = stream.time_base
    for packet in chain(packets, [end]):
        stamp = packet.pts or packet.dts or stamp
        if packet.is_corrupt:
            on_damage(stamp * tick)
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            on_damage(stamp * tick)
            continue
        for frame in frames:
            if frame.is_corrupt:
                on_damage((frame.pts or stamp) * tick)
            yield frame


def sparing(packets: Packets, stream: av.VideoStream, origin: float, frame_rate: int) -> Packets:
    """Have the decoder skip frames that no tick will show and no other frame is built on."""
    tick, interval = float(stream.time_base or 0), frame_interval(stream)
    previous = None
    for packet in packets:
        unwanted = False
        if packet.pts is not None and packet.dts is not None and previous is not None:
            steady = (packet.dts - previous) * tick < 1.2 * interval
            off_tick = abs(math.remainder(packet.pts * tick - origin, 1 / frame_rate))
            unwanted = steady and off_tick > 0.55 * interval
        stream.codec_context.skip_frame = "NONREF" if unwanted else "DEFAULT"
        previous = packet.dts
        yield packet


def frame_interval(stream: av.VideoStream) -> float:
    """The seconds between two frames, by the rate that the stream claims."""
    return 1 / max(float(stream.guessed_rate or 25), 1)


def from_keyframe(packets: Packets, start: float) -> Packets:
    """Drop the packets that are not needed to decode the time `start`."""
    packets = iter(packets)
    needed: list[av.Packet[Any]] = []
    for packet in packets:
        if packet.pts is None or packet.pts * packet.time_base > start:
            return chain(needed, [packet], packets)
        if packet.is_keyframe:
            needed.clear()
        needed.append(packet)
    return needed


def timed_pictures(
    frames: Iterable[av.VideoFrame], stream: av.VideoStream, origin: float
) -> Iterator[tuple[float, Picture]]:
    """Seconds from `origin`, and the picture. Frames that lack a time follow at the stream's rate."""
    interval = frame_interval(stream)
    aspect = float(stream.sample_aspect_ratio or 1)
    time, layout = -interval, None
    if stream.container.format.name == "avi":
        frames = _timed_by_decoding(frames, stream)
    for _, alike in groupby(frames, lambda frame: (frame.width, frame.height, frame.format.name)):
        for position, frame in enumerate(_deinterlace(alike)):
            if layout is None or position == 0:
                layout = Layout(frame, aspect, layout)
            time = time + interval if (stamp := frame.time) is None else stamp - origin
            yield time, DecodedPicture(frame, layout)


def _timed_by_decoding(frames: Iterable[av.VideoFrame], stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """AVI stores no times for showing frames, and FFmpeg's guesses are wrong where frames are reordered."""
    for frame in frames:
        frame.pts = None if frame.dts is None else frame.dts - stream.codec_context.reorder_depth
        yield frame


def _deinterlace(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    for first in frames:
        if first.interlaced_frame:
            break
        yield first
    else:
        return
    graph = Graph()
    source = graph.add_buffer(
        width=first.width, height=first.height, format=first.format, time_base=first.time_base
    )
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
    graph.configure()
    for frame in chain([first], frames, [None]):
        graph.vpush(frame)
        try:
            while True:
                yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            continue


def timed_sound(frames: Iterable[av.AudioFrame], origin: float) -> Iterator[tuple[float, Floats]]:
    """Seconds from `origin`, and a piece of mono sound at 16 kHz."""
    time = 0.0
    # A damaged header can give a rate so low that a moment of sound would be stretched into hours.
    frames = (frame for frame in frames if frame.sample_rate >= _LOWEST_SAMPLE_RATE)
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        first = next(alike)
        layout = _mixing_layout(first.layout)
        # It keeps a mix of channels within full scale only when it makes integers.
        resampler, downmix = av.AudioResampler("s16", layout, SAMPLE_RATE), Downmixer(layout.name == "3.0")
        for frame in chain(_joined(chain([first], alike)), [None]):
            for piece in resampler.resample(frame):
                time = time if (stamp := piece.time) is None else stamp - origin
                samples = np.frombuffer(
                    cast(bytes, piece.planes[0]), np.int16, piece.samples * layout.nb_channels
                )
                yield (
                    time,
                    downmix(
                        np.divide(samples.reshape(piece.samples, -1).T, 32768, dtype=np.float32, order="C")
                    ),
                )
                time += piece.samples / SAMPLE_RATE


def _mixing_layout(layout: av.AudioLayout) -> av.AudioLayout:
    """The channels that FFmpeg is to leave for `Downmixer`."""
    # It would guess what unnamed channels are for, and drop some of a field recorder's microphones.
    if layout.name.endswith(" channels") or layout.nb_channels == 1:
        return layout
    return av.AudioLayout("3.0" if any(channel.name == "FC" for channel in layout.channels) else "stereo")


def _joined(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Frames that follow each other exactly, as longer ones. Resampling costs most for each call."""
    fifo, head = av.AudioFifo(), None
    for frame in chain(frames, [None]):
        if head is not None and (frame is None or not _continues(frame, head, fifo.samples)):
            if joined := fifo.read():
                joined.pts = head.pts
                yield joined
            head = None
        if frame is not None:
            head, stamp = head or frame, frame.pts
            # The queue would refuse a gap in the timestamps.
            frame.pts = None
            fifo.write(frame)
            frame.pts = stamp


def _continues(frame: av.AudioFrame, head: av.AudioFrame, samples: int) -> bool:
    seconds, start, time = samples / head.sample_rate, head.time, frame.time
    if seconds >= _LONGEST_PIECE_S or start is None or time is None:
        return False
    return abs(start + seconds - time) < _MAX_SLIP_S
