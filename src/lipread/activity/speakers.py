"""The speakers of one recording, learnt by agglomerative clustering of their voices and lips together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.activity.turns import SpeakerOptions, Weights
from lipread.activity.voice_encoder import WIDTH
from lipread.arrays import Integers

# So that time and memory stay flat, no more than these are learnt about at once. The rest are closed.
_MAX_VOICES, _MAX_FACES = 32, 48


@dataclass(frozen=True)
class Speech:
    """What was seen and heard during each of some words."""

    seconds: Weights
    # The odds of a change of speaker before each.
    turns: Weights
    # Each word's row of `voices`, which are embeddings of a few words each.
    pieces: Integers
    voices: NDArray[np.float16]
    faces: tuple[int, ...]
    # [words, faces, lags + 1] of `lip_evidence`, and [words, faces] of the share for which each is in view.
    lips: NDArray[np.float16]
    shown: Weights
    # Pairs of faces that are seen at once, and so are two people.
    together: frozenset[frozenset[int]]


class Speaker(NamedTuple):
    """A voice, and the faces whose lips make it."""

    key: int
    voice: Weights
    # The log-probability of each lag, by face number.
    lags: dict[int, Weights]


@dataclass
class _Clusters:
    """Sums over the words of each cluster, so that two are merged by adding."""

    seconds: Weights  # [clusters]
    voices: Weights  # [clusters, width]
    lips: Weights  # [clusters, faces, lags + 1]
    shown_s: Weights  # [clusters, faces]

    def __getitem__(self, rows: Integers | Sequence[int]) -> "_Clusters":
        return _Clusters(*(each[rows] for each in vars(self).values()))

    def __add__(self, other: "_Clusters") -> "_Clusters":
        return _Clusters(*map(np.add, vars(self).values(), vars(other).values()))

    def merge(self, kept: int, gone: int) -> None:
        for each in vars(self).values():
            each[kept] += each[gone]


class Speakers:
    """Learns who speaks in one file or stream. Two clusters merge if one speaker explains them better."""

    def __init__(self, prior: Weights, options: SpeakerOptions) -> None:
        self._log_prior, self._options = np.log(prior), options
        self._clusters = _Clusters(
            np.zeros(0), np.zeros((0, WIDTH)), np.zeros((0, 0, len(prior))), np.zeros((0, 0))
        )
        # Clusters and faces are in order of when they were last heard or seen.
        self._keys: list[int] = []
        self._faces: list[int] = []
        self._together = np.zeros((0, 0), bool)
        self._next_key = 0

    def learn(self, speech: Speech) -> list[Speaker]:
        """Add these words. Gives any speakers who were closed to make room for them."""
        closed = self._make_room(speech)
        members = np.eye(len(speech.voices))[speech.pieces].T
        seconds, columns = members @ speech.seconds, [self._faces.index(face) for face in speech.faces]
        old, rows = self._clusters, slice(len(self._keys), None)
        grown = (
            np.pad(each, [(0, len(members))] + [(0, 0)] * (each.ndim - 1)) for each in vars(old).values()
        )
        self._clusters = clusters = _Clusters(*grown)
        clusters.seconds[rows], clusters.voices[rows] = seconds, seconds[:, None] * speech.voices
        clusters.lips[rows, columns] = np.einsum("pw,wfl->pfl", members, speech.lips)
        clusters.shown_s[rows, columns] = members @ (speech.shown * speech.seconds[:, None])
        self._keys += range(self._next_key, self._next_key + len(members))
        self._next_key += len(members)
        # Neighbours that merge save a turn. Only one counts, or two people who often alternate would merge.
        saved = np.zeros((len(self._keys), len(self._keys)))
        saved[rows, rows] = np.diag(-np.log(speech.turns[members.argmax(1)[1:]]), 1)
        self._agglomerate(saved + saved.T)
        return closed

    def known(self) -> list[Speaker]:
        """The speakers so far. Several may share a face, as a person may have several voices or lags."""
        odds = self._face_odds(self._clusters)
        owns = np.zeros(odds.shape, bool)
        for row, column in sorted(np.argwhere(odds > 0).tolist(), key=lambda at: -odds[*at]):
            # A second face for a voice, or a second voice for a face, needs more evidence than the first.
            taken = int(owns[row].any()) + int(owns[:, column].any())
            likely = not taken or (taken == 1 and odds[row, column] > self._options.joining_cost)
            owns[row, column] = likely and not self._together[column, owns[row]].any()
        lags = (self._clusters.lips + self._log_prior)[..., :-1]
        lags -= np.logaddexp.reduce(lags, -1, keepdims=True)
        return [
            Speaker(
                key, voice.copy(), {self._faces[at]: lags[row, at].copy() for at in np.flatnonzero(owns[row])}
            )
            for row, (key, voice) in enumerate(zip(self._keys, _unit(self._clusters.voices), strict=True))
        ]

    def _make_room(self, speech: Speech) -> list[Speaker]:
        faces = [face for face in self._faces if face not in speech.faces][-_MAX_FACES:]
        known = self.known() if len(self._keys) > _MAX_VOICES or len(self._faces) > _MAX_FACES else []
        owned = {face for speaker in known[-_MAX_VOICES:] for face in speaker.lags}
        older = [face for face in self._faces if face not in (*faces, *speech.faces) and face in owned]
        faces = [*older[-_MAX_FACES:], *faces, *speech.faces]
        # A new face takes the last column, which is added empty.
        columns = [self._faces.index(face) if face in self._faces else -1 for face in faces]
        kept = self._clusters[range(len(self._keys))[-_MAX_VOICES:]]
        kept.lips = np.pad(kept.lips, [(0, 0), (0, 1), (0, 0)])[:, columns]
        kept.shown_s = np.pad(kept.shown_s, [(0, 0), (0, 1)])[:, columns]
        self._together = np.pad(self._together, (0, 1))[np.ix_(columns, columns)]
        for pair in speech.together:
            if pair <= set(faces):
                places = [faces.index(face) for face in pair]
                self._together[places, places[::-1]] = True
        self._clusters, self._keys, self._faces = kept, self._keys[-_MAX_VOICES:], faces
        return known[:-_MAX_VOICES]

    def _agglomerate(self, saved: Weights) -> None:
        clusters, alive = self._clusters, np.ones(len(self._keys), bool)
        scores = self._lip_scores(clusters)
        gains = np.full(saved.shape, -np.inf)

        def compare(row: int, others: Integers) -> None:
            one, rest = clusters[[row]], clusters[others]
            lips = self._lip_scores(one + rest) - scores[row] - scores[others]
            gains[row, others] = gains[others, row] = self._voice_gains(one, rest) + lips + saved[row, others]

        for row in range(1, len(alive)):
            compare(row, np.arange(row))
        while gains.max() > 0:
            gone, kept = sorted(divmod(int(gains.argmax()), len(alive)))
            clusters.merge(kept, gone)
            self._keys[kept], alive[gone] = min(self._keys[kept], self._keys[gone]), False
            saved[kept] = saved[:, kept] = np.maximum(saved[kept], saved[gone])
            gains[gone] = gains[:, gone] = -np.inf
            scores[kept] = self._lip_scores(clusters[[kept]])[0]
            compare(kept, np.flatnonzero(alive & (np.arange(len(alive)) != kept)))
        self._clusters = clusters[np.flatnonzero(alive)]
        self._keys = [key for key, lives in zip(self._keys, alive, strict=True) if lives]

    def _voice_gains(self, one: _Clusters, others: _Clusters) -> Weights:
        """Short pieces are noisy, so a difference counts by the time that the briefer was heard."""
        options, seconds = self._options, 1 / (1 / one.seconds + 1 / others.seconds)
        likeness = (_unit(one.voices) * _unit(others.voices)).sum(1) - options.min_voice_cosine
        return np.asarray(options.speaker_cost + options.voice_weight * seconds * likeness)

    def _face_odds(self, clusters: _Clusters) -> Weights:
        """[clusters, faces]: the log-odds that the face's lips make the voice."""
        # A narrator is heard over many faces, one of which would match by chance.
        share = clusters.shown_s / clusters.seconds[:, None]
        return np.asarray(own_voice_odds(clusters.lips, self._log_prior) + np.log(share.clip(1e-9)))

    def _lip_scores(self, clusters: _Clusters) -> Weights:
        """How much better each cluster is explained with its faces than with none."""
        odds, cost = self._face_odds(clusters).clip(0), self._options.joining_cost
        if not odds.size:
            return np.zeros(len(odds))
        best = odds.argmax(1)
        others = ~(self._together | np.eye(len(self._faces), dtype=bool))[best]
        return np.asarray(odds.max(1) + ((odds - cost).clip(0) * others).sum(1))


def own_voice_odds(lips: Weights, log_prior: Weights) -> Weights:
    """The log-likelihood ratio that lips make a voice, and neither listen nor speak to another sound."""
    in_step = lips[..., :-1] + log_prior[:-1]
    peak = in_step.max(-1)
    own = peak + np.log(np.exp(in_step - peak[..., None]).sum(-1))
    return np.asarray(own - np.logaddexp(np.log1p(-np.exp(log_prior[-1])), lips[..., -1] + log_prior[-1]))


def _unit(rows: Weights) -> Weights:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-9))
