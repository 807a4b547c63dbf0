"""Checks on the data before training starts, so that nothing fails, or is ignored, hours later."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.models.view import View
from lipread.text.normalise import normalise
from lipread.text.tokens import Tokenizer

log = logging.getLogger(__name__)

NAMES_SHOWN = 10


def check_crop(data: PreparedData, crop: CropSettings, frame_rate: int, view: View | None) -> None:
    """A model trained on another crop or rate than the one it is later given reads confident nonsense."""
    if data.info.frame_rate != frame_rate:
        raise LipreadError(
            f"{data.path}: has {data.info.frame_rate} frames a second, and this model takes {frame_rate}; "
            f"prepare it with --frame-rate {frame_rate}"
        )
    if view is None:
        return
    if data.info.crop != crop:
        raise LipreadError(
            f"{data.path}: this model takes another crop; prepare it with --crop-size {crop.width}x{crop.height} "
            f"--eye-distance {crop.eye_distance:g} --mouth {crop.mouth[0]:g} {crop.mouth[1]:g} "
            f"--colour {crop.colour}"
        )
    width, height = view.width * view.shrink, view.height * view.shrink
    if width > crop.width or height > crop.height:
        raise LipreadError(
            f"{data.path}: its crops are {crop.width}x{crop.height}, and the model's view covers {width}x{height}"
        )


def usable_clips(
    data: PreparedData, split: str, tokenizer: Tokenizer, streams: Sequence[str]
) -> tuple[NDArray[np.bool_], list[tuple[str, str]]]:
    """Which clips can be learnt from, and each of the others with the reason."""
    verdicts = [(clip.id, _fault(clip, tokenizer, streams)) for clip in data.split(split)]
    faults = [(name, fault) for name, fault in verdicts if fault]
    if len(faults) == len(verdicts):
        reason = f" ({faults[0][0]}: {faults[0][1]})" if faults else ""
        raise LipreadError(f"{data.path}: no clip of {split} can be trained on{reason}")
    return np.array([not fault for _, fault in verdicts]), faults


def warn_of(faults: Sequence[tuple[str, str]], listing: object) -> None:
    by_fault = defaultdict(list)
    for name, fault in faults:
        by_fault[fault].append(name)
    for fault, names in by_fault.items():
        more = f" and {len(names) - NAMES_SHOWN} more, listed in {listing}" * (len(names) > NAMES_SHOWN)
        log.warning("left out, %s: %s%s", fault, ", ".join(names[:NAMES_SHOWN]), more)


def _fault(clip: Clip, tokenizer: Tokenizer, streams: Sequence[str]) -> str | None:
    if not any(getattr(clip, f"has_{stream}") for stream in streams):
        return f"no {' or '.join(streams)}"
    if tokenizer.kind == "classes":
        return None
    # No tokens take more frames than the characters do, so most clips need not be encoded.
    if clip.frames >= _ctc_frames(normalise(clip.text)) or clip.frames >= _ctc_frames(
        tokenizer.encode(clip.text)
    ):
        return None
    return "too short for the label"


def _ctc_frames(tokens: Sequence[Any]) -> int:
    """CTC needs a frame for each token, and a blank between twins."""
    return len(tokens) + sum(first == second for first, second in pairwise(tokens))
