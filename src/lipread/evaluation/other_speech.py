"""A folder of videos whose words a model cannot read, as samples to calibrate against."""

import logging
import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from lipread.corpora.codec import sample_count
from lipread.errors import LipreadError, MediaError
from lipread.evaluation.samples import Sample
from lipread.face.clip import read_clip
from lipread.media.walking import VIDEO_SUFFIXES, find_files
from lipread.runtime.folder import ModelInfo

logger = logging.getLogger(__name__)

MOST_FILES = 200
# How much is read of each file, and in what pieces.
LONGEST_S, PIECE_S = 60.0, 10.0


def read_other_speech(folder: Path, info: ModelInfo) -> Iterator[Sample]:
    """Read a folder's videos, in pieces, as speech that the model should refuse."""
    paths = list(find_files(folder, VIDEO_SUFFIXES))
    if not paths:
        raise LipreadError(f"{folder}: no videos were found there")
    return _read(
        [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[:MOST_FILES]], info
    )


def _read(paths: list[Path], info: ModelInfo) -> Iterator[Sample]:
    for path in paths:
        try:
            clip = read_clip(path, info.crop, info.frame_rate, sound="audio" in info.streams, stop=LONGEST_S)
        except MediaError as error:
            logger.warning("%s", error)
            continue
        count = math.ceil(len(clip.video) / info.frame_rate / PIECE_S)
        for start, stop in pairwise(len(clip.video) * piece // count for piece in range(count + 1)):
            samples = slice(sample_count(start, info.frame_rate), sample_count(stop, info.frame_rate))
            video = clip.video[start:stop] if "video" in info.streams else None
            yield Sample(video, None if clip.audio is None else clip.audio[samples])
