"""A model's own outputs for each frame of each face, cut, timed and credited as its words would be."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.activity.endpointing import Endpointer, EndpointingOptions, EveryFrameEndpointer
from lipread.arrays import Floats, Integers
from lipread.recognisers.protocol import FeatureModel, Recogniser, RecogniserSpec, State, Utterance
from lipread.runtime.network import without_padding
from lipread.text.segments import Segment

# Has the pipeline read one file, lazily: with this recogniser, or with the one that was selected.
Read = Callable[[Recogniser | None], Iterable[Segment]]
Rows = Callable[[Utterance, State], Floats]

_PIECES = EndpointingOptions(min_silence_s=2.0, padding_s=0.6, max_duration_s=13.6)
# About a short word.
_STEP_FRAMES = 5


@dataclass(frozen=True, kw_only=True)
class FrameSegment(Segment):
    """An utterance with a row of numbers for each frame, in place of text. It can be cut every few frames."""

    rows: Floats = field(compare=False, repr=False)

    @property
    def spans(self) -> list[tuple[float, float]]:
        frames = np.append(np.arange(0, len(self.rows), _STEP_FRAMES), len(self.rows))
        return list(pairwise((self.start + (self.end - self.start) * frames / len(self.rows)).tolist()))

    def part(self, first: int, stop: int) -> "FrameSegment":
        spans, rows = self.spans[first:stop], self.rows[first * _STEP_FRAMES : stop * _STEP_FRAMES]
        return replace(self, start=spans[0][0], end=spans[-1][1], rows=rows)


class Embedding(NamedTuple):
    """A row for each frame of each face, in order of time and then of face."""

    features: Floats  # [N, width]
    times: NDArray[np.float64]  # [N], in seconds
    faces: Integers  # [N]


def read_frames(
    read: Read, spec: RecogniserSpec, rows: Rows, *, skip_silence: bool
) -> Iterator[FrameSegment]:
    """The `rows` of each utterance of a file, in order of their start."""
    spec = replace(spec, endpointing=_PIECES, endpointer=Endpointer if skip_silence else EveryFrameEndpointer)
    return (each for each in read(_FrameRecogniser(spec, rows)) if isinstance(each, FrameSegment))


def embed(model: FeatureModel, read: Read) -> Embedding:
    """A model's features for a whole file. `read` must read the lips, so that every segment has a face."""
    spec = model.spec
    segments = list(read_frames(read, spec, model.features, skip_silence=False))
    frames = np.concatenate(
        [round(each.start * spec.frame_rate) + np.arange(len(each.rows)) for each in segments]
    )
    faces = np.repeat([each.face or 0 for each in segments], [len(each.rows) for each in segments])
    order = np.lexsort((faces, frames))
    features = np.concatenate([each.rows for each in segments])
    return Embedding(features[order], frames[order] / spec.frame_rate, faces[order])


@dataclass(frozen=True)
class _FrameRecogniser:
    spec: RecogniserSpec
    rows: Rows

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        frames = len(utterance.frames)
        rows = without_padding(self.rows(utterance, state), frames)
        return [FrameSegment(0, frames / self.spec.frame_rate, "", rows=rows)]
