"""Prepared landmarks in training: as clips in their own right, and as targets for videos of those clips."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.face.lip_shape import WIDTH
from lipread.face.settings import CropSettings
from lipread.models.speech_model import SpeechModel
from lipread.training.augment import timing
from lipread.training.augment.excerpt import UNKNOWN, Excerpt
from lipread.training.augment.landmarks import add_rest, scramble, vary_shapes
from lipread.training.augment.painting import paint_face
from lipread.training.augment.settings import AugmentSettings
from lipread.training.batch import Example
from lipread.training.dataset import ClipDataset
from lipread.training.landmark_losses import landmark_reader
from lipread.training.recipe import Stage


class _WithLandmarks(ClipDataset):
    def _render(self, clip: Clip, excerpt: Excerpt, settings: AugmentSettings, rng: Generator) -> Example:
        example = super()._render(clip, excerpt, settings, rng)
        return replace(example, landmarks=torch.from_numpy(excerpt.landmarks))


class LandmarkDataset(_WithLandmarks):
    """Clips that have only landmarks. `augment.paint` gives some a made-up face, as `crop` would show it."""

    def __init__(self, crop: CropSettings, data: PreparedData, *arguments: Any, **options: Any) -> None:
        super().__init__(data, *arguments, **options)
        self._data, self._crop = data, crop

    def _load(self, index: int, rng: Generator) -> Excerpt:
        return replace(self._pictureless.load(index), landmarks=self._data.landmarks(self.clips[index]))

    def _sentence(self, index: int, rng: Generator) -> Excerpt:
        settings, excerpt = self.augment, super()._sentence(index, rng)
        if not excerpt.spans or self.words or self.tokenizer.kind == "classes":
            return excerpt
        if UNKNOWN in self.tokenizer.tokens and rng.random() < settings.scramble:
            partners = {self.excerpts.partner(index, rng) for _ in range(3)}
            excerpt = scramble(excerpt, [self._load(each, rng) for each in partners if each is not None], rng)
        return add_rest(excerpt, settings.margin, rng) if rng.random() < settings.rest else excerpt

    def _render(self, clip: Clip, excerpt: Excerpt, settings: AugmentSettings, rng: Generator) -> Example:
        shapes = excerpt.landmarks
        assert shapes is not None
        if self.view and rng.random() < settings.paint:
            excerpt = replace(excerpt, video=paint_face(shapes, self._crop, self.view, rng))
        else:
            shapes = timing.disturb_frames(shapes, settings, rng)
            shapes = vary_shapes(shapes, settings.articulation, rng) if settings.articulation else shapes
            excerpt = replace(excerpt, landmarks=shapes)
        return super()._render(clip, excerpt, settings, rng)


class LandmarkedVideoDataset(_WithLandmarks):
    """Videos, with the landmarks of the clips in `sources` that have their ids and text, or else NaN."""

    def __init__(
        self, sources: Sequence[PreparedData], data: PreparedData, split: str, *arguments: Any, **options: Any
    ) -> None:
        super().__init__(data, split, *arguments, **options)
        ids = {clip.id for clip in self.clips}
        self._twins = {c.id: (source, c) for source in sources for c in source.split(split) if c.id in ids}

    def _load(self, index: int, rng: Generator) -> Excerpt:
        clip, rate = self.clips[index], self.frame_rate
        shapes = np.full((clip.frames, WIDTH), np.nan, np.float32)
        if clip.id in self._twins:
            source, twin = self._twins[clip.id]
            known = source.landmarks(twin)
            for ours, theirs in zip(clip.words, twin.words if twin.text == clip.text else (), strict=False):
                # Rounded twice, so that a word that starts between two frames goes to the even one.
                room = shapes[max(round(round(ours.start * rate, 2)), 0) :]
                word = known[round(theirs.start * rate) : round(theirs.end * rate)][: len(room)]
                room[: len(word)] = word
        return replace(super()._load(index, rng), landmarks=shapes)


def check_landmarks(corpora: Sequence[PreparedData], stage: Stage, model: SpeechModel) -> None:
    """Refuse a stage that draws landmarks from which its model cannot learn."""
    for source in (each for each in corpora if each.info.landmarks):
        painted = stage.augment.paint == 1 and not corpora[0].info.landmarks
        if not (landmark_reader(model) or (model.video is not None and painted)):
            raise LipreadError(
                f"{source.path}: holds landmarks, which only a reader of landmarks can learn from as they are"
                "; try the recipe landmarks, or give video as the first --data and set augment.paint=1"
            )
        if stage.objective.mixup or stage.data.cached_copies:
            raise LipreadError(f"{source.path}: landmarks cannot go with mixup or cached_copies")
