"""What the beam search asks of a language model: many prefixes in one call."""

from typing import NamedTuple, Protocol

from lipread.arrays import Floats, Integers


class Prediction(NamedTuple):
    states: Floats  # [prefixes, any width]: all that the model needs to go on from each
    log_probs: Floats  # [prefixes, tokens]: of the next token. The blank's column is ignored


class LanguageModel(Protocol):
    """Token ids are those of the model being searched."""

    def start(self) -> Prediction:
        """For the empty prefix, as a batch of one."""
        ...

    def advance(self, states: Floats, tokens: Integers) -> Prediction:
        """Extend each prefix by one token."""
        ...
