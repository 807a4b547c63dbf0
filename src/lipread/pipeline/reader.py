"""A file of any length, or a live stream, becomes timed text."""

import logging
import os
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from lipread.errors import MediaError, NoFaceError
from lipread.face.clip import NO_FACE
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.media.clock import Frame
from lipread.media.container import naming
from lipread.media.decode import Media
from lipread.pipeline.framing import MouthPosition, mouth_positions
from lipread.pipeline.prefetch import prefetch
from lipread.pipeline.selection import Matcher, Plan, make_plan
from lipread.pipeline.stream import Stream
from lipread.pipeline.transcriber import Scene
from lipread.recognisers.model import ClipReader
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Modality
from lipread.text.transcript import Segment, Transcript

logger = logging.getLogger(__name__)

Source = str | os.PathLike[str]
# Seconds read so far, and the file's duration if it states one. Raising from it cancels the reading.
Progress = Callable[[float, float | None], None]
Watch = Callable[[MouthPosition], None]

# Decoding, tracking and reading each have a thread. In frames: decoded ones are large, tracked ones small.
_DECODED_AHEAD, _TRACKED_AHEAD = 6, 100
_LARGE_PICTURE, _LEAST_SHARE = 1920 * 1080, 0.1


class Reader:
    """Made by `lipread.load`. It keeps nothing between calls, so threads may share it.

    With `threads=1`, a file is decoded, tracked and read by the calling thread alone.
    """

    def __init__(
        self, clips: ClipReader, matcher: Matcher | None = None, *, threads: int | None = None
    ) -> None:
        self.clips, self.matcher, self._threads = clips, matcher, threads

    @property
    def info(self) -> ModelInfo:
        return self.clips.info

    def with_matcher(self, matcher: Matcher) -> "Reader":
        return Reader(self.clips, matcher, threads=self._threads)

    def with_phrases(self, book: Source, min_confidence: float | None = None) -> "Reader":
        """A reader that answers with the phrases of a book, in place of the model's words."""
        from lipread.phrases.recogniser import load_matcher

        return self.with_matcher(load_matcher(Path(book), min_confidence))

    def transcribe(
        self,
        path: Source,
        *,
        modality: Modality = "auto",
        face: int | None = None,
        cropped: bool = False,
        progress: Progress | None = None,
        watch: Watch | None = None,
    ) -> Transcript:
        """Read every face that speaks, or only `face`. `cropped` says that the picture is only a mouth."""
        found = self.segments(
            path, modality=modality, face=face, cropped=cropped, progress=progress, watch=watch
        )
        return Transcript(tuple(found))

    def segments(
        self,
        path: Source,
        *,
        modality: Modality = "auto",
        face: int | None = None,
        cropped: bool = False,
        progress: Progress | None = None,
        watch: Watch | None = None,
    ) -> Generator[Segment]:
        """The segments of `transcribe`, in order of their start, as the file is read."""
        media = Media(Path(path))
        name = os.fspath(path)
        plan = make_plan(self.matcher or self.clips, modality, face, name, media.has_video, media.has_audio)
        if modality == "auto" and not media.has_video and "video" in self.info.streams:
            logger.info("%s: there is no picture, so the sound is read", name)
        return self._read(media, plan, cropped, progress, watch)

    def stream(
        self,
        *,
        modality: Modality = "auto",
        face: int | None = None,
        cropped: bool = False,
        sound: bool = False,
        watch: Watch | None = None,
    ) -> Stream:
        """Begin reading live. `sound` promises calls of `push_sound`, as do the modalities that need it."""
        sound = sound or modality in ("audio", "both")
        plan = make_plan(self.matcher or self.clips, modality, face, "the stream", True, sound)
        return Stream(plan, cropped, watch)

    def _read(
        self, media: Media, plan: Plan, cropped: bool, progress: Progress | None, watch: Watch | None
    ) -> Generator[Segment]:
        scene, rate = Scene(plan, live=False), plan.frame_rate
        held: list[Segment] = []
        with closing(self._track(media, plan, cropped)) as frames:
            for frame in frames:
                if progress is not None and frame.index % rate == 0:
                    progress(frame.index / rate, media.duration)
                if watch is not None:
                    for position in mouth_positions(frame, frame.index / rate, plan.crop):
                        watch(position)
                held += (caption.segment for caption in scene.push(frame))
                if held:
                    held.sort(key=_start)
                    while held and held[0].start <= scene.settled:
                        yield held.pop(0)
        held += (caption.segment for caption in scene.finish())
        _check_faces(scene, plan, media.path)
        yield from sorted(held, key=_start)

    def _track(self, media: Media, plan: Plan, cropped: bool) -> Generator[MouthFrame]:
        tracker = MouthTracker(plan.crop, plan.frame_rate, cropped=cropped)
        frames = media.frames(plan.frame_rate, video=plan.lips, sound=plan.sound, threads=self._threads)
        with naming(media.path), closing(frames):
            if self._threads == 1:
                yield from tracker.track(frames)
                return
            with closing(prefetch(frames, _DECODED_AHEAD, _share_of_large)) as decoded:
                yield from prefetch(tracker.track(decoded), _TRACKED_AHEAD)


def _share_of_large(frame: Frame) -> float:
    """More small pictures fit in memory, and threads that hand over less often wait less."""
    pixels = frame.picture.width * frame.picture.height if frame.picture else 0
    return min(max(pixels / _LARGE_PICTURE, _LEAST_SHARE), 1)


def _start(segment: Segment) -> float:
    return segment.start


def _check_faces(scene: Scene, plan: Plan, path: Path) -> None:
    if plan.lips and not scene.face_count:
        if not (plan.voice and scene.heard_something):
            raise NoFaceError(f"{path}: {NO_FACE}")
        logger.warning("%s: no face was found, so the sound was read", path)
    elif plan.lips and scene.read_unseen_voice:
        logger.info("%s: some speech belongs to no face in view, and was read from the sound alone", path)
    elif plan.face is not None and plan.face >= scene.face_count:
        known = "only face 0" if scene.face_count == 1 else f"faces 0 to {scene.face_count - 1}"
        raise MediaError(f"{path}: there is no face {plan.face}; it has {known}")
