"""The search options: what a user may choose about how a model's outputs are read."""

import os
from dataclasses import dataclass
from math import inf

from lipread.errors import LipreadError
from lipread.search.settings import MAX_BEAM_SIZE, SearchSettings


def check_min_confidence(min_confidence: float | None) -> None:
    """Refuse a threshold that is no probability."""
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise LipreadError(f"the minimum confidence must be from 0 to 1, not {min_confidence}")


@dataclass(frozen=True)
class ReadOptions:
    """A user's choices for the search. Whatever is None is left to the model folder."""

    beam_size: int | None = None
    lm: str | os.PathLike[str] | None = None  # it takes the place of the model's grammar
    grammar: str | os.PathLike[str] | None = None
    min_confidence: float | None = None
    lm_weight: float | None = None
    use_grammar: bool = True  # False reads freely, although the model has a grammar

    def __post_init__(self) -> None:
        if self.beam_size is not None and not 1 <= self.beam_size <= MAX_BEAM_SIZE:
            raise LipreadError(f"the beam size must be from 1 to {MAX_BEAM_SIZE}, not {self.beam_size}")
        check_min_confidence(self.min_confidence)
        if self.lm_weight is not None and not 0 <= self.lm_weight < inf:
            raise LipreadError(f"the language model's weight must be 0 or more, not {self.lm_weight}")
        if self.grammar is not None and self.lm is not None:
            raise LipreadError("give a grammar or a language model, not both")
        if self.grammar is not None and not self.use_grammar:
            raise LipreadError("a grammar was both given and turned off")

    def over(self, settings: SearchSettings) -> SearchSettings:
        """A model's own settings, with these choices laid over them."""
        # A beam of one would leave a language model nothing to choose between.
        usual = 100 if self.lm is not None and settings.beam_size == 1 else settings.beam_size
        weight = settings.lm_weight if self.lm_weight is None else self.lm_weight
        return settings.model_copy(update={"beam_size": self.beam_size or usual, "lm_weight": weight})
