"""How a model is best searched. Model folders record it."""

from pydantic import Field, NonNegativeFloat

from lipread.settings import Settings

MAX_BEAM_SIZE = 2000


class SearchSettings(Settings):
    """Prefixes rank by `(ctc + lm_weight * lm + token_bonus * length) / length ** length_exponent`."""

    beam_size: int = Field(default=1, ge=1, le=MAX_BEAM_SIZE)
    lm_weight: NonNegativeFloat = 0.5
    length_exponent: NonNegativeFloat = 0.0
    token_bonus: float = 0.0
    # A token must be likelier than this in a frame to extend a prefix there.
    token_threshold: float = Field(default=1e-4, ge=0, lt=1)
