"""Choosing a window's language and its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from lipread.arrays import Floats
from lipread.recognisers.whisper.network import Step, WhisperNetwork, Window
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.vocabulary import Vocabulary


@dataclass(frozen=True)
class Hypothesis:
    """The last token is not text: it is the end marker, or where decoding was stopped."""

    tokens: tuple[int, ...] = ()
    log_probs: tuple[float, ...] = ()
    # For each token, [alignment heads, frames].
    attention: tuple[Floats, ...] = ()

    def extended(self, token: int, log_prob: float, attention: Floats) -> "Hypothesis":
        return Hypothesis((*self.tokens, token), (*self.log_probs, log_prob), (*self.attention, attention))

    def cut(self, length: int) -> "Hypothesis":
        return Hypothesis(self.tokens[:length], self.log_probs[:length], self.attention[:length])

    @property
    def mean_log_prob(self) -> float:
        """Of the tokens that are news. One that only repeats an earlier pair is always likely."""
        pairs = zip(pairwise((-1, *self.tokens)), self.log_probs, strict=True)
        return fmean(dict(reversed(list(pairs))).values())


class WindowDecoder:
    """The decoder's view of one encoded window."""

    def __init__(
        self, network: WhisperNetwork, vocabulary: Vocabulary, window: Window, options: WhisperOptions
    ) -> None:
        self._network, self._vocabulary, self._window, self._options = network, vocabulary, window, options
        self._opening = network.decode(window, [[vocabulary.start]])
        self._first_steps: dict[str, Step] = {}
        # What is left beside the start, the language, the task and the marker for no timestamps.
        self.max_tokens = network.max_tokens - 4

    def choose_language(self, so_far: str | None) -> str:
        """Whisper's own guess takes British English for Welsh, so its rivals are judged by their readings."""
        options, languages = self._options, self._vocabulary.prompts
        guesses = _log_softmax(self._opening.logits[0, 0, [prompt[0] for prompt in languages.values()]])
        scores: dict[str, float] = dict(zip(languages, guesses.tolist(), strict=True))
        likeliest = sorted(scores, key=scores.__getitem__, reverse=True)
        likely = [code for code in likeliest[1:3] if np.exp(scores[code]) >= options.min_language_probability]
        rivals = list(dict.fromkeys([so_far or "en", likeliest[0], *likely]))

        def merit(code: str) -> float:
            reading = self.search(code, limit=options.trial_tokens)
            change = options.language_change_cost if so_far not in (None, code) else 0
            return scores[code] + options.trial_tokens * reading.mean_log_prob - change

        return rivals[0] if len(rivals) == 1 else max(rivals, key=merit)

    def doubts_speech(self, language: str) -> bool:
        """Whether Whisper would rather say nothing, or describe a sound."""
        options, vocabulary = self._options, self._vocabulary
        silence = np.exp(_log_softmax(self._opening.logits[0, 0])[vocabulary.no_speech])
        first = np.exp(_log_softmax(self._prompted(language).logits[0, -1, : vocabulary.end + 1]))
        return bool(
            silence > options.no_speech_probability
            or first[vocabulary.annotations].sum() > options.annotation_probability
        )

    def search(self, language: str, beam_size: int = 1, limit: int | None = None) -> Hypothesis:
        """Beam search, greedy with a beam of one. A hypothesis that loops ends with its first copy."""
        vocabulary = self._vocabulary
        beam = [Hypothesis()]
        ended: list[Hypothesis] = []
        # With no timestamps, Whisper may skip the end of a sentence that began before the window.
        # So the first token is the one that follows the timestamp of zero, and the rest follow it untimed.
        prompted = self._prompted(language)
        step = Step(prompted.logits[1:], prompted.attention[1:], prompted.cache.select([0]))
        for _ in range(limit or self.max_tokens):
            logits = step.logits[:, -1, : vocabulary.end + 1].copy()
            logits[:, vocabulary.annotations] = -np.inf
            log_probs = _log_softmax(logits)
            totals = log_probs + np.array([[sum(each.log_probs)] for each in beam], np.float32)
            parents, beam, sources = beam, [], []
            for index in _best(totals.ravel(), beam_size - len(ended)):
                source, token = divmod(index, totals.shape[1])
                longer = parents[source].extended(
                    token, float(log_probs[source, token]), step.attention[source, -1]
                )
                if token == vocabulary.end:
                    ended.append(longer)
                elif surplus := looped_tokens(longer.tokens, self._options):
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

    def _prompted(self, language: str) -> Step:
        """After two prompts: one asks for no timestamps, and the other ends with the timestamp of zero."""
        if language not in self._first_steps:
            untimed = self._vocabulary.prompts[language]
            prompts = untimed, [*untimed[:-1], self._vocabulary.time_zero]
            self._first_steps[language] = self._network.decode(
                self._window, prompts, self._opening.cache.select([0, 0])
            )
        return self._first_steps[language]


def looped_tokens(tokens: Sequence[int], options: WhisperOptions) -> int:
    """If the tokens end in a loop, how many of them follow its first copy."""
    for period in range(1, len(tokens) // options.loop_copies + 1):
        length = max(period * options.loop_copies, options.loop_tokens)
        if length <= len(tokens) and tokens[-length:-period] == tokens[period - length :]:
            return length - period
    return 0


def _best(scores: Floats, count: int) -> list[int]:
    return [int(scores.argmax())] if count == 1 else np.argpartition(-scores, count)[:count].tolist()


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
