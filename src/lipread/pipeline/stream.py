"""Pictures and sound are pushed in as they happen, and captions come back."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.errors import LipreadError
from lipread.face.mouths import MouthFrame
from lipread.media.clock import Frame, PictureClock, SoundClock
from lipread.media.picture import ArrayPicture, Picture
from lipread.media.sound import check_sound
from lipread.pipeline.framing import MouthPosition, framing_hint, mouth_positions
from lipread.pipeline.selection import Selection
from lipread.pipeline.transcriber import Caption, Transcriber
from lipread.recognisers.protocol import RecogniserSpec

# After a longer gap in its input, a stream starts afresh rather than fill it.
MAX_GAP_S = 1.0
# How long a picture waits for its sound.
_MAX_SOUND_WAIT_S = 0.5


class Stream:
    """Made by `Reader.stream`, for use by one thread at a time. Captions are timed on the caller's clock."""

    def __init__(
        self,
        selection: Selection,
        new_transcriber: Callable[[], Transcriber],
        cropped: bool,
        watch: Callable[[MouthPosition], None] | None = None,
    ) -> None:
        self.selection, self._new_transcriber = selection, new_transcriber
        self._cropped, self._watch = cropped, watch
        self._run: _Run | None = None
        self._latest = -math.inf
        self._sound_time: float | None = None
        self._early_sound: deque[Floats] = deque()
        self._frame: MouthFrame | None = None

    @property
    def hint(self) -> str | None:
        """Advice on framing and light, if the latest picture calls for any."""
        return None if self._frame is None else framing_hint(self._frame, self._cropped)

    def push(self, image: Pixels | Picture, time: float) -> list[Caption]:
        """Add a picture, uint8 RGB [H, W, 3] or grey [H, W], taken at `time` seconds. Any rate will do."""
        picture = image if isinstance(image, Picture) else ArrayPicture(image)
        if not self.selection.faces:
            return []
        before = self._run
        captions, run = self._reach(time)
        if self._sound_time is None or (run is not before and abs(self._sound_time - time) > MAX_GAP_S):
            self._sound_time = time
            while self._early_sound:
                captions += self.push_sound(self._early_sound.popleft())
        run.waiting.extend(run.pictures.push(time - run.origin, picture))
        return captions + self._advance(run)

    def push_sound(self, samples: Floats, time: float | None = None) -> list[Caption]:
        """Add mono 16 kHz sound. With no `time`, it follows the last piece or starts with the pictures."""
        check_sound(samples)
        if not self.selection.sound:
            return []
        time = self._sound_time if time is None else time
        if time is None and self.selection.faces:
            self._early_sound.append(samples.astype(np.float32))
            return []
        time = time or 0.0
        self._sound_time = time + len(samples) / SAMPLE_RATE
        captions, run = ([], self._run) if self.selection.faces and self._run else self._reach(time)
        run.sound.push(_checked(time) - run.origin, samples.astype(np.float32))
        if not self.selection.faces:
            self._latest = self._sound_time
            while run.sound.reaches(run.ticks + 1):
                run.waiting.append(Frame(run.ticks, None))
                run.ticks += 1
        return captions + self._advance(run)

    def finish(self) -> list[Caption]:
        """Read whatever is held. The stream may then be used again."""
        captions = self._end_run()
        self._latest, self._sound_time = -math.inf, None
        self._early_sound.clear()
        return captions

    def _reach(self, time: float) -> tuple[list[Caption], "_Run"]:
        captions = self._end_run() if abs(_checked(time) - self._latest) > MAX_GAP_S else []
        self._run = self._run or _Run(self.selection.spec, self._new_transcriber(), self._cropped, time)
        self._latest = time
        return captions, self._run

    def _end_run(self) -> list[Caption]:
        run, self._run = self._run, None
        if run is None:
            return []
        run.waiting.extend(run.pictures.finish())
        captions = self._advance(run, patient=False) + self._read(run, run.tracker.finish())
        return captions + run.timed(run.transcriber.finish())

    def _advance(self, run: "_Run", patient: bool = True) -> list[Caption]:
        lag = (
            round(_MAX_SOUND_WAIT_S * self.selection.spec.frame_rate)
            if patient and self.selection.sound
            else 0
        )
        captions = []
        while run.waiting and (len(run.waiting) > lag or run.sound.reaches(run.waiting[0].index + 1)):
            frame = run.waiting.popleft()
            captions += self._read(run, run.tracker.push(replace(frame, sound=run.sound.take(frame.index))))
        return captions

    def _read(self, run: "_Run", frames: list[MouthFrame]) -> list[Caption]:
        captions = []
        for frame in frames:
            self._frame = frame
            if self._watch is not None:
                time = run.origin + frame.index / self.selection.spec.frame_rate
                for position in mouth_positions(frame, time, self.selection.spec.crop):
                    self._watch(position)
            captions += run.transcriber.push(frame)
        return run.timed(captions)


class _Run:
    """All that a stream knows of one unbroken run of input."""

    def __init__(self, spec: RecogniserSpec, transcriber: Transcriber, cropped: bool, origin: float) -> None:
        self.origin, self.ticks = origin, 0
        self.pictures, self.sound = PictureClock(spec.frame_rate), SoundClock(spec.frame_rate)
        self.waiting: deque[Frame] = deque()
        self.tracker = transcriber.tracker(cropped=cropped)
        self.transcriber = transcriber

    def timed(self, captions: list[Caption]) -> list[Caption]:
        return [replace(caption, segment=caption.segment.shifted(self.origin)) for caption in captions]


def _checked(time: float) -> float:
    if not abs(time) < 1e11:
        raise LipreadError(f"a time must be a finite number of seconds, not {time}")
    return time
