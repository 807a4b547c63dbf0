"""What training minimises."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from numpy.random import Generator
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from lipread.models.attention_head import AttentionHead
from lipread.models.front_end import FrontEnd
from lipread.models.speech_model import SpeechModel
from lipread.settings import Settings
from lipread.training.augment.settings import Probability
from lipread.training.batch import UNTIMED, Batch
from lipread.training.landmark_losses import read_landmarks
from lipread.training.sound_targets import sound_error


class ObjectiveSettings(Settings):
    """The `[objective]` table of a recipe."""

    # On clips with word times: the weights of CTC, and of naming each frame's token.
    ctc_loss: PositiveFloat = 1.0
    frame_loss: NonNegativeFloat = 0.0
    # The weight of a landmark network's error, on clips whose landmarks are in another set of data.
    landmark_loss: NonNegativeFloat = 1.0
    # The weight of SwinLip's distance from what its reader of landmarks makes of the true ones. Only
    # painted faces have those in every frame, so only they are distilled.
    distillation_loss: NonNegativeFloat = 0.0
    # The weight of the error with which the lips predict each frame's sound. It needs no transcript.
    sound_loss: NonNegativeFloat = 0.0
    # For classes and for the frame loss.
    label_smoothing: Probability = 0.0
    # The alpha of the beta distribution that mixup draws from.
    mixup: NonNegativeFloat = 0.0
    # Modality dropout: how often a batch has just this stream.
    only_video: Probability = 0.0
    only_audio: Probability = 0.0
    # Instead of dropping a stream, learn from each alone and from both in every step.
    every_modality: bool = False


def batch_loss(model: SpeechModel, batch: Batch, settings: ObjectiveSettings, rng: Generator) -> Tensor:
    """The loss that `train` minimises, for one batch."""
    if not settings.mixup:
        return _mixed_loss(model, batch, [(1.0, batch)], settings, rng)
    share = float(rng.beta(settings.mixup, settings.mixup))
    other = _take(batch, torch.from_numpy(rng.permutation(len(batch.lengths))))
    mixed = batch._replace(
        video=_blend(batch.video, other.video, share),
        audio=_blend(batch.audio, other.audio, share),
        sound_targets=_blend(batch.sound_targets, other.sound_targets, share),
        lengths=torch.maximum(batch.lengths, other.lengths),
        boundaries=other.boundaries.lerp(batch.boundaries, share),
    )
    return _mixed_loss(model, mixed, [(share, batch), (1 - share, other)], settings, rng)


class Embedded(NamedTuple):
    """A batch's streams after their front ends."""

    # One for each path through the video front end that learns by itself, or else just None.
    seen: Sequence[Tensor | None]
    heard: Tensor | None
    # The losses that do not depend on the text.
    auxiliary_loss: Tensor | float


def embed(model: SpeechModel, batch: Batch, settings: ObjectiveSettings) -> Embedded:
    """Each stream through its front end. Cached features, [B, T, width], skip the trunk."""
    video, lengths, front = batch.video, batch.lengths, model.video
    heard = None if batch.audio is None else model.embed_audio(batch.audio, lengths)
    loss: Tensor | float = 0.0
    if read := read_landmarks(model, batch, heard, distil=bool(settings.distillation_loss)):
        seen = read.paths
        loss = (
            settings.landmark_loss * read.shape_error + settings.distillation_loss * read.distillation_error
        )
    elif video is None:
        return Embedded([None], heard, loss)
    elif video.dim() == 3 and isinstance(front, FrontEnd):
        seen = [front.encode(video, lengths)]
    else:
        seen = [model.embed_video(video, lengths)]
    if batch.sound_targets is not None and model.sound_predictor is not None:
        loss = loss + settings.sound_loss * sound_error(model.sound_predictor(seen[0]), batch.sound_targets)
    return Embedded(seen, heard, loss)


def _mixed_loss(
    model: SpeechModel,
    inputs: Batch,
    labels: list[tuple[float, Batch]],
    settings: ObjectiveSettings,
    rng: Generator,
) -> Tensor:
    lengths = inputs.lengths
    if inputs.video is not None and inputs.audio is not None:
        draw = rng.random()
        if draw < settings.only_audio:
            inputs = inputs._replace(video=None, landmarks=None)
        elif draw >= 1 - settings.only_video:
            inputs = inputs._replace(audio=None)
    paths, heard, auxiliary_loss = embed(model, inputs, settings)
    combinations = [(seen, heard) for seen in paths]
    if settings.every_modality and paths[0] is not None and heard is not None:
        combinations += [*((seen, None) for seen in paths), (None, heard)]
    losses, frames = [], model.output_lengths(lengths)
    for seen, heard in combinations:
        features = model.combine(seen, heard, lengths, inputs.boundaries)
        logits = model.head(features, frames).float()
        for share, label in labels:
            usable = (label.sees & (seen is not None)) | (label.hears & (heard is not None))
            by_clip = clip_losses(logits, frames, label, settings)
            if isinstance(model.head, AttentionHead):
                by_clip = model.head.joint_losses(
                    by_clip, features, frames, label.tokens, label.token_lengths
                )
            losses.append(share * (by_clip * usable).mean())
    return torch.stack(losses).sum() / len(combinations) + auxiliary_loss


def clip_losses(logits: Tensor, lengths: Tensor, label: Batch, settings: ObjectiveSettings) -> Tensor:
    """How badly each clip's logits fit its label."""
    smoothing = settings.label_smoothing
    if logits.dim() == 2:
        return functional.cross_entropy(
            logits, label.tokens[:, 0], reduction="none", label_smoothing=smoothing
        )
    log_probs = logits.log_softmax(-1)
    losses = functional.ctc_loss(
        log_probs.transpose(0, 1),
        label.tokens,
        lengths,
        label.token_lengths,
        reduction="none",
        zero_infinity=True,
    ) / label.token_lengths.clamp(min=1)
    if not settings.frame_loss:
        return losses
    by_frame = functional.cross_entropy(
        logits.flatten(0, 1),
        label.frame_tokens.flatten(),
        ignore_index=UNTIMED,
        reduction="none",
        label_smoothing=smoothing,
    )
    # A clip without word times has only CTC to learn from.
    weights = torch.where(label.frame_tokens[:, 0] == UNTIMED, 1.0, settings.ctc_loss)
    return weights * losses + settings.frame_loss * by_frame.view(len(lengths), -1).sum(1) / lengths


def _take(batch: Batch, order: Tensor) -> Batch:
    tensors: dict[str, Any] = {
        name: value[order] for name, value in batch._asdict().items() if isinstance(value, Tensor)
    }
    return batch._replace(**tensors)


def _blend(ours: Tensor | None, theirs: Tensor | None, share: float) -> Tensor | None:
    return None if ours is None or theirs is None else theirs.lerp(ours, share)
