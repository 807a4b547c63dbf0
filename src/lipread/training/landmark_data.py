"""Prepared landmarks in training: as clips in their own right, and as targets for videos of those clips."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lipread.arrays import Floats
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.face.lip_shape import WIDTH
from lipread.models.speech_model import SpeechModel
from lipread.models.video.landmarks import LandmarkReader
from lipread.training.recipe import Recipe


class Landmarks:
    def __init__(self, sources: Sequence[PreparedData], splits: Sequence[str]) -> None:
        self._sources, self._splits = sources, splits

    def of(self, clip: Clip, data: object) -> Floats:
        """[frames, WIDTH]. A video takes those of the clip with its id, word by word, and NaN elsewhere."""
        for source in self._sources:
            if source is data:
                return source.landmarks(clip)
        shapes = np.full((clip.frames, WIDTH), np.nan, np.float32)
        if clip.id in self._places:
            source, split, index = self._places[clip.id]
            twin, rate = source.split(split)[index], source.info.frame_rate
            known = source.landmarks(twin)
            for ours, theirs in zip(clip.words, twin.words if twin.text == clip.text else (), strict=False):
                # Rounded twice, so that a word that starts between two frames goes to the even one.
                room = shapes[max(round(round(ours.start * rate, 2)), 0) :]
                word = known[round(theirs.start * rate) : round(theirs.end * rate)][: len(room)]
                room[: len(word)] = word
        return shapes

    @cached_property
    def _places(self) -> dict[str, tuple[PreparedData, str, int]]:
        return {
            clip.id: (source, split, index)
            for source in self._sources
            for split in self._splits
            for index, clip in enumerate(source.split(split))
        }


def find_landmarks(data: Sequence[PreparedData], recipe: Recipe, model: SpeechModel) -> Landmarks | None:
    sources = [each for each in data if each.info.landmarks]
    if not sources:
        return None
    painted = all(stage.augment.paint == 1 for stage in recipe.stages) and not data[0].info.landmarks
    if not (isinstance(model.video, LandmarkReader) or (model.video is not None and painted)):
        raise LipreadError(
            f"{sources[0].path}: holds landmarks, which only a landmarks front end can learn from as they are"
            "; try the recipe landmarks, or give video as the first --data and set augment.paint=1"
        )
    if recipe.objective.mixup or recipe.data.cached_copies:
        raise LipreadError(f"{sources[0].path}: landmarks cannot go with mixup or cached_copies")
    return Landmarks(sources, recipe.training_splits)
