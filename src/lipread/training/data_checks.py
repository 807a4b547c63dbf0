"""Checks on the data before training starts, so that nothing fails, or is ignored, hours later."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.files import write_text
from lipread.runtime.folder import ModelInfo
from lipread.text.normalise import normalise
from lipread.text.tokens import Tokenizer
from lipread.training.batch import ctc_frames

log = logging.getLogger(__name__)

NAMES_SHOWN = 10


def usable_clips(
    data: PreparedData, split: str, tokenizer: Tokenizer, info: ModelInfo, *, predicts_sound: bool
) -> tuple[NDArray[np.bool_], list[tuple[str, str]]]:
    """Which clips can be learnt from, and each of the others with the reason."""
    verdicts = [(clip.id, _fault(clip, tokenizer, info, predicts_sound)) for clip in data.split(split)]
    faults = [(name, fault) for name, fault in verdicts if fault]
    if len(faults) == len(verdicts):
        reason = f" ({faults[0][0]}: {faults[0][1]})" if faults else ""
        raise LipreadError(f"{data.path}: no clip of {split} can be trained on{reason}")
    return np.array([not fault for _, fault in verdicts]), faults


def report_left_out(faults: Sequence[tuple[str, str]], listing: Path) -> None:
    """Warn of the clips that are not trained on, and list them in a file."""
    by_fault = defaultdict(list)
    for name, fault in faults:
        by_fault[fault].append(name)
    for fault, names in by_fault.items():
        unnamed = len(names) - NAMES_SHOWN
        more = f" and {unnamed} more, listed in {listing}" if unnamed > 0 else ""
        log.warning("left out, %s: %s%s", fault, ", ".join(names[:NAMES_SHOWN]), more)
    if faults:
        write_text(listing, "".join(f"{name}\t{fault}\n" for name, fault in faults))


def _fault(clip: Clip, tokenizer: Tokenizer, info: ModelInfo, predicts_sound: bool) -> str | None:
    missing = [stream for stream in info.streams if not getattr(clip, f"has_{stream}")]
    if len(missing) == len(info.streams) or (missing and info.needs_both):
        return f"no {' or '.join(missing)}"
    if not clip.text:
        return None if predicts_sound else "no transcript, and no objective.sound_loss to learn from it"
    if tokenizer.kind == "classes":
        return None if clip.text in tokenizer.tokens else "not of a class in the first --data"
    # Other tokens take fewer frames than characters do, so most clips need not be encoded.
    if clip.frames > ctc_frames(normalise(clip.text)):
        return None
    return "too short for the label" if clip.frames < ctc_frames(tokenizer.encode(clip.text)) else None
