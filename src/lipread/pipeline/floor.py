"""Who is speaking, and so whose lips the sound belongs with."""

from functools import cached_property

import numpy as np

from lipread.activity.endpointing import find_stretches, widen
from lipread.activity.lip_motion import Flags, count_near, is_moving, is_voiced
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.arrays import Floats, Integers
from lipread.pipeline.selection import Plan
from lipread.recognisers.model import ClipReader
from lipread.recognisers.windows import run_window

_NOBODY, _UNSEEN = -2, -1
# In seconds: how near to lip motion a sound may be that face's; the least speech that is credited to
# someone unseen, or is worth a model's opinion; and how far evidence is pooled.
_NEAR, _LEAST_SPEECH, _POOLING = 0.4, 0.4, 0.8
# Shares of a face's moving frames.
_LEAST_VOICED, _MOST_MISSING = 0.15, 0.1
# What moving with the voice counts for in a frame, where saying the same token counts for 1.
_MOTION_WORTH = 0.1


class Floor:
    """Who has the floor in each of the frames that are held. None stands for a voice with no face."""

    def __init__(self, plan: Plan, faces: dict[int, LipTrack], sound: SoundTrack, unread: int) -> None:
        self._plan, self._faces, self._sound, self._unread = plan, faces, sound, unread
        self.frames = frames = sound.frames
        self.voiced = is_voiced(sound.measurements(frames)) if plan.sound else np.zeros(len(frames), bool)
        self._motion = {face: lips.measurements(frames) for face, lips in faces.items()}
        self._active: dict[int | None, Flags] = {}
        self._near: dict[int, Flags] = {}
        for face, motion in self._motion.items():
            self._active[face] = moving = is_moving(motion, plan.frame_rate, self.voiced)
            self._near[face] = count_near(moving, plan.frames(_NEAR)) > 0
        self._claims = sum(self._near.values(), np.zeros(len(frames), np.int64))
        self._active[None] = self._unseen_voice()

    def stretches(self, face: int | None, start: int, pause: int) -> list[range]:
        start = max(start, self.frames.start)
        return find_stretches(self._active[face][start - self.frames.start :], pause, start)

    def activity(self, face: int | None, frames: range) -> float:
        """For how many seconds of these frames the lips move, or the unseen voice sounds."""
        return int(self._active[face][self._rows(frames)].sum()) / self._plan.frame_rate

    def stirs(self, face: int) -> bool:
        """Whether the lips ever move, by the loosest standard."""
        return bool(is_moving(self._motion[face], self._plan.frame_rate, brief=True).any())

    def shows_a_face(self, frames: range) -> bool:
        return any(widen(frames, 0, lips.frames) for lips in self._faces.values())

    def muted(self, face: int | None, frames: range) -> Flags:
        """The frames whose sound is someone else's."""
        owners = self._owners[self._rows(frames)]
        muted: Flags = (owners != _NOBODY) & (owners != (_UNSEEN if face is None else face))
        return muted

    def pairs(self, face: int, frames: range) -> bool:
        """Whether the sound of these frames is whole, and has this face's voice in it."""
        moving = self._active[face][self._rows(frames)]
        own = self.voiced[self._rows(frames)] & ~self.muted(face, frames)
        whole = (moving & self._sound.missing(frames)).sum() <= _MOST_MISSING * moving.sum()
        return bool(whole and (moving & own).sum() > _LEAST_VOICED * moving.sum())

    def _rows(self, frames: range) -> slice:
        return slice(frames.start - self.frames.start, frames.stop - self.frames.start)

    def _unseen_voice(self) -> Flags:
        """Voiced frames that no lips explain. Beside a face, a breath or a knock is not enough."""
        voice: Flags = self.voiced & (self._claims == 0)
        if self._faces and voice.any():
            least = self._plan.frames(_LEAST_SPEECH)
            for stretch in find_stretches(voice, least):
                part = voice[stretch.start : stretch.stop]
                part &= part.sum() >= least
        return voice

    @cached_property
    def _owners(self) -> Integers:
        owners = np.full(len(self.frames), _NOBODY)
        owners[count_near(self._active[None], self._plan.frames(_NEAR) // 2) > 0] = _UNSEEN
        for face, near in self._near.items():
            owners[near] = face
        contested = self._claims > 1
        if (contested & self.voiced).any():
            rivals = [face for face, near in self._near.items() if (near & contested).any()]
            reach = self._plan.frames(_POOLING) // 2
            cases = [
                np.where(self._near[face], count_near(count_near(evidence, reach), reach), -1)
                for face, evidence in zip(rivals, self._evidence(rivals, contested), strict=True)
            ]
            owners[contested] = np.take(rivals, np.argmax(cases, axis=0))[contested]
        return owners

    def _evidence(self, rivals: list[int], contested: Flags) -> list[Floats]:
        """For each face and frame: whether the lips move with the sound, and say what it says."""
        evidence = [
            np.where(self._active[face] & self.voiced, _MOTION_WORTH, 0).astype(np.float32) for face in rivals
        ]
        plan, reads = self._plan, self._plan.reads
        disputed = np.flatnonzero(contested & self.voiced) + self.frames.start
        disputed = disputed[disputed >= self._unread]
        if not isinstance(reads, ClipReader) or reads.info.head == "classes" or reads.info.needs_both:
            return evidence
        if len(disputed) < plan.frames(_LEAST_SPEECH):
            return evidence
        window = widen(range(disputed[0], disputed[-1] + 1), plan.frames(_POOLING), self.frames)
        heard = np.zeros((len(self.frames), len(reads.info.tokens)), np.float32)
        heard[self._rows(window)] = np.exp(
            run_window(reads.network, window, lambda frames: (None, self._sound.samples(frames)))
        )
        for face, case in zip(rivals, evidence, strict=True):
            if shown := widen(window, 0, self._faces[face].frames):
                case[self._rows(shown)] += self._agreement(reads, face, shown, heard[self._rows(shown)])
        return evidence

    def _agreement(self, reads: ClipReader, face: int, frames: range, heard: Floats) -> Floats:
        seen = np.exp(run_window(reads.network, frames, lambda part: (self._faces[face].crops(part), None)))
        # The lips may show a token a frame before or after it is heard. Token 0 is the blank.
        padded = np.pad(seen, ((1, 1), (0, 0)))
        seen = np.maximum.reduce([padded[:-2], seen, padded[2:]])
        return np.asarray(np.sqrt(seen * heard)[:, 1:].sum(axis=1), np.float32)
