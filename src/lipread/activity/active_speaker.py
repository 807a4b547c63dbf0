"""Active speaker detection: whose lips a voice belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipread.activity.frames import Flags, moving_sum, widen
from lipread.activity.lip_motion import LipMotionOptions, is_moving
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.activity.voice import VoiceOptions, is_voiced
from lipread.arrays import Floats
from lipread.face.settings import CropSettings
from lipread.text.transcript import Segment

# In place of a face's number: no one speaks, or someone whose lips are not in view does.
_SILENCE, _OFF_SCREEN = -2, -1


@dataclass(frozen=True)
class ActivityOptions:
    voice: VoiceOptions = VoiceOptions()
    lip_motion: LipMotionOptions = LipMotionOptions()
    # How near in time to a face's lip motion a sound may be, and still be that face's.
    reach_s: float = 0.4
    # Of the frames in which the lips move, the least share with their voice and the most without any sound.
    min_voiced_share: float = 0.15
    max_missing_share: float = 0.1


class ActiveSpeakerDetector:
    """Follows one file or stream. Its answers are about the frames that were held at the last `update`.

    Where a method takes a track, None stands for a voice with no face.
    """

    def __init__(
        self, sound: SoundTrack, crop: CropSettings, frame_rate: int, options: ActivityOptions
    ) -> None:
        self._sound, self._rate, self._options = sound, frame_rate, options

    def update(self, tracks: Sequence[LipTrack]) -> None:
        options, self._held = self._options, self._sound.frames
        probabilities = self._sound.measurements(self._held)
        self._voiced = is_voiced(probabilities, self._rate, options.voice)
        self._strength: dict[LipTrack | None, Floats] = {None: probabilities}
        self._active: dict[LipTrack | None, Flags] = {None: self._voiced}
        reach = round(options.reach_s * self._rate)
        self._speakers = np.where(moving_sum(self._voiced, reach // 2) > 0, _OFF_SCREEN, _SILENCE)
        best = np.zeros(len(self._held), np.float32)
        for track in tracks:
            self._strength[track] = motion = track.measurements(self._held)
            self._active[track] = moving = is_moving(motion, self._rate, options.lip_motion, self._voiced)
            score = np.where(moving_sum(moving, reach) > 0, 1 + moving_sum(moving & self._voiced, reach), 0)
            self._speakers[score > best] = track.face
            best = np.maximum(best, score)

    def active(self, track: LipTrack | None, frames: range) -> Flags:
        """Where the lips move, or where any voice is heard."""
        return self._active[track][self._rows(frames)]

    def strength(self, track: LipTrack | None, frames: range) -> Floats:
        """The lips' motion, or the probability of a voice."""
        return self._strength[track][self._rows(frames)]

    def off_screen(self, frames: range) -> Flags:
        """Where a voice is heard that belongs to no face."""
        off_screen: Flags = self._voiced & (self._speakers == _OFF_SCREEN)
        return off_screen[self._rows(frames)]

    def has_voice(self, track: LipTrack, frames: range) -> bool:
        """Whether the sound of these frames is whole, and has this face's voice in it."""
        moving, options = self.active(track, frames), self._options
        own = (self._voiced & (self._speakers == track.face))[self._rows(frames)]
        whole = (moving & self._sound.missing(frames)).sum() <= options.max_missing_share * moving.sum()
        return bool(whole and (moving & own).sum() > options.min_voiced_share * moving.sum())

    def sound_of(self, track: LipTrack | None, frames: range) -> Floats:
        """The sound that goes with these frames of a track, with other people's speech muted."""
        speakers = self._speakers[self._rows(frames)]
        own = _OFF_SCREEN if track is None else track.face
        return self._sound.samples(frames, (speakers != _SILENCE) & (speakers != own))

    def attribute(self, segments: Sequence[Segment]) -> list[Segment]:
        """Segments that were read from the sound alone, each credited to the face that spoke it, if any."""
        credited = []
        for segment in segments:
            span = range(round(segment.start * self._rate), round(segment.end * self._rate) + 1)
            speakers = self._speakers[self._rows(widen(span, 0, self._held))]
            face = int(np.bincount(speakers - _SILENCE, minlength=1).argmax()) + _SILENCE
            credited.append(replace(segment, face=face if face >= 0 else None))
        return credited

    def _rows(self, frames: range) -> slice:
        return slice(frames.start - self._held.start, frames.stop - self._held.start)
