"""What every search finds: words, and the frames that they were seen in."""

from dataclasses import dataclass, field

from lipread.arrays import Floats

# No one frame may veto a reading, and an impossible token must not poison the sums.
FLOOR = -50.0


@dataclass(frozen=True)
class WordSpan:
    """A word, from the first frame of its first token to just past the last frame of its last."""

    word: str
    start: int
    stop: int
    # The model's own, uncalibrated: the mean probability of the word's tokens in their frames.
    clarity: float
    # Its share among the readings that a grammar allows. Without one, that of its weakest token.
    posterior: float
    # Under a grammar, in nats: how much better it fits its frames than a pause or its neighbours would.
    margin: float = 0.0


@dataclass(frozen=True)
class Reading:
    """A search's best path, as sentences of words."""

    sentences: list[list[WordSpan]]
    path_log_probs: Floats  # [frames]: of the token that the reading gives to each frame
    # Under a grammar: for each sentence, the frames in the place of its missing word, if any.
    gaps: list[list[range]] = field(default_factory=list)
    # The last sentence may go on.
    unfinished: bool = False

    @property
    def text(self) -> str:
        return " ".join(span.word for sentence in self.sentences for span in sentence)
