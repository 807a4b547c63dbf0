"""Teaching a model which sound goes with which lips."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.models.layers.padding import frame_mask
from lipread.models.synchrony import Synchrony, SynchronySettings, contrastive_losses, span_scores
from lipread.models.view import View
from lipread.runtime.synchrony import FRAME_RATE, SynchronyInfo, mel_energies
from lipread.text.tokens import BLANK
from lipread.training.augment.settings import AugmentSettings
from lipread.training.batch import UNTIMED, Batch, Example
from lipread.training.corpus_shares import Corpora
from lipread.training.dataset import ClipDataset
from lipread.training.loader import Mixture
from lipread.training.recipe import Recipe, Stage
from lipread.training.task import StageData
from lipread.training.validation import Validation
from lipread.training.vocabulary import KnownWordsTokenizer, choose_tokens


class Pairs:
    """A split's clips, with mel energies in place of samples. Their words only mark where there is speech."""

    def __init__(
        self,
        data: PreparedData,
        split: str,
        tokenizer: KnownWordsTokenizer,
        view: View,
        augment: AugmentSettings | None,
    ) -> None:
        self.dataset = ClipDataset(data, split, tokenizer, view, audio=True, augment=augment)
        self.frames = self.dataset.frames
        self.usable: NDArray[np.bool_] = np.array([c.has_video and c.has_audio for c in self.dataset.clips])
        if not self.usable.any():
            raise LipreadError(f"{data.path}: no clip of {split} has both video and audio")

    def example(self, index: int, rng: Generator) -> Example:
        example = self.dataset.example(index, rng)
        assert example.audio is not None
        return replace(example, audio=torch.from_numpy(mel_energies(example.audio.numpy())))


class _Scored(NamedTuple):
    """For a batch's N real frames."""

    # [N, N], and the same where both frames are of one clip.
    scores: Tensor
    within_clips: Tensor
    speaking: Tensor
    # In silence, any moment is like any other. A clip with no word times counts as all speech.
    spoken: Tensor
    timed: Tensor


def _score(model: Synchrony, batch: Batch) -> _Scored:
    assert batch.video is not None and batch.audio is not None
    real = frame_mask(batch.lengths, batch.frame_tokens.shape[1])
    lips, speaking = model.embed_lips(batch.video, batch.lengths)
    scores = span_scores(lips, model.embed_sound(batch.audio, batch.lengths), real)
    clips, tokens = real.nonzero()[:, 0], batch.frame_tokens[real]
    within_clips = scores.masked_fill(clips[:, None] != clips, -50)
    return _Scored(scores, within_clips, speaking[real].float(), tokens != BLANK, tokens != UNTIMED)


def synchrony_loss(model: Synchrony, batch: Batch) -> Tensor:
    """The loss of matching each span's lips with its own sound.

    Other clips stand for a dubbed voice. Within a clip, who is speaking gives nothing away.
    """
    scores, within_clips, speaking, spoken, timed = _score(model, batch)
    matching = (contrastive_losses(scores) + contrastive_losses(within_clips)) / 2
    activity = functional.binary_cross_entropy_with_logits(speaking, spoken.float(), reduction="none")
    return matching[spoken].sum() / spoken.sum().clamp(min=1) + activity[timed].sum() / timed.sum().clamp(
        min=1
    )


class SynchronyValidation(Validation):
    """Scores a synchrony model on held-out clips.

    The error is how often the lips that best match a span of speech are more than a frame from its own.
    """

    measures = ("loss", "error")

    def __init__(self, name: str, pairs: Pairs, limit: int | None, model: Synchrony) -> None:
        super().__init__(name, pairs, np.flatnonzero(pairs.usable), limit)
        self.model = model

    def sums(self, batch: Batch) -> list[tuple[float, int]]:
        _, scores, _, spoken, _ = _score(self.model, batch)
        wrong = (scores.argmax(0) - torch.arange(scores.shape[1], device=scores.device)).abs() > 1
        return [
            (float(each[spoken].sum()), int(spoken.sum())) for each in (contrastive_losses(scores), wrong)
        ]


class SynchronyTask:
    """A synchrony model, its loss and its clips."""

    def __init__(self, recipe: Recipe, settings: SynchronySettings, data: Corpora) -> None:
        self.recipe, self.data, self.view = recipe, data, settings.view
        crop = recipe.crop or data[0].info.crop
        for each in data:
            if (each.info.crop, each.info.frame_rate, crop.colour) != (crop, FRAME_RATE, "grey"):
                raise LipreadError(
                    f"{each.path}: synchrony is learnt from one grey crop, at {FRAME_RATE} frames a second"
                )
        self.model = settings.build()
        self.info = SynchronyInfo(
            name=recipe.name, view=_as_crop(self.view, crop), context=settings.context, licence=recipe.licence
        )
        tokenizer = choose_tokens(recipe, data)
        self.tokenizer = KnownWordsTokenizer(tokenizer.kind, tokenizer.tokens)
        clips = (clip for each in data for clip in each.split(recipe.data.train))
        self.left_out = [
            (c.id, "not both video and audio") for c in clips if not (c.has_video and c.has_audio)
        ]
        limit = recipe.data.validation_clips
        self.validations = [
            SynchronyValidation(
                name, Pairs(data[0], name, self.tokenizer, self.view, None), limit, self.model
            )
            for name in recipe.data.validation
        ]

    def loss(self, stage: Stage, batch: Batch, rng: Generator) -> Tensor:
        return synchrony_loss(self.model, batch)

    def stage_data(self, stage: Stage) -> StageData:
        corpora, shares = self.data.drawn_in(stage)
        parts = [Pairs(each, stage.data.train, self.tokenizer, self.view, stage.augment) for each in corpora]
        weights = [part.dataset.weights * part.usable for part in parts]
        return StageData(Mixture(parts, weights, shares), self.validations)


def _as_crop(view: View, crop: CropSettings) -> CropSettings:
    """The geometry of the view, so that it can be taken from crops of any other."""
    x = 0.5 + (crop.mouth[0] - 0.5) * crop.width / view.shrink / view.width
    y = 0.5 + (crop.mouth[1] - 0.5) * crop.height / view.shrink / view.height
    return CropSettings(
        width=view.width, height=view.height, eye_distance=crop.eye_distance / view.shrink, mouth=(x, y)
    )
