"""When each phoneme is spoken, and the poses that the mouth passes through."""

from dataclasses import dataclass

import numpy as np

from lipread.drawing.phonemes import PHONEMES, SILENCE, Phoneme, Pose
from lipread.drawing.spelling import pronounce
from lipread.errors import LipreadError
from lipread.text.segments import Word

MAX_CHARACTERS = 400
_SHORTEST_CLIP = 3.0
_SHORTEST_WORD = 0.17
_TAIL = 0.6
# The lips reach a shape a little before its sound, and blend it with its neighbours over about this long.
_ANTICIPATION = 0.02
_BLEND = 0.018


@dataclass(frozen=True)
class Phone:
    """A phoneme as it is spoken once, with its times in seconds."""

    phoneme: Phoneme
    start: float
    end: float


@dataclass(frozen=True)
class Articulation:
    """A sentence as timed phones, from which both the mouth and the voice are made."""

    phones: tuple[Phone, ...]  # end to end, from the silence before to the silence after
    words: tuple[Word, ...]

    @property
    def seconds(self) -> float:
        return self.phones[-1].end

    def pose_at(self, time: float) -> Pose:
        time += _ANTICIPATION
        gaps = np.array([max(phone.start - time, time - phone.end, 0) for phone in self.phones])
        weights = np.exp(-((gaps / _BLEND) ** 2) / 2) * [phone.phoneme.firmness for phone in self.phones]
        return Pose(*np.average([phone.phoneme.pose for phone in self.phones], axis=0, weights=weights))


def articulate(sentence: str, random: np.random.Generator) -> Articulation:
    """Time the phones of a sentence, at a pace that varies at random."""
    if len(sentence) > MAX_CHARACTERS:
        raise LipreadError(f"a drawn sentence may have at most {MAX_CHARACTERS} characters")
    time, pace = random.uniform(0.65, 0.85), random.uniform(0.92, 1.1)
    phones, words = [Phone(SILENCE, 0, time)], []
    for word in sentence.split():
        phonemes = [PHONEMES[name] for name in pronounce(word)]
        if not phonemes:
            continue
        stretch = pace * max(1, _SHORTEST_WORD / sum(phoneme.seconds for phoneme in phonemes))
        start = time
        for phoneme in phonemes:
            phones.append(Phone(phoneme, time, time + phoneme.seconds * stretch * random.uniform(0.9, 1.1)))
            time = phones[-1].end
        words.append(Word(word, round(start, 3), round(time, 3)))
    phones.append(Phone(SILENCE, time, max(_SHORTEST_CLIP, time + _TAIL)))
    return Articulation(tuple(phones), tuple(words))
