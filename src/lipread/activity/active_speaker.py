"""Active speaker detection: whose lips a voice belongs to, and how far the sound is from the picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from lipread.activity.frames import Flags, moving_sum
from lipread.activity.lip_motion import LipMotionOptions, is_moving
from lipread.activity.synchrony import SynchronyScorer
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.activity.turns import SpeakerOptions, forward_backward, lag_prior, level_rivals, speaker_evidence
from lipread.activity.voice import VoiceOptions, is_voiced
from lipread.arrays import Floats, Integers
from lipread.face.settings import CropSettings
from lipread.text.segments import Segment
from lipread.text.sentences import ends_sentence

# In place of a face's number: no one speaks, or someone whose lips are not in view does.
_SILENCE, _NOBODY = -2, -1


@dataclass(frozen=True)
class ActivityOptions:
    voice: VoiceOptions = VoiceOptions()
    lip_motion: LipMotionOptions = LipMotionOptions()
    speaker: SpeakerOptions = SpeakerOptions()
    # Of the frames in which the lips move, the least share with their voice and the most without any sound.
    min_voiced_share: float = 0.15
    max_missing_share: float = 0.1


class _Decisions(NamedTuple):
    """For each step or frame: a face or `_NOBODY`, and by how many frames the sound is late."""

    speakers: Integers
    lags: Integers


class ActiveSpeakerDetector:
    """Follows one file or stream. Its answers are about the frames that were held at the last `update`.

    Where a method takes a track, None stands for a voice with no face.
    """

    def __init__(
        self, sound: SoundTrack, crop: CropSettings, frame_rate: int, options: ActivityOptions
    ) -> None:
        self._sound, self._rate, self._options = sound, frame_rate, options
        speaker = options.speaker
        self._max_lag, self._step = (
            round(speaker.max_lag_s * frame_rate),
            math.ceil(speaker.step_s * frame_rate),
        )
        self._scorer = SynchronyScorer(sound, crop, frame_rate, self._max_lag, speaker.model)
        self._lag_prior = lag_prior(self._max_lag, speaker)
        # What was believed of the lag on reaching each of some frames. It is all that outlasts them.
        self._lag_beliefs = {0: self._lag_prior}

    def update(self, tracks: Sequence[LipTrack], ended: bool) -> None:
        """`ended` says that no more frames will come."""
        options, self._held, self._tracks, self._ended = self._options, self._sound.frames, tracks, ended
        probabilities = self._sound.measurements(self._held)
        self._voiced = is_voiced(probabilities, self._rate, options.voice)
        self._strength: dict[LipTrack | None, Floats] = {None: probabilities}
        self._active: dict[LipTrack | None, Flags] = {None: self._voiced}
        for track in tracks:
            self._strength[track] = motion = track.measurements(self._held)
            self._active[track] = is_moving(motion, self._rate, options.lip_motion, self._voiced)
        self._decided: _Decisions | None = None

    def active(self, track: LipTrack | None, frames: range) -> Flags:
        """Where the lips move, or where any voice is heard."""
        return self._active[track][self._rows(frames)]

    def strength(self, track: LipTrack | None, frames: range) -> Floats:
        """The lips' motion, or the probability of a voice."""
        return self._strength[track][self._rows(frames)]

    def off_screen(self, frames: range) -> Flags:
        """Where a voice is heard that belongs to no face. The newest sound may yet get its lips."""
        off_screen: Flags = self._voiced & (self._by_frame().speakers == _NOBODY)
        if self._tracks and not self._ended:
            off_screen[max(len(off_screen) - self._max_lag, 0) :] = False
        return off_screen[self._rows(frames)]

    def awaited_frames(self) -> int:
        """How many of the newest pictures have a voice that is still to come."""
        return 0 if self._ended else max(int(self._by_frame().lags[-1]), 0)

    def has_voice(self, track: LipTrack, frames: range) -> bool:
        """Whether the sound of these frames is whole, and has this face's voice in it."""
        moving, options, heard = self.active(track, frames), self._options, self._heard_with(track, frames)
        own = _take(self._voiced & (self._by_frame().speakers == track.face), heard)
        missing = _take(self._sound.missing(self._held), heard)
        whole = (moving & missing).sum() <= options.max_missing_share * moving.sum()
        return bool(whole and (moving & own).sum() > options.min_voiced_share * moving.sum())

    def sound_of(self, track: LipTrack | None, frames: range) -> Floats:
        """The sound of these frames of a track, brought into step, with other people's speech muted."""
        speakers, heard = self._by_frame().speakers, self._heard_with(track, frames)
        others = (speakers != _SILENCE) & (speakers != (_NOBODY if track is None else track.face))
        return self._sound.samples(np.where(_take(others, heard), -1, heard + self._held.start).tolist())

    def attribute(self, segments: Sequence[Segment]) -> list[Segment]:
        """Segments that were read from the sound alone, cut where the speaker changes, each with its face."""
        if not segments:
            return []
        words = [word for segment in segments for word in segment.words or (segment,)]
        after_sentence = [
            not before or ends_sentence(before, word)
            for segment in segments
            for before, word in pairwise(["", *([word.word for word in segment.words] or [""])])
        ]
        times = np.array([(word.start, word.end) for word in words])
        starts, stops = (np.rint(times.T * self._rate).astype(int) - self._held.start).clip(
            0, len(self._held)
        )
        # Each word is one step. The usual steps between them still tell of the lag and of the turns.
        grid = self._grid()
        between = grid[~((starts <= grid[:, None]) & (grid[:, None] < stops)).any(1)]
        cuts = np.concatenate([between, starts])
        order = cuts.argsort(kind="stable")
        sentence_starts = np.concatenate([np.zeros(len(between), bool), after_sentence])
        speakers = self._decide(cuts[order], sentence_starts[order]).speakers[order.argsort()[len(between) :]]
        counts = np.cumsum([len(segment.words) or 1 for segment in segments])
        shares = zip(segments, np.split(speakers, counts[:-1]), strict=True)
        parts = (part for segment, own in shares for part in _split_turns(segment, own.tolist()))
        return [part if self._is_seen(part) else replace(part, face=None) for part in parts]

    def _is_seen(self, segment: Segment) -> bool:
        """A turn may outlast the sight of its face, but what is said wholly out of view is nobody's."""
        start, stop = segment.start * self._rate, segment.end * self._rate
        own = (track.frames for track in self._tracks if track.face == segment.face)
        return any(frames.start <= stop and start < frames.stop for frames in own)

    def _by_frame(self) -> _Decisions:
        if self._decided is None:
            cuts = self._grid()
            lengths = np.diff(cuts, append=len(self._held))
            speakers, lags = (each.repeat(lengths) for each in self._decide(cuts, np.zeros(len(cuts), bool)))
            self._decided = _Decisions(
                np.where(moving_sum(self._voiced, self._step), speakers, _SILENCE), lags
            )
        return self._decided

    def _grid(self) -> Integers:
        """The rows at which steps begin. They stay at the same frames as others are forgotten."""
        return np.arange(-(self._held.start % self._step), max(len(self._held), 1), self._step).clip(0)

    def _decide(self, cuts: Integers, sentence_starts: Flags) -> _Decisions:
        """For each of the steps that begin at these rows."""
        options, voiced, first = self._options.speaker, self._voiced, self._held.start
        lags = self._lag_beliefs[max(frame for frame in self._lag_beliefs if frame <= first)]
        matches = self._scorer.matches(self._tracks, voiced)
        if not matches:
            self._lag_beliefs = {first: lags}
            return _Decisions(
                np.full(len(cuts), _NOBODY), np.full(len(cuts), lags[:-1].argmax() - self._max_lag)
            )
        evidence = np.zeros((len(voiced) + 1, len(matches) + 1, len(lags)))
        for speaker, match in enumerate(matches.values(), 1):
            evidence[1:, speaker] = speaker_evidence(match, self._rate, options) * voiced[:, None]
        totals = level_rivals(evidence, self._rate, options).cumsum(0)[np.append(cuts, len(voiced))]
        pause = (moving_sum(~voiced, self._step) / self._step).clip(0, 1)[cuts.clip(max=len(voiced) - 1)]
        costs = options.turn_cost + pause * (options.pause_turn_cost - options.turn_cost)
        costs[sentence_starts] = options.sentence_turn_cost
        jumps = np.diff(cuts, prepend=0) / self._rate / options.lag_duration_s
        posterior, before = forward_backward(
            np.diff(totals, axis=0), np.exp(-costs), jumps, self._lag_prior, lags
        )
        self._lag_beliefs = {first: lags} | dict(zip((cuts + first).tolist(), before, strict=True))
        # At the last lag the lips speak to some other sound, so that the words are nobody's.
        shares = posterior[..., :-1].sum(2)
        shares[:, 0] += posterior[..., -1].sum(1)
        speakers = np.array([_NOBODY, *matches])[shares.argmax(1)]
        return _Decisions(speakers, posterior[..., :-1].sum(1).argmax(1) - self._max_lag)

    def _heard_with(self, track: LipTrack | None, frames: range) -> Integers:
        """The row of the sound that goes with each of these frames. It may lie outside those held."""
        rows = np.arange(frames.start, frames.stop) - self._held.start
        return rows if track is None else rows + self._by_frame().lags[rows]

    def _rows(self, frames: range) -> slice:
        return slice(frames.start - self._held.start, frames.stop - self._held.start)


def _take(flags: Flags, rows: Integers) -> Flags:
    taken: Flags = flags.take(rows, mode="clip") & (rows >= 0) & (rows < len(flags))
    return taken


def _split_turns(segment: Segment, speakers: list[int]) -> list[Segment]:
    parts, first = [], 0
    for speaker, words in groupby(speakers):
        stop = first + len(list(words))
        part = segment if stop - first == len(speakers) else segment.part(first, stop)
        parts.append(replace(part, face=None if speaker == _NOBODY else speaker))
        first = stop
    return parts
