"""Learning from a batch that has landmarks: as a reader's input, as targets, and through a teacher."""

from typing import NamedTuple

import torch
from torch import Tensor

from lipread.models.layers.padding import frame_mask
from lipread.models.speech_model import SpeechModel
from lipread.models.video.landmarks import LandmarkReader, shape_error
from lipread.models.video.swinlip import SwinFrontEnd
from lipread.training.batch import Batch


class LandmarkPass(NamedTuple):
    """What a front end made of a batch with landmarks."""

    # The features of each path through the front end. Paths that learn apart err apart, and so gain
    # more from being joined.
    paths: list[Tensor]
    shape_error: Tensor | float = 0.0
    distillation_error: Tensor | float = 0.0


def landmark_reader(model: SpeechModel) -> LandmarkReader | None:
    """The part of a model that can read landmarks as they are, if it has one."""
    front = model.video.landmarks if isinstance(model.video, SwinFrontEnd) else model.video
    return front if isinstance(front, LandmarkReader) else None


def read_landmarks(
    model: SpeechModel, batch: Batch, heard: Tensor | None, *, distil: bool
) -> LandmarkPass | None:
    """Run a batch through a model's reader of landmarks.

    A clip with a picture is read by the landmarks found in it. None if no landmarks are to be read.
    `heard` is the batch's embedded sound.
    """
    reader, known, rows, front = landmark_reader(model), batch.landmarks, batch.pictured, model.video
    if reader is None or known is None or rows is None:
        return None
    if batch.video is None:
        return LandmarkPass([reader.encode(known, batch.lengths)])
    lengths = batch.lengths[rows]
    features = front.trunk(batch.video, lengths) if isinstance(front, SwinFrontEnd) else batch.video
    found = reader.trunk(features, lengths).float()
    by_shapes = reader.encode(known.index_put((rows,), found), batch.lengths)
    error = shape_error(found, known[rows], lengths)
    if not isinstance(front, SwinFrontEnd):
        return LandmarkPass([by_shapes], error)
    by_pixels = front.encoder(features, lengths)
    taught = _distillation_error(model, reader, by_pixels, batch, heard) if distil else 0.0
    return LandmarkPass(
        [by_shapes.index_put((rows,), by_pixels.to(by_shapes.dtype)), by_shapes], error, taught
    )


def _distillation_error(
    model: SpeechModel, teacher: LandmarkReader, student: Tensor, batch: Batch, heard: Tensor | None
) -> Tensor:
    """How far the pixels' reading is from that of the true landmarks, on clips that have them throughout."""
    assert batch.landmarks is not None and batch.pictured is not None
    whole = batch.landmarks[batch.pictured].isfinite().flatten(1).all(1)
    if not whole.any():
        return student.new_zeros(())
    rows = batch.pictured.nonzero()[whole, 0]
    lengths, sound = batch.lengths[rows], heard[rows] if heard is not None else None

    def log_probs(seen: Tensor) -> Tensor:
        beside = sound if model.architecture.needs_both else None
        logits: Tensor = model.head(model.combine(seen, beside, lengths, batch.boundaries[rows]), lengths)
        return logits.float().log_softmax(-1)

    with torch.no_grad():
        wanted = log_probs(teacher.encode(batch.landmarks[rows], lengths))
    divergences = (wanted.exp() * (wanted - log_probs(student[whole]))).sum(-1)
    if divergences.dim() == 2:  # a classifier has one for each clip, and not for each frame
        divergences = divergences[frame_mask(lengths, divergences.shape[1])]
    error: Tensor = divergences.mean() * whole.float().mean()
    return error
