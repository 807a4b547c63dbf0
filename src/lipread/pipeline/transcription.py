"""One reading of one file: decoding, face tracking and recognition, each on a thread of its own."""

import logging
import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from lipread.errors import MediaError, NoFaceError
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.media.clock import Frame
from lipread.media.container import naming
from lipread.media.source import MediaSource
from lipread.pipeline.framing import MouthPosition, mouth_positions
from lipread.pipeline.prefetch import prefetch
from lipread.pipeline.selection import Selection
from lipread.pipeline.transcriber import Transcriber
from lipread.recognisers.protocol import Recogniser
from lipread.text.cueing import Layout
from lipread.text.segments import Segment
from lipread.text.transcript import Transcript

logger = logging.getLogger(__name__)

# Seconds read so far, and the file's duration if it states one. Raising from it cancels the reading.
Progress = Callable[[float, float | None], None]
Watch = Callable[[MouthPosition], None]

# Decoded frames are large. Mouths are small, so tracking can go on for as long as Whisper reads a window.
_LARGE_PICTURES_IN_BATCH, _PICTURE_BATCHES_AHEAD = 4, 6
_MOUTHS_IN_BATCH, _MOUTH_BATCHES_AHEAD = 25, 30
_LARGE_PICTURE_PIXELS = 1920 * 1080
_MIN_PICTURE_SHARE = 0.2
# A face that is never in view for this long at a time cannot be seen to say a sentence.
_SHORT_SHOT_S = 1.0


@dataclass
class Transcription:
    """One reading of a file. Iterate over it for the segments, in order of their start, as it is read."""

    media: MediaSource
    selection: Selection
    new_transcriber: Callable[[Selection], Transcriber]
    cropped: bool = False
    progress: Progress | None = None
    watch: Watch | None = None
    threads: int | None = None
    _segments: list[Segment] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)
    _face_count: int = 0
    _too_brief: str | None = None
    _why_empty: str | None = None

    def __iter__(self) -> Iterator[Segment]:
        self._segments = []
        transcriber = self.new_transcriber(self.selection)
        transcriber.keep_record()
        with closing(self._read(self.selection, transcriber)) as segments:
            for segment in segments:
                self._segments.append(segment)
                yield segment
        self._segments, self._face_count = transcriber.second_look(), transcriber.face_count

    def to_end(self) -> Transcript:
        """Read the whole file."""
        for _ in self:
            pass
        return self.transcript

    @property
    def transcript(self) -> Transcript:
        """What has been iterated over. After the last segment, the whole file decides who said each."""
        segments = tuple(self._segments)
        mostly_unsure = 2 * sum(segment.sure for segment in segments) < len(segments)
        advice = self._too_brief or (self.selection.spec.advice if segments else self._why_empty)
        heard = (each for each in segments if self.selection.sound and each.streams != "video")
        return Transcript(
            segments,
            advice if mostly_unsure or not segments else None,
            self.warnings,
            face_count=self._face_count,
            unread=tuple((each.start, each.end) for each in heard if not each.sure),
            layout=Layout(frame_rate=self.media.frame_rate),
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was amiss with the file, so far."""
        return (*self.media.warnings, *self._warnings)

    def segments(self, recogniser: Recogniser | None = None) -> Generator[Segment]:
        """The segments, with none kept. `recogniser` stands in for the one that was selected."""
        selection = self.selection.with_stand_in(recogniser) if recogniser else self.selection
        yield from self._read(selection, self.new_transcriber(selection))

    def _read(self, selection: Selection, transcriber: Transcriber) -> Generator[Segment]:
        tracker, rate = transcriber.tracker(cropped=self.cropped), selection.spec.frame_rate
        held: list[Segment] = []
        in_view: dict[int, int] = {}
        longest_in_view = frames_read = 0
        with closing(self._track(tracker)) as frames:
            for frames_read, frame in enumerate(frames, 1):
                if frames_read == 1 and selection.speech_found:
                    selection.spec.prepare()  # while the other threads track faces
                self._report(frame)
                in_view = {face: in_view.get(face, 0) + 1 for face in frame.mouths}
                longest_in_view = max([longest_in_view, *in_view.values()])
                held += (caption.segment for caption in transcriber.push(frame))
                held.sort(key=_start)
                while held and held[0].start <= transcriber.settled_s:
                    yield held.pop(0)
        held += (caption.segment for caption in transcriber.finish())
        self._check_faces(transcriber, tracker)
        if selection.lips and 0 < longest_in_view < min(_SHORT_SHOT_S * rate, frames_read / 2):
            seconds = longest_in_view / rate
            self._too_brief = (
                f"no face stays in view for more than {seconds:.1f} s, which is too brief to read"
            )
        elif selection.face is not None and transcriber.heard_voice:
            self._why_empty = f"none of the speech is seen to come from face {selection.face}"
        yield from sorted(held, key=_start)

    def _track(self, tracker: MouthTracker) -> Generator[MouthFrame]:
        selection, spec = self.selection, self.selection.spec
        frames = self.media.frames(
            spec.frame_rate, video=selection.faces, sound=selection.sound, threads=self.threads
        )
        with naming(self.media.name), closing(frames):
            if self.threads == 1:
                yield from tracker.track(frames)
                return
            decoded = prefetch(frames, _LARGE_PICTURES_IN_BATCH, _share_of_large, _PICTURE_BATCHES_AHEAD)
            with closing(decoded):
                yield from prefetch(tracker.track(decoded), _MOUTHS_IN_BATCH, _mouths, _MOUTH_BATCHES_AHEAD)

    def _report(self, frame: MouthFrame) -> None:
        spec = self.selection.spec
        if self.progress is not None and frame.index % spec.frame_rate == 0:
            self.progress(frame.index / spec.frame_rate, self.media.duration)
        if self.watch is not None:
            for position in mouth_positions(frame, frame.index / spec.frame_rate, spec.crop):
                self.watch(position)

    def _check_faces(self, transcriber: Transcriber, tracker: MouthTracker) -> None:
        selection, count, name = self.selection, transcriber.face_count, self.media.name
        if not count and (selection.lips or selection.face is not None):
            if selection.face is not None or not (selection.separable and transcriber.heard_voice):
                raise NoFaceError(f"{name}: {tracker.why_no_face}")
            why = tracker.why_no_face if tracker.glimpsed else "no face was found"
            self._warnings = [f"{name}: {why}, so the sound was read"]
            logger.warning("%s", self._warnings[0])
        elif selection.face is not None and selection.face >= count:
            known = "only face 0" if count == 1 else f"faces 0 to {count - 1}"
            raise MediaError(f"{name}: there is no face {selection.face}; it has {known}")
        elif selection.lips and transcriber.read_off_screen:
            logger.info("%s: some speech belongs to no face in view, and was read from the sound alone", name)


def _share_of_large(frame: Frame) -> float:
    """More small pictures fit in memory, and threads that hand over less often wait less."""
    pixels = frame.picture.width * frame.picture.height if frame.picture else 0
    return max(math.sqrt(pixels / _LARGE_PICTURE_PIXELS), _MIN_PICTURE_SHARE)


def _mouths(frame: MouthFrame) -> int:
    return max(len(frame.mouths), 1)


def _start(segment: Segment) -> float:
    return segment.start
