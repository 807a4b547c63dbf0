"""How a model is best searched. Model folders record it."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from lipread.settings import Settings

MAX_BEAM_SIZE = 2000


class SearchSettings(Settings):
    """How a model's outputs are searched.

    Prefixes rank by `(ctc + lm_weight * lm + token_bonus * length) / length ** length_exponent`.
    """

    beam_size: int = Field(default=1, ge=1, le=MAX_BEAM_SIZE)
    lm_weight: NonNegativeFloat = 0.5
    length_exponent: NonNegativeFloat = 0.0
    token_bonus: float = 0.0
    # A token must be likelier than this in a frame to extend a prefix there.
    token_threshold: float = Field(default=1e-4, ge=0, lt=1)
    # A prefix that ranks this far below the best is dropped, even if the beam has room.
    margin: PositiveFloat = 20.0
    # Under a grammar, the fewest frames that a token lasts. CTC's spikes need 1; a model that was
    # taught to hold each word reads better, and is harder to fool, with 3.
    hold: int = Field(default=1, ge=1, le=10)
    # Under a grammar, what each sentence costs, in nats. It stops a stray movement being read as one more.
    sentence_cost: NonNegativeFloat = 0.0
    # For models with an attention decoder: CTC's share of the joint score.
    ctc_weight: float = Field(default=0.1, ge=0, le=1)


class GapCosts(Settings):
    """What a grammar's path pays, in nats, to leave a word out or to pass over speech that it lacks."""

    # Beyond the likeliest token's cost: for the first frame of a gap in a word's place, for that of one
    # between two words, and for each further frame. `skip` is paid for each token of the word, since each
    # is another chance for a word that was said to fit badly.
    skip: NonNegativeFloat = 1.0
    insertion: NonNegativeFloat = 3.0
    frame: PositiveFloat = 1.0
