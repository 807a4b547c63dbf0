"""A split of prepared data as a PyTorch dataset."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from lipread.arrays import Integers
from lipread.corpora.prepared import Clip, PreparedData
from lipread.models.view import View
from lipread.text.tokens import BLANK, Tokenizer
from lipread.training.augment import picture, sentences, sound, timing
from lipread.training.augment.excerpt import UNKNOWN, Excerpt
from lipread.training.augment.settings import AugmentSettings
from lipread.training.batch import UNTIMED, Example, ctc_frames
from lipread.training.excerpts import Excerpts
from lipread.training.feature_cache import FeatureCache
from lipread.training.sound_targets import sound_targets

if TYPE_CHECKING:
    from lipread.corpora.direct import DirectData

_UNCHANGED = AugmentSettings(flip=0, shift=0)


class ClipDataset(Dataset[Example]):
    """Gives augmented examples of a split's clips. Without a view there is no picture.

    `words` cuts each timed clip to a run of that many words. With `features`, an example's video is a frozen
    trunk's features, [T, width], in place of pixels. `predict_sound` adds targets for `objective.sound_loss`.
    """

    def __init__(
        self,
        data: "PreparedData | DirectData",
        split: str,
        tokenizer: Tokenizer,
        view: View | None,
        *,
        audio: bool = False,
        augment: AugmentSettings | None = None,
        words: int | None = None,
        features: FeatureCache | None = None,
        predict_sound: bool = False,
    ) -> None:
        loads_sound = audio or predict_sound
        self.excerpts = Excerpts(data, split, view.shrink if view else None, audio=loads_sound)
        self.features, self.predict_sound = features, predict_sound
        self._pictureless = Excerpts(data, split, None, audio=loads_sound)
        self.clips = self.excerpts.clips
        self.tokenizer, self.view, self.words = tokenizer, view, words
        self._spellings: dict[str, list[int]] = {}
        self.augment = augment or _UNCHANGED
        self.frame_rate = data.info.frame_rate
        self.streams = ("video",) * (view is not None) + ("audio",) * audio

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> Example:
        # Seeded from PyTorch, which gives each loader worker and each epoch a stream of its own.
        return self.example(index, np.random.default_rng(int(torch.randint(1 << 62, ()))))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return self.excerpts.speaker_weights(self.augment.speaker_balance)

    @cached_property
    def frames(self) -> Integers:
        """About how long each example will be."""
        if not self.words and not self.augment.trim:
            return self.clips.frames
        return np.array([self._expected_frames(clip) for clip in self.clips])

    def example(self, index: int, rng: Generator) -> Example:
        settings, clip = self.augment, self.clips[index]
        if settings.weak and rng.random() < settings.weak:
            settings = settings.weakened()
        pace = self.excerpts.slowness[index] if settings.even_pace else 1.0
        excerpt = self._sentence(index, rng)
        follows = settings.follow and excerpt.spans and rng.random() < settings.follow
        if follows and (other := self.excerpts.partner(index, rng)) is not None:
            excerpt = sentences.follow(excerpt, self._sentence(other, rng), rng)
        excerpt = timing.retime(excerpt, settings, rng, pace)
        if (speed := excerpt.frames / max(ctc_frames(self._encode(excerpt.text)), 1)) < 1:
            # Cut or hurried until its label no longer fits, it would teach nothing.
            excerpt = timing.retime(excerpt, AugmentSettings(speed=(speed, speed)), rng)
        return self._render(clip, excerpt, settings, rng)

    def _render(self, clip: Clip, excerpt: Excerpt, settings: AugmentSettings, rng: Generator) -> Example:
        """Vary the camera and the microphone, and label each frame."""
        video, audio, targets = excerpt.video, excerpt.audio, None
        if self.predict_sound and audio is not None:
            targets = sound_targets(audio) * (1 if clip.has_audio and clip.has_video else torch.nan)
        audio = audio if "audio" in self.streams else None
        sees, hears = self.view is not None and clip.has_video, audio is not None and clip.has_audio
        if video is not None and self.view:
            video = timing.disturb_frames(video, settings, rng)
            video = video if self.features else picture.vary_picture(video, self.view, settings, rng)
            if hears and rng.random() < settings.hide_face:
                video, sees = picture.hide_face(video, rng), False
        if audio is not None:
            audio, voice = audio.reshape(-1), partial(self.excerpts.voice, rng)
            if sees and hears and rng.random() < settings.spoil_sound:
                audio, hears = sound.spoil_sound(audio, voice, rng), False
            if clip.has_audio:
                audio = sound.vary_sound(audio, voice, settings, rng)
        return Example(
            frames=excerpt.frames,
            video=None if video is None else torch.from_numpy(video),
            audio=None if audio is None else torch.from_numpy(audio),
            text=excerpt.text,
            tokens=torch.tensor(self._encode(excerpt.text), dtype=torch.int64),
            frame_tokens=self._frame_tokens(excerpt),
            boundary=self._boundary(clip, excerpt.frames),
            sees=sees and bool(clip.text),
            hears=hears and bool(clip.text),
            sound_targets=targets,
        )

    def whole_view(self, index: int, copy: int) -> Tensor:
        """Every frame of a clip at the size of the view. After copy 0, the picture is augmented."""
        video = self.excerpts.load(index).video
        if video is None or self.view is None:
            raise ValueError("this dataset has no picture")
        settings, rng = self.augment if copy else _UNCHANGED, np.random.default_rng((index, copy))
        return torch.from_numpy(picture.vary_picture(video, self.view, settings, rng))

    def _load(self, index: int, rng: Generator) -> Excerpt:
        if self.features is None:
            return self.excerpts.load(index)
        return replace(self._pictureless.load(index), video=self.features.read(index, rng))

    def _sentence(self, index: int, rng: Generator) -> Excerpt:
        settings, excerpt = self.augment, self._load(index, rng)
        if not excerpt.spans or self.tokenizer.kind == "classes":
            return excerpt
        if self.words:
            return self._run_of_words(excerpt, self.words, rng)
        for _ in range(2):
            if rng.random() < settings.splice and (other := self.excerpts.partner(index, rng)) is not None:
                excerpt = sentences.splice(excerpt, self._load(other, rng), rng)
        if rng.random() < settings.trim:
            excerpt = sentences.trim(excerpt, settings.margin, rng)
        if settings.omit and rng.random() < settings.omit:
            excerpt = sentences.omit(excerpt, rng)
        if rng.random() < settings.reverse and UNKNOWN in self.tokenizer.tokens:
            return sentences.backwards(excerpt)
        return sentences.reorder(excerpt, rng) if rng.random() < settings.reorder else excerpt

    @staticmethod
    def _run_of_words(excerpt: Excerpt, count: int, rng: Generator) -> Excerpt:
        first = rng.integers(max(len(excerpt.spans) - count, 0) + 1)
        run = excerpt.spans[first : first + count]
        return excerpt.cut(math.floor(run[0].start), math.ceil(run[-1].end))

    def _expected_frames(self, clip: Clip) -> int:
        if not clip.words:
            return clip.frames
        speech = (clip.words[-1].end - clip.words[0].start) * self.frame_rate
        if self.words:
            return math.ceil(speech * min(self.words / len(clip.words), 1)) + 1
        trimmed = min(speech + self.augment.margin, clip.frames)
        return math.ceil(clip.frames + self.augment.trim * (trimmed - clip.frames))

    def _encode(self, text: str) -> list[int]:
        if not text:
            return [0] if self.tokenizer.kind == "classes" else []
        if UNKNOWN not in text or UNKNOWN not in self.tokenizer.tokens:
            return self.tokenizer.encode(text)
        first, *others = map(self.tokenizer.encode, text.split(UNKNOWN))
        unknown = self.tokenizer.tokens.index(UNKNOWN)
        return first + [token for known in others for token in (unknown, *known)]

    def _frame_tokens(self, excerpt: Excerpt) -> Tensor:
        """Each word's time is shared evenly among its tokens, and silence is blank."""
        if not excerpt.spans or self.tokenizer.kind == "classes":
            return torch.full((excerpt.frames,), UNTIMED)
        labels = np.full(excerpt.frames, BLANK)
        middles = np.arange(excerpt.frames) + 0.5
        for place, (word, start, end) in enumerate(excerpt.spans):
            tokens = self._spellings.get(word) or self._spellings.setdefault(word, self._encode(word))
            if place and self.tokenizer.space is not None:
                tokens = [self.tokenizer.space, *tokens]
            inside = (start <= middles) & (middles < end)
            if tokens and end > start:
                places = (middles[inside] - start) / (end - start) * len(tokens)
                # Rounding can put a word's last frame at its very end.
                labels[inside] = np.take(tokens, places.astype(int), mode="clip")
        return torch.from_numpy(labels)

    def _boundary(self, clip: Clip, frames: int) -> Tensor:
        start, end = clip.boundary or (0.0, math.inf)  # as when the model reads
        middles = (torch.arange(frames) + 0.5) * (clip.frames / frames / self.frame_rate)
        return ((start <= middles) & (middles < end)).float()
