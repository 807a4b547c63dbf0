"""Prepared clips as excerpts, and the partners and voices that augmentation draws on."""

from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lipread.arrays import SAMPLE_RATE, Floats, Integers, Pixels
from lipread.corpora.prepared import PreparedData
from lipread.training.augment.excerpt import Excerpt, Span

if TYPE_CHECKING:
    from lipread.corpora.direct import DirectData

# A small corpus is decoded only once. A large one gains nothing from a cache, so this one never evicts.
_CACHE_BYTES = 512 << 20


class Excerpts:
    """Loads a split's clips, and chooses others to go with them."""

    def __init__(
        self,
        data: "PreparedData | DirectData",
        split: str,
        shrink: int | None,
        *,
        audio: bool,
    ) -> None:
        """Without `shrink`, the picture is not read."""
        self.data, self.clips = data, data.split(split)
        self._shrink, self._audio = shrink, audio
        self.samples_per_frame = SAMPLE_RATE // data.info.frame_rate
        self._videos: dict[int, Pixels] = {}
        self._sounds: dict[int, Floats] = {}
        self._cached_bytes = 0

    def load(self, index: int) -> Excerpt:
        clip, rate = self.clips[index], self.data.info.frame_rate
        video = self._video(index, self._shrink).astype(np.float32) if self._shrink else None
        audio = self._sound(index).reshape(clip.frames, -1) if self._audio else None
        spans = tuple(Span(word.word, word.start * rate, word.end * rate) for word in clip.words)
        return Excerpt(clip.frames, video, audio, clip.text, spans)

    @cached_property
    def speakers(self) -> Integers:
        """A number for each clip's speaker."""
        return np.unique([clip.speaker for clip in self.clips], return_inverse=True)[1]

    @cached_property
    def slowness(self) -> NDArray[np.float64]:
        """For each clip, how long its speaker's words last beside the average speaker's. 1 if unknown."""
        # The end of a last word is often timed far too late.
        timed = np.array(
            [(len(c.words[:-1]), sum(w.end - w.start for w in c.words[:-1])) for c in self.clips]
        )
        words, seconds = (np.bincount(self.speakers, column) for column in timed.T)
        known, result = seconds > 0, np.ones(len(words))
        if known.any():
            lengths = seconds[known] / words[known]
            result[known] = lengths / lengths.mean()
        return result[self.speakers]

    def speaker_weights(self, balance: float) -> NDArray[np.float64]:
        if not balance:
            return np.ones(len(self.clips))
        return np.bincount(self.speakers)[self.speakers].astype(np.float64) ** -balance

    def partner(self, index: int, rng: Generator) -> int | None:
        """A timed clip of the same speaker with the same streams, if one turns up."""
        clip = self.clips[index]
        other = int(rng.choice(self._by_speaker[self.speakers[index]]))
        found = self.clips[other]
        alike = (found.has_video, found.has_audio) == (clip.has_video, clip.has_audio)
        return other if alike and found.words else None

    def voice(self, rng: Generator) -> Floats:
        """The sound of a random clip. Rare speakers are favoured, so that babble has many voices."""
        indices, shares = self._voices
        return self._sound(int(indices[np.searchsorted(shares, rng.random() * shares[-1])]))

    @cached_property
    def _by_speaker(self) -> list[Integers]:
        return np.split(np.argsort(self.speakers), np.cumsum(np.bincount(self.speakers))[:-1])

    @cached_property
    def _voices(self) -> tuple[Integers, NDArray[np.float64]]:
        indices = np.flatnonzero([clip.has_audio for clip in self.clips])
        return indices, np.cumsum(self.speaker_weights(0.8)[indices])

    def _video(self, index: int, shrink: int) -> Pixels:
        if index in self._videos:
            return self._videos[index]
        crops = self.data.video(self.clips[index])
        if shrink > 1:
            height, width = crops.shape[1] // shrink, crops.shape[2] // shrink
            sheet = crops[:, : height * shrink, : width * shrink].reshape(
                -1, width * shrink, *crops.shape[3:]
            )
            small = cv2.resize(sheet, (width, len(crops) * height), interpolation=cv2.INTER_AREA)
            crops = np.asarray(small, np.uint8).reshape(len(crops), height, *small.shape[1:])
        if self._has_room(crops.nbytes):
            self._videos[index] = crops
        return crops

    def _sound(self, index: int) -> Floats:
        if index in self._sounds:
            return self._sounds[index]
        clip = self.clips[index]
        samples = np.zeros(clip.frames * self.samples_per_frame, np.float32)
        if (sound := self.data.audio(clip)) is not None:
            samples[: len(sound)] = sound[: len(samples)]
        if self._has_room(samples.nbytes):
            self._sounds[index] = samples
        return samples

    def _has_room(self, size: int) -> bool:
        self._cached_bytes += size
        return self._cached_bytes <= _CACHE_BYTES
