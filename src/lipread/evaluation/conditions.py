"""Noise and faults to evaluate under. Each is seeded by the clip, so every model meets the same."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.samples import Sample
from lipread.media.noise import babble, mix

CLEAN = "clean"
TALKERS = (2, 20)
MAX_SNR = 100
DROPOUT_SECONDS = (0.1, 0.4)


class Voices:
    """The clips of a split that have sound."""

    def __init__(self, data: PreparedData, split: str) -> None:
        self.split = split
        self._all = data.split(split)
        self._audio = lru_cache(256)(data.audio)

    @cached_property
    def _clips(self) -> list[Clip]:
        return [clip for clip in self._all if clip.has_audio]

    def draw(self, count: int, beside: Clip, rng: np.random.Generator) -> list[Floats]:
        """Recordings other than this clip, and by other speakers if there are any."""
        drawn = (self._clips[index] for index in rng.permutation(len(self._clips))[:200])
        others = [clip for clip in drawn if clip.id != beside.id]
        others = [clip for clip in others if clip.speaker != beside.speaker] or others
        if not others:
            raise LipreadError(f"split {self.split!r} has no other clips with sound; give --noise-split")
        sounds = (self._audio(others[index % len(others)]) for index in range(count))
        return [sound for sound in sounds if sound is not None]


Damage = Callable[[Sample, Clip, Voices, np.random.Generator], Sample]


@dataclass(frozen=True)
class Condition:
    """A way of spoiling a clip's sound or picture, under which a model is scored."""

    name: str
    damage: Damage
    snr: float | None = None

    def apply(self, sample: Sample, clip: Clip, voices: Voices) -> Sample:
        """A stream that is left as it was is the same array afterwards."""
        return self.damage(sample, clip, voices, np.random.default_rng(zlib.crc32(clip.id.encode())))


def conditions(snrs: Sequence[float] = (), faults: Sequence[str] = ()) -> list[Condition]:
    """List the conditions to score under: clean, babble from faint to loud, and the named faults."""
    for snr in snrs:
        if not -MAX_SNR <= snr <= MAX_SNR:
            raise LipreadError(f"a signal-to-noise ratio must be from {-MAX_SNR} to {MAX_SNR} dB, not {snr}")
    for name in faults:
        if name not in (*FAULTS, "all"):
            raise LipreadError(f"no condition named {name!r}; there are {', '.join(FAULTS)} and all")
    return [
        Condition(CLEAN, lambda sample, *_: sample),
        *(Condition(f"{snr + 0:g} dB", _babble(snr), snr) for snr in sorted(set(snrs), reverse=True)),
        *(Condition(name, damage) for name, damage in FAULTS.items() if name in faults or "all" in faults),
    ]


def _on_sound(change: Callable[[Floats, Clip, Voices, np.random.Generator], Floats]) -> Damage:
    def damage(sample: Sample, clip: Clip, voices: Voices, rng: np.random.Generator) -> Sample:
        return (
            sample if sample.audio is None else replace(sample, audio=change(sample.audio, clip, voices, rng))
        )

    return damage


def _babble(snr: float) -> Damage:
    def add(audio: Floats, clip: Clip, voices: Voices, rng: np.random.Generator) -> Floats:
        talkers = voices.draw(int(rng.integers(*TALKERS, endpoint=True)), clip, rng)
        return mix(audio, babble(talkers, len(audio), rng), snr)

    return _on_sound(add)


def _dropouts(audio: Floats, clip: Clip, voices: Voices, rng: np.random.Generator) -> Floats:
    """One gap in every second, as on a bad call."""
    broken = audio.copy()
    for second in range(0, len(audio), SAMPLE_RATE):
        length = round(rng.uniform(*DROPOUT_SECONDS) * SAMPLE_RATE)
        start = second + rng.integers(SAMPLE_RATE - length)
        broken[start : start + length] = 0
    return broken


def _other_sound(audio: Floats, clip: Clip, voices: Voices, rng: np.random.Generator) -> Floats:
    return np.resize(voices.draw(1, clip, rng)[0], len(audio))


def _hidden_face(sample: Sample, clip: Clip, voices: Voices, rng: np.random.Generator) -> Sample:
    """Something plain covers the mouth throughout, and only the camera's grain moves."""
    if sample.video is None:
        return sample
    shade = int(rng.integers(40, 216))
    return replace(sample, video=rng.integers(shade - 2, shade + 3, sample.video.shape, np.uint8))


FAULTS: dict[str, Damage] = {
    "silent": _on_sound(lambda audio, *_: np.zeros_like(audio)),
    "dropouts": _on_sound(_dropouts),
    "other-sound": _on_sound(_other_sound),
    "hidden-face": _hidden_face,
}
