"""A stretch of a clip, on its way to becoming a training example."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from lipread.arrays import Floats

# The token, and the text, of speech that is outside the vocabulary.
UNKNOWN = "<unk>"


class Span(NamedTuple):
    """A word and its times, in frames."""

    word: str
    start: float
    end: float


@dataclass(frozen=True)
class Excerpt:
    """Some frames of a clip, with their sound and their timed words."""

    frames: int
    video: Floats | None  # [frames, H, W] or [frames, H, W, 3], 0 to 255
    audio: Floats | None  # [frames, samples per frame]
    text: str
    spans: tuple[Span, ...] = ()
    # [frames, numbers]: the lips' shapes. Beside a picture they are targets, and NaN where not known.
    landmarks: Floats | None = None

    def cut(self, start: int, stop: int) -> "Excerpt":
        """These frames, with the words whose middle lies in them."""
        start, stop = max(start, 0), min(stop, self.frames)
        spans = tuple(
            Span(span.word, span.start - start, span.end - start)
            for span in self.spans
            if start <= (span.start + span.end) / 2 < stop
        )
        return replace(
            self,
            frames=stop - start,
            video=None if self.video is None else self.video[start:stop],
            audio=None if self.audio is None else self.audio[start:stop],
            landmarks=None if self.landmarks is None else self.landmarks[start:stop],
            text=self.text if len(spans) == len(self.spans) else " ".join(span.word for span in spans),
            spans=spans,
        )
