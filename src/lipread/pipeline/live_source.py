"""A camera, or a file that stands in for one, feeds a stream as fast as it can keep up."""

import logging
import queue
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from lipread.arrays import Floats
from lipread.errors import MediaError
from lipread.face.mouths import NO_FACE
from lipread.media.camera import camera_pictures
from lipread.media.decode import Media
from lipread.media.picture import Picture
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.reader import Reader
from lipread.pipeline.selection import Selection
from lipread.pipeline.stream import MAX_GAP_S
from lipread.pipeline.transcriber import Caption
from lipread.runtime.network import Modality

logger = logging.getLogger(__name__)

# A backlog is dropped whole, and the gap is long enough that the stream does not fill it.
MAX_BACKLOG_S = 1.25 * MAX_GAP_S
MAX_WAIT_S = 10.0


class Moment(NamedTuple):
    """What a camera or a file gave at one time, in seconds."""

    time: float
    picture: Picture | None
    sound: Floats | None = None


class LiveSource:
    """A camera, given by number, or a file. A camera is opened at once, by the calling thread."""

    def __init__(
        self, reader: Reader, source: int | Path, modality: Modality, face: int | None, cropped: bool
    ) -> None:
        self._saw_face = self._stopped = False
        if isinstance(source, int):
            self._name = f"camera {source}"
            self.selection = reader.select_live(modality, face, self._name, sound=False)
            self._moments = _film(camera_pictures(source))
        else:
            self.selection = reader.select(media := Media(source), modality, face)
            self._name, self._moments = str(source), _play(media, self.selection)
        self._stream = reader.open_stream(self.selection, cropped, self._see)

    def stop(self) -> None:
        """End at the next moment, and read what was seen. A signal handler may call this."""
        self._stopped = True

    def __iter__(self) -> Iterator[tuple[list[Caption], str | None]]:
        """The new captions and the framing hint at each moment."""
        stream = self._stream
        with closing(keep_up(self._moments, self._name)) as latest:
            for moment in takewhile(lambda _: not self._stopped, latest):
                captions = [] if moment.picture is None else stream.push(moment.picture, moment.time)
                if moment.sound is not None:
                    captions += stream.push_sound(moment.sound, moment.time)
                yield captions, stream.hint
        yield stream.finish(), None
        if self.selection.lips and not self._saw_face:
            logger.warning("%s: %s", self._name, NO_FACE)

    def _see(self, position: MouthPosition) -> None:
        self._saw_face = True


def _film(pictures: Generator[tuple[float, Picture]]) -> Generator[Moment]:
    with closing(pictures):
        yield from (Moment(*shot) for shot in pictures)


def _play(media: Media, selection: Selection) -> Generator[Moment]:
    """A file at its real speed."""
    began, rate = time.monotonic(), selection.spec.frame_rate
    with closing(media.frames(rate, video=selection.faces, sound=selection.sound, threads=1)) as frames:
        for frame in frames:
            due = frame.index / rate
            time.sleep(max(began + due - time.monotonic(), 0))
            yield Moment(due, frame.picture, frame.sound)


def keep_up(source: Generator[Moment], name: str, max_wait_s: float = MAX_WAIT_S) -> Generator[Moment]:
    """Read a source on a thread of its own, and skip ahead whenever the caller has fallen behind."""
    backlog = _Backlog()
    # A daemon, because nothing can interrupt a driver that never answers.
    threading.Thread(target=backlog.fill, args=[source], daemon=True).start()
    try:
        while True:
            try:
                item = backlog.items.get(timeout=max_wait_s)
            except queue.Empty:
                raise MediaError(f"{name}: no picture has come for {max_wait_s:g} seconds") from None
            if isinstance(item, Exception):
                raise item
            if item is None:
                return
            yield item
    finally:
        backlog.abandoned.set()


class _Backlog:
    def __init__(self) -> None:
        # None marks the end of the source.
        self.items: queue.Queue[Moment | Exception | None] = queue.Queue()
        self.abandoned = threading.Event()
        self._warned = False

    def fill(self, source: Generator[Moment]) -> None:
        try:
            with closing(source):
                for moment in source:
                    if self.abandoned.is_set():
                        return
                    self._drop_if_stale(moment.time)
                    self.items.put(moment)
        except Exception as error:
            self.items.put(error)
        else:
            self.items.put(None)

    def _drop_if_stale(self, now: float) -> None:
        with self.items.mutex:
            oldest = self.items.queue[0] if self.items.queue else None
            if not isinstance(oldest, Moment) or now - oldest.time <= MAX_BACKLOG_S:
                return
            self.items.queue.clear()
        if not self._warned:
            self._warned = True
            logger.warning("this machine is falling behind, so some of the video is skipped")
