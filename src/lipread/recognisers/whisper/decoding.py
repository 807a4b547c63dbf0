"""Choosing a window's language and its tokens."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from lipread.arrays import Floats
from lipread.recognisers.protocol import Task
from lipread.recognisers.whisper.network import FRAME_RATE, Step, WhisperNetwork, Window
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.vocabulary import Vocabulary

# Rival languages are judged on this many tokens of their readings.
_TRIAL_TOKENS = 24
# Fewer copies of a phrase are no loop, however long it is.
_LOOP_COPIES = 3
# Repeats with more tokens than this cannot have been said in the window, so decoding has run away.
_MAX_TOKENS_PER_S = 12


@dataclass(frozen=True)
class Hypothesis:
    """A reading of a window. The last token is not text: it is the end marker, or where decoding stopped."""

    tokens: tuple[int, ...] = ()
    log_probs: tuple[float, ...] = ()
    # For each token, [alignment heads, frames].
    attention: tuple[Floats, ...] = ()

    def extended(self, token: int, log_prob: float, attention: Floats) -> "Hypothesis":
        """With one more token."""
        return Hypothesis((*self.tokens, token), (*self.log_probs, log_prob), (*self.attention, attention))

    def cut(self, length: int) -> "Hypothesis":
        """With only its first tokens."""
        return Hypothesis(self.tokens[:length], self.log_probs[:length], self.attention[:length])

    @property
    def mean_log_prob(self) -> float:
        """How likely it is for its length. A pair of tokens counts once, since a repeat is always likely."""
        pairs = zip(pairwise((-1, *self.tokens)), self.log_probs, strict=True)
        return fmean(dict(reversed(list(pairs))).values())


@dataclass(frozen=True)
class Prompt:
    """What the decoder is told before it writes."""

    language: str
    task: Task = "transcribe"
    # Text that it takes to have come just before, and tokens that it may not write.
    context: tuple[int, ...] = ()
    banned: tuple[int, ...] = ()


class WindowDecoder:
    """The decoder's view of one encoded window."""

    def __init__(
        self, network: WhisperNetwork, vocabulary: Vocabulary, window: Window, options: WhisperOptions
    ) -> None:
        self._network, self._vocabulary, self._window, self._options = network, vocabulary, window, options
        self._opening = network.decode(window, [[vocabulary.start]])
        self._first_steps: dict[Prompt, Step] = {}

    def choose_language(self, so_far: str | None, allowed: Collection[str]) -> str:
        """The language. Whisper takes British English for Welsh, so rivals are judged by their readings."""
        options, scores = self._options, self._language_scores(self._opening)
        likeliest = sorted(allowed or scores, key=scores.__getitem__, reverse=True)
        least = options.min_language_probability * sum(np.exp(scores[code]) for code in likeliest)
        likely = [code for code in likeliest[1:3] if np.exp(scores[code]) >= least]
        nominated = dict.fromkeys([so_far or "en", likeliest[0], *likely])
        rivals = [code for code in nominated if code in likeliest]

        def merit(code: str) -> float:
            reading = self.search(Prompt(code), limit=_TRIAL_TOKENS)
            change = options.language_change_cost if so_far not in (None, code) else 0
            return scores[code] + _TRIAL_TOKENS * reading.mean_log_prob - change

        return rivals[0] if len(rivals) == 1 else max(rivals, key=merit)

    def language_probability(self, language: str, frames: range) -> float:
        """A rough guess at whether some of the window is in a language, which needs no second encoding."""
        opening = self._network.decode(self._window.part(frames), [[self._vocabulary.start]])
        return float(np.exp(self._language_scores(opening)[language]))

    def no_speech_probability(self, prompt: Prompt) -> float:
        """How much Whisper would rather say nothing, or describe a sound."""
        vocabulary = self._vocabulary
        silence = np.exp(_log_softmax(self._opening.logits[0, 0])[vocabulary.no_speech])
        first = np.exp(_log_softmax(self._prompted(prompt).logits[0, -1, : vocabulary.end + 1]))
        return float(max(silence, first[vocabulary.annotations].sum()))

    def search(
        self, prompt: Prompt, beam_size: int = 1, limit: int | None = None, first_token: int | None = None
    ) -> Hypothesis:
        """The likeliest reading, by beam search. One that runs away keeps one copy, and has no end marker."""
        vocabulary, beam = self._vocabulary, [Hypothesis()]
        banned = np.array([*vocabulary.annotations, *prompt.banned], np.int64)
        ended: list[Hypothesis] = []
        too_many = _MAX_TOKENS_PER_S * (self._window.frames // FRAME_RATE + 1)
        # With no timestamps, Whisper may skip the end of a sentence that began before the window.
        # So the first token is the one that follows the timestamp of zero, and the rest follow it untimed.
        prompted = self._prompted(prompt)
        step = Step(prompted.logits[1:], prompted.attention[1:], prompted.cache.select([0]))
        for length in range(limit or self._network.max_tokens - step.cache.length):
            logits = step.logits[:, -1, : vocabulary.end + 1].copy()
            logits[:, banned] = -np.inf
            log_probs = _log_softmax(logits)
            totals = log_probs + np.array([[sum(each.log_probs)] for each in beam], np.float32)
            parents, beam, sources = beam, [], []
            # A beam would rather drop a doubtful opening, so the first token has no rivals.
            count = beam_size - len(ended) if length else 1
            chosen = _best(totals.ravel(), count, self._options.beam_margin)
            for index in chosen if length or first_token is None else [first_token]:
                source, token = divmod(index, totals.shape[1])
                longer = parents[source].extended(
                    token, float(log_probs[source, token]), step.attention[source, -1]
                )
                if token == vocabulary.end:
                    ended.append(longer)
                elif surplus := looped_tokens(longer.tokens, too_many):
                    ended.append(longer.cut(len(longer.tokens) - surplus + 1))
                else:
                    beam.append(longer)
                    sources.append(source)
            if not beam:
                break
            step = self._network.decode(
                self._window, [each.tokens[-1:] for each in beam], step.cache.select(sources)
            )
        return max(ended + beam, key=lambda each: each.mean_log_prob)

    def _language_scores(self, opening: Step) -> dict[str, float]:
        languages = self._vocabulary.prompts
        scores = _log_softmax(opening.logits[0, 0, [markers[0] for markers in languages.values()]])
        return dict(zip(languages, scores.tolist(), strict=True))

    def _prompted(self, prompt: Prompt) -> Step:
        """After two prompts: one asks for no timestamps, and the other ends with the timestamp of zero."""
        if prompt not in self._first_steps:
            vocabulary, cache = self._vocabulary, self._opening.cache
            *markers, untimed = vocabulary.prompts[prompt.language]
            if prompt.task == "translate" and prompt.language != "en":
                markers[-1] = vocabulary.translate
            if prompt.context:
                # As in Whisper's own code, the context may fill half of the decoder.
                context = prompt.context[1 - self._network.max_tokens // 2 :]
                cache = self._network.decode(
                    self._window, [[vocabulary.previous, *context, vocabulary.start]]
                ).cache
            self._first_steps[prompt] = self._network.decode(
                self._window, [[*markers, untimed], [*markers, vocabulary.time_zero]], cache.select([0, 0])
            )
        return self._first_steps[prompt]


def looped_tokens(tokens: Sequence[int], min_tokens: int) -> int:
    """If the tokens end in a loop at least this long, how many of them follow its first copy."""
    length, period = _loop(tokens, min_tokens)
    return length - period


def repeated_tokens(tokens: Sequence[int], min_tokens: int) -> set[int]:
    """The positions of the tokens that lie in any loop at least this long."""
    loops = ((stop, _loop(tokens[:stop], min_tokens)[0]) for stop in range(min_tokens, len(tokens) + 1))
    return {at for stop, length in loops for at in range(stop - length, stop)}


def _loop(tokens: Sequence[int], min_tokens: int) -> tuple[int, int]:
    """The length and the period of a loop that ends the tokens, or zeros."""
    for period in range(1, len(tokens) // _LOOP_COPIES + 1):
        length = max(period * _LOOP_COPIES, min_tokens)
        if length <= len(tokens) and tokens[-length:-period] == tokens[period - length :]:
            return length, period
    return 0, 0


def _best(scores: Floats, count: int, margin: float) -> list[int]:
    near = np.flatnonzero(scores >= scores.max() - margin)
    return list(map(int, near[np.argsort(-scores[near])[:count]]))


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
