"""What the beam search asks of a language model: many prefixes in one call."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from lipread.arrays import Floats, Integers


class Prediction(NamedTuple):
    """What a language model expects after some tokens."""

    states: NDArray[Any]  # [prefixes, ...]: all that the model needs to go on from each
    log_probs: Floats  # [prefixes, tokens]: of the next token. The blank's column is ignored
    endings: Floats | None = None  # [prefixes]: of the sentence ending here, if the model knows


class LanguageModel(Protocol):
    """What a beam search needs of a language model. Token ids are those of the model being searched."""

    def start(self) -> Prediction:
        """For the empty prefix, as a batch of one."""
        ...

    def advance(self, states: NDArray[Any], tokens: Integers) -> Prediction:
        """Extend each prefix by one token."""
        ...
