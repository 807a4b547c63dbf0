"""What every search finds: words, and the frames that they were seen in."""

from dataclasses import dataclass

from lipread.arrays import Floats


@dataclass(frozen=True)
class Sighting:
    """A word, from the first frame of its first token to just past the last frame of its last."""

    word: str
    start: int
    stop: int


@dataclass(frozen=True)
class Reading:
    sentences: list[list[Sighting]]
    path_log_probs: Floats  # [frames]: of the token that the reading gives to each frame

    @property
    def text(self) -> str:
        return " ".join(sighting.word for sentence in self.sentences for sighting in sentence)
