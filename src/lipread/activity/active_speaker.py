"""Active speaker detection: whose lips a voice belongs to, and how far the sound is from each picture."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from lipread.activity.frames import Flags, moving_sum, widen
from lipread.activity.lip_motion import LipMotionOptions, is_moving
from lipread.activity.speakers import Speech
from lipread.activity.synchrony import Match, SynchronyScorer
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.activity.turns import (
    FULL_PAUSE_S,
    SpeakerOptions,
    Weights,
    follow_faces,
    lag_prior,
    lip_evidence,
    turn_odds,
)
from lipread.activity.voice import VoiceOptions, is_voiced
from lipread.activity.voice_encoder import PIECE_S, embed_voices
from lipread.arrays import Floats, Integers
from lipread.face.settings import CropSettings
from lipread.text.segments import Segment
from lipread.text.sentences import ends_sentence

# In place of a face's number: no one speaks, or someone whose lips are not in view does.
_SILENCE, _NOBODY = -2, -1
# Where there are no words to go by, who speaks is decided this often.
_STEP_S = 0.2
# One embedding of a voice never spans a longer pause, where the speaker may have changed.
_MAX_PAUSE_IN_PIECE_S = 0.4
# The lags of this many faces are remembered.
_MAX_FACES = 64


@dataclass(frozen=True)
class ActivityOptions:
    """The settings that say where there is speech, and whose it is."""

    voice: VoiceOptions = VoiceOptions()
    lip_motion: LipMotionOptions = LipMotionOptions()
    speaker: SpeakerOptions = SpeakerOptions()
    # Of the frames in which the lips move, the least share with their voice and the most without any sound.
    min_voiced_share: float = 0.15
    max_missing_share: float = 0.1


class _Decisions(NamedTuple):
    # For each frame: a face, `_NOBODY` or `_SILENCE`.
    speakers: Integers
    # For each frame: nobody is chosen only because more is asked of a face before its streams are fused.
    doubtful: Flags
    # By face and then by frame: how many frames late its sound is, and the belief about that until then.
    lags: dict[int, Integers]
    beliefs: dict[int, Weights]


class ActiveSpeakerDetector:
    """Follows one file or stream. Each face's lag is all that it keeps of frames that are gone."""

    def __init__(self, crop: CropSettings, frame_rate: int, options: ActivityOptions) -> None:
        self._rate, self._options = frame_rate, options
        max_lag = round(options.speaker.max_lag_s * frame_rate)
        self._scorer = SynchronyScorer(crop, frame_rate, max_lag, options.speaker.model)
        self._beliefs: dict[int, Weights] = {}

    def look(self, sound: SoundTrack, tracks: Sequence[LipTrack], ended: bool) -> "Scene":
        """The scene of the frames that these hold. `ended` says that no more will come."""
        return Scene(sound, tracks, ended, self._rate, self._options, self._scorer, self._beliefs)

    def forget(self, scene: "Scene", before: int) -> None:
        """Learn each face's lag from the frames that are about to be dropped."""
        learnt = scene.lag_beliefs(before)
        older = [(face, belief) for face, belief in self._beliefs.items() if face not in learnt]
        self._beliefs = dict([*older, *learnt.items()][-_MAX_FACES:])


class Scene:
    """Answers questions about the held frames, until any is added or dropped. No question changes an answer.

    Where a method takes a track, None stands for a voice with no face.
    """

    def __init__(
        self,
        sound: SoundTrack,
        tracks: Sequence[LipTrack],
        ended: bool,
        frame_rate: int,
        options: ActivityOptions,
        scorer: SynchronyScorer,
        beliefs: Mapping[int, Weights],
    ) -> None:
        self._sound, self._tracks, self._ended, self._held = sound, tuple(tracks), ended, sound.frames
        self._rate, self._options, self._scorer, self._beliefs = frame_rate, options, scorer, beliefs
        self._prior = lag_prior(frame_rate, options.speaker.fused_dubbed_share, options.speaker)
        probabilities = sound.measurements(self._held)
        self._voiced = is_voiced(probabilities, frame_rate, options.voice)
        self._strength: dict[LipTrack | None, Floats] = {None: probabilities}
        self._active: dict[LipTrack | None, Flags] = {None: self._voiced}
        for track in tracks:
            self._strength[track] = motion = track.measurements(self._held)
            self._active[track] = is_moving(motion, frame_rate, options.lip_motion, self._voiced)

    def active(self, track: LipTrack | None, frames: range) -> Flags:
        """Where the lips move, or where any voice is heard."""
        return self._active[track][self._rows(frames)]

    def strength(self, track: LipTrack | None, frames: range) -> Floats:
        """The lips' motion, or the probability of a voice."""
        return self._strength[track][self._rows(frames)]

    def off_screen(self, frames: range) -> Flags:
        """Where a voice is heard that belongs to no face. The newest sound may yet get its lips."""
        off_screen: Flags = self._voiced & (self._decided.speakers == _NOBODY)
        if self._tracks and not self._ended:
            age = np.arange(len(off_screen))[::-1]
            off_screen &= age >= self._scorer.max_lag * (1 + self._decided.doubtful)
        return off_screen[self._rows(frames)]

    def awaited_frames(self) -> int:
        """How many of the newest pictures have a voice that is still to come."""
        return 0 if self._ended else max([0, *(int(lags[-1]) for lags in self._decided.lags.values())])

    def has_voice(self, track: LipTrack, frames: range) -> bool:
        """Whether the sound of these frames is whole, and has this face's voice in it."""
        moving, options, heard = self.active(track, frames), self._options, self._heard_with(track, frames)
        own = _take(self._voiced & (self._decided.speakers == track.face), heard)
        missing = _take(self._sound.missing(self._held), heard)
        whole = (moving & missing).sum() <= options.max_missing_share * moving.sum()
        return bool(whole and (moving & own).sum() > options.min_voiced_share * moving.sum())

    def sound_of(self, track: LipTrack | None, frames: range) -> Floats:
        """The sound of these frames of a track, brought into step, with other people's speech muted."""
        speakers, heard = self._decided.speakers, self._heard_with(track, frames)
        others = (speakers != _SILENCE) & (speakers != (_NOBODY if track is None else track.face))
        return self._sound.samples(np.where(_take(others, heard), -1, heard + self._held.start).tolist())

    def lag_beliefs(self, frame: int) -> dict[int, Weights]:
        """By face, the probability of each lag on reaching this frame, if a voice before it told of any."""
        row = min(frame - self._held.start, len(self._held) - 1)
        if row <= 0 or not self._voiced[:row].any():
            return {}
        return {face: beliefs[row].copy() for face, beliefs in self._decided.beliefs.items()}

    def speech(self, segments: Sequence[Segment]) -> Speech:
        """What is seen and heard during each word of segments that were read from the sound."""
        times = np.array([span for segment in segments for span in segment.spans])
        rows = (np.rint(times * self._rate).astype(int) - self._held.start).clip(0, len(self._held))
        pauses_s = times[:, 0] - np.append(-np.inf, times[:-1, 1])
        pauses_s[[start for segment in segments for start in _sentence_starts(segment)]] = np.inf

        def summed(values: Floats | Flags) -> Weights:
            totals = np.cumsum(np.insert(values, 0, 0, axis=0), 0, np.float64)
            return np.asarray(totals[rows[:, 1]] - totals[rows[:, 0]])

        lengths = np.diff(rows)[:, 0].clip(1)
        shown = np.zeros((len(self._held), len(self._matches)), bool)
        for column, match in enumerate(self._matches.values()):
            shown[:, column] = match.in_view[:, self._scorer.max_lag]
        shares = summed(shown) / lengths[:, None]
        # The voice may change in a pause, where the picture cuts, and where other lips take it over.
        by_lips = self._decided.speakers.take(rows.sum(1) // 2, mode="clip")
        breaks = (pauses_s[1:] > _MAX_PAUSE_IN_PIECE_S) | np.diff(shares > 0.5, axis=0).any(1)
        breaks |= (np.diff(by_lips) != 0) & (np.minimum(by_lips[1:], by_lips[:-1]) != _SILENCE)
        pieces = _pieces(lengths / self._rate, breaks)
        heard = [self._voice_in(rows[pieces == piece]) for piece in range(pieces[-1] + 1)]
        return Speech(
            lengths / self._rate,
            turn_odds(pauses_s, self._options.speaker),
            pieces,
            embed_voices(heard).astype(np.float16),
            tuple(self._matches),
            summed(self._evidence).astype(np.float16),
            shares,
            frozenset(
                frozenset((one.face, other.face))
                for one, other in combinations(self._tracks, 2)
                if widen(one.frames, 0, other.frames)
            ),
        )

    def _voice_in(self, spans: Integers) -> Floats:
        """Enough of the sound from the first of these rows to the last, without its silences."""
        rows = np.arange(spans.min(), max(spans.max(), spans.min() + 1))
        voiced = _take(self._voiced, rows)
        rows = rows[voiced] if voiced.any() else rows
        return self._sound.samples((rows[: round(2 * PIECE_S * self._rate)] + self._held.start).tolist())

    @cached_property
    def _matches(self) -> dict[int, Match]:
        return self._scorer.matches(self._sound, self._tracks, self._voiced)

    @cached_property
    def _evidence(self) -> Floats:
        """[frames, faces, lags + 1]."""
        evidence = np.zeros((len(self._held), len(self._matches), len(self._prior)), np.float32)
        for column, match in enumerate(self._matches.values()):
            evidence[:, column] = lip_evidence(match, self._rate, self._options.speaker)
        evidence[~self._voiced] = 0
        return evidence

    @cached_property
    def _decided(self) -> _Decisions:
        options, voiced, faces = self._options.speaker, self._voiced, list(self._matches)
        step, max_lag = math.ceil(_STEP_S * self._rate), self._scorer.max_lag
        first = {track.face: self._beliefs.get(track.face, self._prior) for track in self._tracks}
        lags = {face: np.full(len(voiced), belief[:-1].argmax() - max_lag) for face, belief in first.items()}
        speakers, doubtful, beliefs = np.full(len(voiced), _NOBODY), np.zeros(len(voiced), bool), {}
        if faces:
            # Steps stay at the same frames as others are forgotten.
            cuts = np.arange(-(self._held.start % step), len(voiced), step).clip(0)
            lengths = np.diff(cuts, append=len(voiced))
            silent = moving_sum(~voiced, round(FULL_PAUSE_S * self._rate / 2))[cuts].astype(np.float64)
            turns = turn_odds(silent / self._rate, options)
            jumps = np.diff(cuts, prepend=0) / self._rate / options.lag_duration_s
            evidence, known = np.add.reduceat(self._evidence, cuts), np.stack([first[face] for face in faces])
            odds, best, before = (
                each.repeat(lengths, 0) for each in follow_faces(evidence, turns, jumps, self._prior, known)
            )
            shown = np.stack([match.in_view.any(1) for match in self._matches.values()], 1)
            odds = np.where(shown, odds, -np.inf)
            speakers = np.where(odds.max(1) > 0, np.array(faces)[odds.argmax(1)], _NOBODY)
            usual, fused = (
                share / (1 - share) for share in (options.dubbed_share, options.fused_dubbed_share)
            )
            doubtful = odds.max(1) > math.log(usual / fused)
            lags |= dict(zip(faces, best.T - max_lag, strict=True))
            beliefs = dict(zip(faces, before.swapaxes(0, 1), strict=True))
        return _Decisions(np.where(moving_sum(voiced, step), speakers, _SILENCE), doubtful, lags, beliefs)

    def _heard_with(self, track: LipTrack | None, frames: range) -> Integers:
        """The row of the sound that goes with each of these frames. It may lie outside those held."""
        rows = np.arange(frames.start, frames.stop) - self._held.start
        return rows if track is None else rows + self._decided.lags[track.face][rows]

    def _rows(self, frames: range) -> slice:
        return slice(frames.start - self._held.start, frames.stop - self._held.start)


def _take(flags: Flags, rows: Integers) -> Flags:
    taken: Flags = flags.take(rows, mode="clip") & (rows >= 0) & (rows < len(flags))
    return taken


def _sentence_starts(segment: Segment) -> list[bool]:
    inner = [ends_sentence(before.word, word.word) for before, word in pairwise(segment.words)]
    return [True, *(inner or [False] * (len(segment.spans) - 1))]


def _pieces(seconds: Weights, breaks: Flags) -> Integers:
    """For each word, the number of the piece in which its voice is embedded. None spans a break."""
    pieces: list[int] = []
    for run in np.split(seconds, np.flatnonzero(breaks) + 1):
        places = (run.cumsum() - run / 2) / run.sum() * max(round(run.sum() / PIECE_S), 1)
        pieces += (
            np.unique(places.astype(int), return_inverse=True)[1] + max(pieces, default=-1) + 1
        ).tolist()
    return np.array(pieces)
