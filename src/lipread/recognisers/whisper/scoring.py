"""How likely given text is for a sound, from Whisper's decoder with that text's tokens forced."""

from collections.abc import Sequence

import numpy as np

from lipread.arrays import Floats
from lipread.recognisers.whisper.network import Cache, WhisperNetwork, Window
from lipread.recognisers.whisper.vocabulary import Vocabulary

_UNSPACED_LANGUAGES = ("zh", "yue", "ja", "th", "lo", "km", "my", "bo")
# The encoder sees this much of the padding in full, and one frame in four of the rest.
_DENSE_PADDING_S, _PADDING_STRIDE = 2.0, 4


def encode_window(network: WhisperNetwork, sound: Floats) -> Window:
    """Up to 30 s of sound, ready for any number of scorers."""
    return network.encode(sound, _DENSE_PADDING_S, _PADDING_STRIDE)


class TextScorer:
    """Scores ways in which one text might go on. It is quickest when that text grows from call to call."""

    def __init__(
        self, network: WhisperNetwork, vocabulary: Vocabulary, window: Window, language: str
    ) -> None:
        self._network, self._vocabulary, self._window = network, vocabulary, window
        self._opening = [vocabulary.start, *vocabulary.prompts[language]]
        self._space = "" if language in _UNSPACED_LANGUAGES else " "
        self._decoded: list[int] = []
        self._cache: Cache | None = None

    def best_log_prob(self, before: Sequence[str], choices: Sequence[Sequence[str]], *, last: bool) -> float:
        """The log-probability of the likeliest choice of words after `before`. With `last`, the text ends."""
        end, half = self._vocabulary.end, self._network.max_tokens // 2 - len(self._opening)
        known, wholes = (
            self._encode(before),
            [self._encode([*before, *each]) + [end] * last for each in choices],
        )
        # Without spaces, a token can span the join.
        while any(whole[: len(known)] != known for whole in wholes):
            known.pop()
        tails = [whole[len(known) :][:half] for whole in wholes]
        if not all(tails):
            return 0.0
        *context, lead = self._opening + known[-half:]
        longest = max(map(len, tails))
        given = [[lead, *tail, *[end] * longest][:longest] for tail in tails]
        cache = self._cache_after(context).select([0] * len(given))
        logits = self._network.decode(self._window, given, cache).logits[..., : end + 1]
        logits = logits - logits.max(axis=-1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=-1, keepdims=True))
        return max(float(own[range(len(tail)), tail].sum()) for own, tail in zip(logits, tails, strict=True))

    def _encode(self, words: Sequence[str]) -> list[int]:
        return self._vocabulary.encode("".join(self._space + word for word in words))

    def _cache_after(self, tokens: list[int]) -> Cache:
        if tokens[: len(self._decoded)] != self._decoded:
            self._decoded, self._cache = [], None
        if self._cache is None or len(tokens) > len(self._decoded):
            self._cache = self._network.decode(
                self._window, [tokens[len(self._decoded) :]], self._cache
            ).cache
        self._decoded = tokens
        return self._cache
