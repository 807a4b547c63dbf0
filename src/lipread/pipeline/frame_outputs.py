"""A model's own outputs for each frame of each face, cut, timed and credited as its words would be."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipread.activity.endpointing import EndpointingOptions
from lipread.arrays import Floats, Integers
from lipread.errors import ModelError
from lipread.recognisers.protocol import FeatureModel, Recogniser, RecogniserSpec, State, Streams, Utterance
from lipread.runtime.network import without_padding
from lipread.text.transcript import Segment

# Has the pipeline read one file, lazily, with this recogniser.
Read = Callable[[Recogniser], Iterable[Segment]]
Rows = Callable[[Utterance, State], Floats]

_PIECES = EndpointingOptions(min_silence_s=2.0, padding_s=0.6, max_duration_s=13.6)


@dataclass(frozen=True, kw_only=True)
class FrameSegment(Segment):
    """An utterance with a row of numbers for each frame, in place of words."""

    rows: Floats = field(compare=False, repr=False)
    streams: Streams


class Embedding(NamedTuple):
    """A row for each frame of each face, in order of time and then of face."""

    features: Floats  # [N, width]
    times: NDArray[np.float64]  # [N], in seconds
    faces: Integers  # [N]


def read_frames(
    read: Read, spec: RecogniserSpec, rows: Rows, *, skip_silence: bool
) -> Iterator[FrameSegment]:
    spec = replace(spec, endpointing=replace(_PIECES, skip_silence=skip_silence))
    return (each for each in read(_FrameRecogniser(spec, rows)) if isinstance(each, FrameSegment))


def embed(recogniser: Recogniser, read: Read) -> Embedding:
    spec = recogniser.spec
    if not isinstance(recogniser, FeatureModel) or "video" not in spec.streams:
        raise ModelError(
            f"{spec.name} has no features of the lips; use a model that reads them, such as grid"
        )
    segments = [
        each
        for each in read_frames(read, spec, recogniser.features, skip_silence=False)
        if each.face is not None
    ]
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
        return [FrameSegment(0, frames / self.spec.frame_rate, "", rows=rows, streams=utterance.streams)]
