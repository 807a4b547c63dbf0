"""A camera, or a file that stands in for one, feeds a stream as fast as it can keep up."""

import logging
import queue
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lipread.arrays import Floats
from lipread.errors import MediaError
from lipread.face.clip import NO_FACE
from lipread.media.camera import camera_pictures
from lipread.media.decode import Media
from lipread.media.picture import Picture
from lipread.pipeline.reader import Reader
from lipread.pipeline.selection import Plan, make_plan
from lipread.pipeline.stream import LONGEST_GAP, Stream
from lipread.pipeline.transcriber import Caption
from lipread.runtime.network import Modality

logger = logging.getLogger(__name__)

# In seconds. A backlog is dropped whole, and the gap is long enough that the stream does not fill it.
LONGEST_BACKLOG = 1.25 * LONGEST_GAP
LONGEST_WAIT = 10.0


class Moment(NamedTuple):
    time: float
    picture: Picture | None
    sound: Floats | None = None


def follow(
    reader: Reader,
    source: int | Path,
    modality: Modality = "auto",
    face: int | None = None,
    cropped: bool = False,
) -> Iterator[tuple[list[Caption], str | None]]:
    """The new captions and the framing hint at each moment of a camera, given by number, or of a file.

    Ctrl-C ends the source, and what has been seen is still read.
    """
    choose = partial(make_plan, reader.matcher or reader.clips, modality, face)
    if isinstance(source, int):
        name = f"camera {source}"
        plan, moments = choose(name, picture=True, sound=False), _film(source)
    else:
        name, media = str(source), Media(source)
        plan = choose(name, picture=media.has_video, sound=media.has_audio)
        moments = _play(media, plan)
    faces: set[int] = set()
    stream = Stream(plan, cropped, lambda position: faces.add(position.face))
    with closing(keep_up(moments, name)) as latest:
        for moment in latest:
            captions = [] if moment.picture is None else stream.push(moment.picture, moment.time)
            if moment.sound is not None:
                captions += stream.push_sound(moment.sound, moment.time)
            yield captions, stream.hint
    yield stream.finish(), None
    if plan.lips and not faces:
        logger.warning("%s: %s", name, NO_FACE)


def _film(camera: int) -> Generator[Moment]:
    with closing(camera_pictures(camera)) as pictures:
        yield from (Moment(*shot) for shot in pictures)


def _play(media: Media, plan: Plan) -> Generator[Moment]:
    """A file at its real speed."""
    began = time.monotonic()
    with closing(media.frames(plan.frame_rate, video=plan.lips, sound=plan.sound, threads=1)) as frames:
        for frame in frames:
            due = frame.index / plan.frame_rate
            time.sleep(max(began + due - time.monotonic(), 0))
            yield Moment(due, frame.picture, frame.sound)


def keep_up(source: Generator[Moment], name: str, longest_wait: float = LONGEST_WAIT) -> Generator[Moment]:
    """Read a source on a thread of its own, and skip ahead whenever the caller has fallen behind."""
    backlog = _Backlog()
    # A daemon, because nothing can interrupt a driver that never answers.
    threading.Thread(target=backlog.fill, args=[source], daemon=True).start()
    try:
        while True:
            try:
                item = backlog.items.get(timeout=longest_wait)
            except KeyboardInterrupt:
                return
            except queue.Empty:
                raise MediaError(f"{name}: no picture has come for {longest_wait:g} seconds") from None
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
            if not isinstance(oldest, Moment) or now - oldest.time <= LONGEST_BACKLOG:
                return
            self.items.queue.clear()
        if not self._warned:
            self._warned = True
            logger.warning("this machine is falling behind, so some of the video is skipped")
