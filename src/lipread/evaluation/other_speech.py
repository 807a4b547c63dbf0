"""A folder of videos whose words a model cannot read, as samples to calibrate against."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipread.errors import LipreadError, MediaError
from lipread.evaluation.samples import Sample
from lipread.face.clip import read_clip
from lipread.runtime.folder import ModelInfo
from lipread.walking import VIDEO_SUFFIXES, find_files

logger = logging.getLogger(__name__)

MOST_FILES = 200
LONGEST = 15.0  # seconds that are read of each


def read_other_speech(folder: Path, info: ModelInfo) -> Iterator[Sample]:
    paths = list(find_files(folder, VIDEO_SUFFIXES))
    if not paths:
        raise LipreadError(f"{folder}: no videos were found there")
    return _read(
        [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[:MOST_FILES]], info
    )


def _read(paths: list[Path], info: ModelInfo) -> Iterator[Sample]:
    for path in paths:
        try:
            clip = read_clip(path, info.crop, info.frame_rate, sound="audio" in info.streams, stop=LONGEST)
        except MediaError as error:
            logger.warning("%s", error)
        else:
            yield Sample(clip.video, clip.audio)
