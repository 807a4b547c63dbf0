"""Speaker diarisation: words that were read from the sound are credited to the people who said them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from lipread.activity.frames import Flags
from lipread.activity.speakers import Speaker, Speakers, Speech
from lipread.activity.turns import SpeakerOptions, Weights, follow_faces, forward_backward, lag_prior
from lipread.text.segments import Segment

# The log-odds from which a second face surely speaks too. More is asked where more could match by chance.
_MIN_OVERLAP_ODDS = 3.0


class Diariser:
    """Follows one file or stream, in bounded memory but for a few kilobytes for each speaker.

    `face` is the number to give that face's owner, if they turn out to have several.
    """

    def __init__(self, frame_rate: int, options: SpeakerOptions, face: int | None = None) -> None:
        self._options, self._face = options, face
        self._prior = lag_prior(frame_rate, options.dubbed_share, options)
        self._speakers = Speakers(self._prior, options)
        self._closed: list[Speaker] = []
        # The number of each voice that has no face, by its key.
        self._voices: dict[int, int] = {}

    def attribute(self, segments: Sequence[Segment], speech: Speech) -> list[Segment]:
        """The next segments, cut where the speaker changes, by what is known so far."""
        self._closed += self._speakers.learn(speech)
        return list(self._credited(segments, speech, self._speakers.known(), self._voices))

    def second_look(self, heard: Iterable[tuple[Sequence[Segment], Speech]]) -> list[Segment]:
        """All that `attribute` was given, again: a voice may since have been seen with its face."""
        speakers, voices = self._closed + self._speakers.known(), dict[int, int]()
        return [part for each in heard for part in self._credited(*each, speakers, voices)]

    def _credited(
        self, segments: Sequence[Segment], speech: Speech, speakers: list[Speaker], voices: dict[int, int]
    ) -> Iterator[Segment]:
        people = _people(speakers)
        # A person is a set of face numbers, or the key of a voice that has none.
        who = [people[min(each.lags)] if each.lags else each.key for each in speakers]
        distinct = list(dict.fromkeys(who))
        evidence = np.stack([self._evidence(speech, each) for each in speakers], 1)[..., None]
        posterior, _ = forward_backward(evidence, speech.turns, 0 * speech.turns, np.ones(1), np.ones(1))
        members = np.eye(len(distinct))[[distinct.index(each) for each in who]]
        said_by = [distinct[row] for row in (posterior[..., 0] @ members).argmax(1)]
        at_once, first = self._at_once(speech), 0
        for segment in segments:
            start, count = 0, len(segment.spans)
            for person, words in groupby(said_by[first : first + count]):
                stop = start + len(list(words))
                part, rows = (
                    segment.part(start, stop) if stop - start < count else segment,
                    slice(first + start, first + stop),
                )
                if isinstance(person, int):
                    yield replace(part, voice=voices.setdefault(person, len(voices)))
                else:
                    yield self._with_face(part, person, speech, rows, bool(at_once[rows].any()))
                start = stop
            first += count

    def _evidence(self, speech: Speech, speaker: Speaker) -> Weights:
        """The log-likelihood of each word, if this speaker said it."""
        cosines = (speech.voices * speaker.voice).sum(1)[speech.pieces]
        evidence: Weights = self._options.voice_weight * speech.seconds * cosines
        for column, face in enumerate(speech.faces):
            if face in speaker.lags:
                evidence += np.logaddexp.reduce(speech.lips[:, column, :-1] + speaker.lags[face], 1)
        return evidence

    def _at_once(self, speech: Speech) -> Flags:
        """The words during which two faces in view are both in step with the sound."""
        if not speech.together or len(speech.faces) < 2:
            return np.zeros(len(speech.seconds), bool)
        odds, *_ = follow_faces(speech.lips, speech.turns, 0 * speech.turns, self._prior, self._prior)
        return np.asarray(
            ((odds > _MIN_OVERLAP_ODDS + np.log(len(speech.faces) - 1)) & (speech.shown > 0.5)).sum(1) > 1
        )

    def _with_face(
        self, segment: Segment, faces: frozenset[int], speech: Speech, rows: slice, overlap: bool
    ) -> Segment:
        hidden = (speech.shown[rows][:, [face in faces for face in speech.faces]].sum(1) < 0.5).tolist()
        return replace(
            segment,
            face=self._face if self._face in faces else min(faces),
            words=tuple(
                replace(word, hidden=flag) for word, flag in zip(segment.words, hidden, strict=False)
            ),
            hidden=2 * sum(hidden) > len(hidden),
            overlap=overlap,
        )


def _people(speakers: list[Speaker]) -> dict[int, frozenset[int]]:
    """For each face number, all that are the same person's."""
    people: dict[int, frozenset[int]] = {}
    for speaker in speakers:
        faces = frozenset(speaker.lags).union(*(people.get(face, ()) for face in speaker.lags))
        people |= dict.fromkeys(faces, faces)
    return people
