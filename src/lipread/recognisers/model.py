"""One short clip, or a network's outputs for it, becomes timed sentences with their confidence."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.recognisers.confidence import (
    UNCALIBRATED,
    Calibration,
    Scale,
    SearchKind,
    Streams,
    read_calibration,
)
from lipread.recognisers.confidence_features import ConfidenceFeatures, weigh_reading, weigh_words
from lipread.recognisers.options import ReadOptions
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Network, Outputs, count_frames
from lipread.search.beam import beam_search
from lipread.search.constrained import GrammarSearch
from lipread.search.free import FreeSearch
from lipread.search.grammar import Grammar
from lipread.search.greedy import greedy_search
from lipread.search.hypothesis import Reading, WordSpan
from lipread.search.language_model import LanguageModel
from lipread.search.timing import timed_words
from lipread.text.tokens import BLANK, Tokenizer
from lipread.text.transcript import Candidate, Segment

__all__ = ["ClipReader", "Guess", "ReadOptions", "streams_of"]

logger = logging.getLogger(__name__)

CANDIDATES = 5
BLIP = 0.3  # seconds

Guess = tuple[list[WordSpan], ConfidenceFeatures]


def streams_of(video: Pixels | None, audio: Floats | None) -> Streams:
    return "audio" if video is None else "video" if audio is None else "both"


class ClipReader:
    """Safe to share between threads.

    `folder` is where the calibration is kept. `language_model` is `options.lm` already loaded, and
    is needed unless that is an ARPA file. `token_search` reads an attention model's outputs.
    """

    def __init__(
        self,
        info: ModelInfo,
        network: Network,
        options: ReadOptions | None = None,
        *,
        folder: Path | None = None,
        language_model: LanguageModel | None = None,
        token_search: Callable[[Outputs], Sequence[int]] | None = None,
    ) -> None:
        self.info, self.network, self.options = info, network, options or ReadOptions()
        self.tokenizer = Tokenizer(info.token_kind, info.tokens)
        self.calibration = Calibration() if folder is None else read_calibration(folder)
        if info.head == "classes" and (self.options.grammar or self.options.lm):
            raise LipreadError(f"{info.name} is a classifier, so it takes no grammar or language model")
        self._settings = self.options.over(info.search)
        self._constrained = self._grammar_search()
        self._free = self._free_search(language_model, greedy=token_search is not None)
        self._token_search = token_search
        self._end_symbol = info.tokens.index("<eos>") if "<eos>" in info.tokens else None
        self._told_uncalibrated = False

    @property
    def search_kind(self) -> SearchKind:
        return "free" if self._constrained is None else "grammar"

    @property
    def search_name(self) -> str:
        """The search, in a few words."""
        if self.info.head == "classes":
            return "classes"
        if self._constrained is not None:
            return "grammar"
        width = self._settings.beam_size
        if self.options.lm is not None:
            return f"beam of {width} with a language model"
        return "greedy" if width == 1 and self._token_search is None else f"beam of {width}"

    def is_calibrated(self, modality: Streams) -> bool:
        return self.search_kind in self.calibration.scales.get(modality, {})

    def scale(self, modality: Streams) -> Scale:
        return self.calibration.scales.get(modality, {}).get(self.search_kind, UNCALIBRATED[self.search_kind])

    def threshold(self, modality: Streams) -> float:
        """The confidence that a segment needs to be `sure`."""
        chosen = self.options.min_confidence
        return self.scale(modality).threshold if chosen is None else chosen

    def read(
        self,
        video: Pixels | None,
        audio: Floats | None,
        boundaries: Floats | None = None,
        *,
        speaking: bool = False,
    ) -> list[Segment]:
        """One segment a sentence, timed from the clip's start. A classifier gives one, with candidates.

        If someone is known to be `speaking`, a grammar makes a guess even where the model sees nothing.
        """
        frames = count_frames(self.info, video, audio)
        outputs = self.network.run(video, audio, boundaries)
        segments = self._segments(self.guess(outputs, frames, speaking), streams_of(video, audio), frames)
        if self.info.head != "classes":
            return segments
        scores = np.exp(outputs.log_probs)
        ranked = tuple(
            Candidate(self.info.tokens[i], float(scores[i])) for i in np.argsort(-scores)[:CANDIDATES]
        )
        return [replace(segments[0], candidates=ranked)]

    def decode(
        self, log_probs: Floats, modality: Streams = "video", *, partial: bool = False, speaking: bool = False
    ) -> list[Segment]:
        """Read CTC outputs, [frames, tokens]. With `partial`, the last sentence may be unfinished."""
        return self._segments(self._search(log_probs, partial, speaking), modality, len(log_probs))

    def guess(self, outputs: Outputs, frames: int, speaking: bool = False) -> list[Guess]:
        """The sentences in the outputs for a clip of this many frames, before any calibration."""
        log_probs = outputs.log_probs
        if self.info.head == "classes":
            best = int(log_probs.argmax())
            probability = min(1.0, float(np.exp(log_probs[best])))
            sentence = [WordSpan(self.info.tokens[best], 0, frames, probability, probability)]
            return [(sentence, weigh_words(sentence))]
        if self._token_search is not None and self._constrained is None:
            guesses = self._weigh(self._free.place(log_probs, self._token_search(outputs)), log_probs)
        else:
            guesses = self._search(log_probs, partial=False, speaking=speaking)
        # Some models pad a short clip on both sides, and may put words in the padding.
        padding = max(0, len(log_probs) - frames) // 2
        return [
            (
                [replace(each, start=each.start - padding, stop=each.stop - padding) for each in sentence],
                evidence,
            )
            for sentence, evidence in guesses
        ]

    def _search(self, log_probs: Floats, partial: bool, speaking: bool) -> list[Guess]:
        if self._end_symbol is not None:  # some CTC models close every sentence with one; it is silence
            log_probs = log_probs.copy()
            log_probs[:, BLANK] = np.logaddexp(log_probs[:, BLANK], log_probs[:, self._end_symbol])
            log_probs[:, self._end_symbol] = -np.inf
        if self._constrained is None:
            return self._weigh(self._free.search(log_probs), log_probs)
        reading = self._constrained.search(log_probs, partial=partial, insist=speaking)
        # A flicker of a word or so is not a sentence, although the grammar can make one of it.
        brief = np.count_nonzero(log_probs.argmax(axis=1) != BLANK) < BLIP * self.info.frame_rate
        if (
            not speaking
            and brief
            and 3 * len(greedy_search(log_probs)) < len(self.tokenizer.encode(reading.text))
        ):
            return []
        return self._weigh(reading, log_probs)

    def _weigh(self, reading: Reading, log_probs: Floats) -> list[Guess]:
        if not reading.sentences:
            return []
        return list(
            zip(reading.sentences, weigh_reading(reading, log_probs, self.info.frame_rate), strict=True)
        )

    def _segments(self, guesses: list[Guess], modality: Streams, frames: int) -> list[Segment]:
        if guesses and not self.is_calibrated(modality):
            self._tell_uncalibrated()
        scale, segments = self.scale(modality), []
        for sentence, evidence in guesses:
            confidence, probabilities = scale.judge(evidence)
            timed = timed_words(sentence, self.info.frame_rate, frames, scale.delay)
            words = tuple(replace(word, probability=p) for word, p in zip(timed, probabilities, strict=True))
            text = " ".join(word.word for word in words)
            sure = confidence >= self.threshold(modality)
            segments.append(Segment(words[0].start, words[-1].end, text, None, confidence, sure, words))
        return segments

    def _tell_uncalibrated(self) -> None:
        if not self._told_uncalibrated and self.options.min_confidence != 0:
            self._told_uncalibrated = True
            logger.info(
                "%s is not calibrated, so its confidence is only a guide (see lipread calibrate)",
                self.info.name,
            )

    def _grammar_search(self) -> GrammarSearch | None:
        options = self.options
        if options.grammar is not None:
            grammar, source = Grammar.read(Path(options.grammar)), options.grammar
        elif self.info.grammar and options.use_grammar and options.lm is None and self.info.head != "classes":
            grammar, source = Grammar.parse(self.info.grammar), f"the grammar of {self.info.name}"
        else:
            return None
        try:
            return GrammarSearch(grammar, self.tokenizer, self._settings.hold, self._settings.sentence_cost)
        except LipreadError as error:
            raise LipreadError(f"{source}: {error}") from error

    def _free_search(self, lm: LanguageModel | None, greedy: bool) -> FreeSearch:
        settings = self._settings
        if greedy or (lm is None and self.options.lm is None and settings.beam_size == 1):
            return FreeSearch(self.tokenizer, self.info.frame_rate)
        if lm is None and self.options.lm is not None:
            from lipread.search.ngram import NgramModel

            lm = NgramModel.read(Path(self.options.lm), self.tokenizer)
        return FreeSearch(
            self.tokenizer, self.info.frame_rate, lambda part: beam_search(part, settings, lm)[0].tokens
        )
