"""Tracked frames go in and captions come out. Files and live streams share this, in constant memory."""

import math
import time
from dataclasses import dataclass, field, replace

from lipread.activity.endpointing import CONTEXT, REST, SHORT_TAKE, TAKES, settle, widen
from lipread.activity.tracks import SoundTrack
from lipread.arrays import Pixels
from lipread.face.mouths import MouthFrame
from lipread.pipeline.floor import Floor
from lipread.pipeline.selection import Plan
from lipread.pipeline.speaker import Speaker
from lipread.text.transcript import Segment

# Seconds from one look at the held frames to the next.
_FILE_INTERVAL, _LIVE_INTERVAL = 10.0, 0.08
# Live, a slow model is asked less often, so that it takes no more than this share of the time.
_LIVE_SHARE = 0.3
# Live, the silence after a sure sentence that makes it final.
_LIVE_WAIT = 0.16
# Motion is only known to be speech some frames after it begins.
_ONSET = 0.3


@dataclass(frozen=True)
class Caption:
    """A partial caption replaces the last partial of its face. A final one, even with no text, ends it."""

    segment: Segment
    final: bool = True
    # The take's mouth crops, when a phrase book or a classifier reads a live stream.
    crops: Pixels | None = field(default=None, compare=False, repr=False)


class Scene:
    def __init__(self, plan: Plan, *, live: bool) -> None:
        self._plan, self._live = plan, live
        self._sound = SoundTrack(plan.frame_rate)
        self._voice = Speaker(plan, self._sound)
        self._faces: dict[int, Speaker] = {}
        self._interval = max(plan.frames(_LIVE_INTERVAL if live else _FILE_INTERVAL), 1)
        self._next_look = self._interval
        self.face_count = 0
        self.heard_something = self.read_unseen_voice = False

    @property
    def settled(self) -> float:
        """No caption to come will start before this time."""
        return self._unread() / self._plan.frame_rate

    def push(self, frame: MouthFrame) -> list[Caption]:
        """Frames count from 0, and none is left out."""
        self._sound.append(frame.sound)
        for face, mouth in frame.mouths.items():
            if face not in self._faces:
                self._faces[face] = Speaker(self._plan, self._sound, face, frame.index)
                self.face_count = max(self.face_count, face + 1)
            self._faces[face].lips.append(mouth.crop)
        if frame.index + 1 < self._next_look:
            return []
        began = time.thread_time()
        captions = self._look(ended=False)
        rest = self._plan.frames((time.thread_time() - began) / _LIVE_SHARE) if self._live else 0
        self._next_look = frame.index + 1 + max(self._interval, rest)
        return captions

    def finish(self) -> list[Caption]:
        return self._look(ended=True) if self._sound.frames else []

    def _speakers(self) -> list[Speaker]:
        """Those whose words are wanted."""
        faces = [each for face, each in self._faces.items() if self._plan.face in (None, face)]
        return [*faces, self._voice] if self._plan.voice else faces

    def _unread(self) -> int:
        waiting = (each.unread for each in self._speakers() if each.unread < each.frames.stop)
        return min(waiting, default=self._sound.frames.stop)

    def _look(self, ended: bool) -> list[Caption]:
        tracks = {face: speaker.lips for face, speaker in self._faces.items()}
        floor = Floor(self._plan, tracks, self._sound, self._unread())
        self.heard_something |= bool(floor.voiced.any())
        captions = [
            caption
            for speaker in self._speakers()
            for caption in self._follow(speaker, floor, ended or speaker.frames.stop < floor.frames.stop)
        ]
        self.read_unseen_voice |= any(each.segment.face is None and each.segment.sure for each in captions)
        self._forget(self._unread() - self._plan.frames(2 * CONTEXT))
        return captions

    def _follow(self, speaker: Speaker, floor: Floor, gone: bool) -> list[Caption]:
        plan, now = self._plan, speaker.frames.stop
        captions: list[Caption] = []
        margin, pause = plan.frames(plan.rhythm.margin), plan.frames(plan.rhythm.pause)
        for stretch in self._stretches(speaker, floor, gone):
            speaker.trailing = stretch.start - speaker.last_words < pause
            frames = widen(stretch, margin, range(speaker.unread, now))
            if not gone and now - stretch.stop < pause:
                speaker.unread = frames.start
                return captions + self._read_open(speaker, floor, frames, still=now - stretch.stop)
            segments = speaker.read(frames, floor, ended=True) or speaker.unread_speech(stretch, floor)
            captions += self._commit(speaker, segments, frames.stop)
        if speaker.partial is not None:
            captions += self._commit(speaker, [], speaker.unread)
        speaker.unread = now if gone else max(speaker.unread, now - margin - plan.frames(_ONSET))
        return captions

    def _stretches(self, speaker: Speaker, floor: Floor, gone: bool) -> list[range]:
        plan, length = self._plan, floor.frames.stop
        if plan.rhythm is TAKES and gone and not self._live and length <= plan.frames(SHORT_TAKE):
            # A take of a few frames can be over before its motion counts as speech.
            brief = [speaker.frames] if speaker.face is not None and floor.stirs(speaker.face) else []
            return floor.stretches(speaker.face, speaker.unread, pause=length) or brief
        return floor.stretches(speaker.face, speaker.unread, plan.frames(plan.rhythm.pause))

    def _read_open(self, speaker: Speaker, floor: Floor, frames: range, still: int) -> list[Caption]:
        """Read a stretch that may go on. Its lips have been still for the last `still` frames."""
        plan, rate, rhythm = self._plan, self._plan.frame_rate, self._plan.rhythm
        resting = self._live and still >= plan.frames(REST)
        overlong = len(frames) > plan.frames(rhythm.longest)
        if frames.stop <= speaker.looked:
            return []
        if not (resting or overlong) and (rhythm is TAKES or not (self._live or plan.framewise)):
            return []
        speaker.looked = frames.stop
        segments = speaker.read(frames, floor, ended=False, thorough=resting or not self._live)
        finished = not rhythm.closed or (bool(segments) and segments[-1].sure)
        if (resting and finished) or (overlong and rhythm is TAKES):
            return self._commit(speaker, segments, frames.stop)
        if rhythm is TAKES:
            return []
        wait = _LIVE_WAIT if self._live else rhythm.pause
        final, cut = settle(segments, frames.start / rate, frames.stop / rate, rhythm, wait)
        stop = min(max(math.ceil(round(cut * rate, 3)), frames.start), frames.stop)
        captions = []
        if settled := range(frames.start, stop):
            captions = self._commit(speaker, final or speaker.unread_speech(settled, floor), stop)
        if self._live and stop < frames.stop:
            guess = speaker.guess(range(stop, frames.stop), floor, None if settled else segments)
            if guess is not None and (speaker.partial is None or guess.text != speaker.partial.text):
                speaker.partial = guess
                captions.append(Caption(guess, final=False))
        return captions

    def _commit(self, speaker: Speaker, segments: list[Segment], stop: int) -> list[Caption]:
        segments, crops = [self._plan.judged(segment) for segment in segments], None
        if self._live and self._plan.rhythm is TAKES and speaker.face is not None and segments:
            crops = speaker.lips.crops(range(self._plan.frames(segments[0].start), stop))
        if speaker.partial is not None and all(segment.face != speaker.face for segment in segments):
            segments = [replace(speaker.partial, text="", words=(), confidence=0.0, sure=False), *segments]
        if any(segment.text for segment in segments):
            speaker.last_words = self._plan.frames(segments[-1].end)
        speaker.unread, speaker.partial = stop, None
        return [Caption(segment, crops=crops) for segment in segments]

    def _forget(self, before: int) -> None:
        self._sound.forget(before)
        for face, speaker in list(self._faces.items()):
            speaker.lips.forget(before)
            if not speaker.frames:
                del self._faces[face]
