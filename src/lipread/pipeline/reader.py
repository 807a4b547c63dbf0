"""A file of any length, or a live stream, becomes timed text."""

import logging
import os
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path

from lipread.activity.voice import holds_speech
from lipread.errors import MediaError, NoFaceError
from lipread.face.clip import NO_FACE
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.media.clock import Frame
from lipread.media.container import naming
from lipread.media.decode import Media
from lipread.pipeline.framing import MouthPosition, mouth_positions
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.prefetch import prefetch
from lipread.pipeline.selection import Selection, select_streams, wanted_streams
from lipread.pipeline.stream import Stream
from lipread.pipeline.transcriber import Transcriber
from lipread.recognisers.protocol import Recogniser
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

    `for_speech`, if given, takes the place of `recogniser` for any input whose sound holds speech.
    With `threads=1`, a file is decoded, tracked and read by the calling thread alone.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        *,
        for_speech: Recogniser | None = None,
        min_confidence: float | None = None,
        options: PipelineOptions | None = None,
        threads: int | None = None,
    ) -> None:
        self.recogniser, self.for_speech = recogniser, for_speech
        self._min_confidence, self._options, self._threads = (
            min_confidence,
            options or PipelineOptions(),
            threads,
        )

    def with_recogniser(self, recogniser: Recogniser, min_confidence: float | None = None) -> "Reader":
        """A reader with this one's settings, and with its threshold unless another is given."""
        threshold = self._min_confidence if min_confidence is None else min_confidence
        return Reader(recogniser, min_confidence=threshold, options=self._options, threads=self._threads)

    def with_phrases(self, book: Source, min_confidence: float | None = None) -> "Reader":
        """A reader that answers with the phrases of a book, in place of the model's words."""
        from lipread.phrases.recogniser import load_phrases

        return self.with_recogniser(load_phrases(book), min_confidence)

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
        media = Media(Path(path))
        selection = self.select(media, modality, face)
        segments = tuple(self._read(media, selection, cropped, progress, watch))
        mostly_unsure = 2 * sum(segment.sure for segment in segments) < len(segments)
        return Transcript(segments, advice=selection.spec.advice if mostly_unsure else None)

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
        return self._read(media, self.select(media, modality, face), cropped, progress, watch)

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
        recogniser = self._choose(modality, lambda: sound)
        selection = select_streams(recogniser, modality, face, "the stream", picture=True, sound=sound)
        return self.open_stream(selection, cropped, watch)

    def open_stream(self, selection: Selection, cropped: bool, watch: Watch | None = None) -> Stream:
        return Stream(selection, partial(self._transcriber, selection, live=True), cropped, watch)

    def check(self, modality: Modality, face: int | None) -> None:
        """Refuse choices that no input could satisfy."""
        wanted_streams(self._choose(modality, lambda: False).spec, modality, face)

    def select(self, media: Media, modality: Modality, face: int | None) -> Selection:
        """The recogniser and the streams with which a file is read."""
        recogniser, name = self._choose(modality, partial(self._holds_speech, media)), str(media.path)
        selection = select_streams(
            recogniser, modality, face, name, picture=media.has_video, sound=media.has_audio
        )
        if modality == "auto" and not media.has_video and "video" in recogniser.spec.streams:
            logger.info("%s: there is no picture, so the sound is read", name)
        return selection

    def _choose(self, modality: Modality, holds_speech: Callable[[], bool]) -> Recogniser:
        if self.for_speech and (modality == "audio" or (modality == "auto" and holds_speech())):
            return self.for_speech
        return self.recogniser

    def _holds_speech(self, media: Media) -> bool:
        rate = self.recogniser.spec.frame_rate
        if not media.has_audio:
            return False
        with closing(media.frames(rate, video=False)) as frames:
            return holds_speech((frame.sound for frame in frames), rate, self._options.activity.voice)

    def _transcriber(self, selection: Selection, *, live: bool) -> Transcriber:
        return Transcriber(selection, self._options, self._min_confidence, live=live)

    def _read(
        self,
        media: Media,
        selection: Selection,
        cropped: bool,
        progress: Progress | None,
        watch: Watch | None,
    ) -> Generator[Segment]:
        transcriber, rate = self._transcriber(selection, live=False), selection.spec.frame_rate
        held: list[Segment] = []
        with closing(self._track(media, selection, cropped)) as frames:
            for frame in frames:
                if progress is not None and frame.index % rate == 0:
                    progress(frame.index / rate, media.duration)
                if watch is not None:
                    for position in mouth_positions(frame, frame.index / rate, selection.spec.crop):
                        watch(position)
                held += (caption.segment for caption in transcriber.push(frame))
                if held:
                    held.sort(key=_start)
                    while held and held[0].start <= transcriber.settled_s:
                        yield held.pop(0)
        held += (caption.segment for caption in transcriber.finish())
        _check_faces(transcriber, selection, media.path)
        yield from sorted(held, key=_start)

    def _track(self, media: Media, selection: Selection, cropped: bool) -> Generator[MouthFrame]:
        spec = selection.spec
        tracker = MouthTracker(spec.crop, spec.frame_rate, cropped=cropped)
        frames = media.frames(
            spec.frame_rate, video=selection.faces, sound=selection.sound, threads=self._threads
        )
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


def _check_faces(transcriber: Transcriber, selection: Selection, path: Path) -> None:
    count = transcriber.face_count
    if not count and (selection.lips or selection.face is not None):
        if selection.face is not None or not (selection.separable and transcriber.heard_voice):
            raise NoFaceError(f"{path}: {NO_FACE}")
        logger.warning("%s: no face was found, so the sound was read", path)
    elif selection.face is not None and selection.face >= count:
        known = "only face 0" if count == 1 else f"faces 0 to {count - 1}"
        raise MediaError(f"{path}: there is no face {selection.face}; it has {known}")
    elif selection.lips and transcriber.read_off_screen:
        logger.info("%s: some speech belongs to no face in view, and was read from the sound alone", path)
