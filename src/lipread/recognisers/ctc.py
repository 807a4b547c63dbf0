"""A model whose CTC emissions are searched greedily, with a beam, or under a grammar."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lipread.activity.endpointing import CONTEXT_S, Endpointer, EndpointingOptions
from lipread.activity.incremental import IncrementalEndpointer, SentenceEndpointer
from lipread.arrays import Floats
from lipread.errors import LipreadError
from lipread.files import is_text
from lipread.recognisers.confidence import SearchKind
from lipread.recognisers.confidence_features import weigh_reading
from lipread.recognisers.model import ModelRecogniser, Sentence
from lipread.recognisers.protocol import State, Utterance
from lipread.recognisers.windows import CachedState, OverlappingWindows
from lipread.runtime.network import Outputs
from lipread.search.beam import beam_search
from lipread.search.constrained import GrammarSearch
from lipread.search.free import FreeSearch
from lipread.search.grammar import Grammar
from lipread.search.hypothesis import Reading
from lipread.search.settings import GapCosts
from lipread.text.segments import Segment, Streams
from lipread.text.tokens import BLANK

UNDER_GRAMMAR = EndpointingOptions(min_silence_s=2.0, padding_s=0.8, max_duration_s=15.0)
OPEN_VOCABULARY = EndpointingOptions(min_silence_s=0.8, padding_s=0.4, max_duration_s=8.0)


class CtcRecogniser(ModelRecogniser):
    """Reads a model's CTC emissions, as they arrive."""

    def _prepare_search(self) -> None:
        settings = self._settings = self.options.over(self.info.search)
        self._constrained = self._grammar_search()
        lm, beam = self._language_model, self._language_model is not None or settings.beam_size > 1
        choose = (lambda part: beam_search(part, settings, lm)[0].tokens) if beam else None
        self._free = FreeSearch(self.tokenizer, self.info.frame_rate, choose)

    @property
    def endpointing(self) -> tuple[type[Endpointer], EndpointingOptions]:
        if self._constrained is None:
            return IncrementalEndpointer, OPEN_VOCABULARY
        return SentenceEndpointer, UNDER_GRAMMAR

    @property
    def sentences(self) -> Grammar | None:
        return self._constrained.grammar if self._constrained else None

    @property
    def search_kind(self) -> SearchKind:
        return "free" if self._constrained is None else "grammar"

    @property
    def search_name(self) -> str:
        if self._constrained is not None:
            return "grammar"
        if self._language_model is not None:
            return f"beam of {self._settings.beam_size} with a language model"
        return "greedy" if self._settings.beam_size == 1 else f"beam of {self._settings.beam_size}"

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        emissions, streams = self.emissions(utterance, state), utterance.streams
        frames = len(utterance.frames)
        segments = self.decode(emissions, streams, frames, speaking=utterance.speaking)
        if self._constrained is None or utterance.ended:
            return segments
        return self._finished_then_open(segments, emissions, streams, frames)

    def _finished_then_open(
        self, whole: list[Segment], emissions: Floats, streams: Streams, frames: int
    ) -> list[Segment]:
        """A grammar completes any half sentence. Its best prefix shows which of the latest were finished."""
        rate = self.info.frame_rate
        finished = [each for each in whole if each.end <= frames / rate - UNDER_GRAMMAR.min_silence_s]
        first = int(finished[-1].end * rate) if finished else 0
        tail = self.decode(emissions[first:], streams, frames - first, partial=True)
        prefix = [each.shifted(first / rate) for each in tail]
        seen = {(round(each.start, 3), each.text) for each in prefix if each.confidence}
        finished += [each for each in whole[len(finished) :] if (round(each.start, 3), each.text) in seen]
        end_s = finished[-1].end if finished else 0
        unfinished = [each for each in prefix if (each.start + each.end) / 2 > end_s]
        return finished + [_unfinished(each) for each in unfinished]

    def emissions(self, utterance: Utterance, state: State) -> Floats:
        """Log-probabilities of [frames, tokens]. A model that pads its input gives its padding too."""
        if any(self.info.architecture.get(stream, {}).get("min_frames") for stream in self.info.streams):
            # It may put words in the padding, so its windows cannot be joined.
            return self.network.run(*utterance.inputs(utterance.frames)).log_probs
        if utterance.streams not in state:
            kind = CachedState if self.info.causal else OverlappingWindows
            state[utterance.streams] = kind(self.network, round(CONTEXT_S * self.info.frame_rate))
        windows: CachedState | OverlappingWindows = state[utterance.streams]
        return windows.log_probs(utterance.frames, utterance.context, utterance.inputs)

    def decode(
        self,
        log_probs: Floats,
        streams: Streams = "video",
        frames: int | None = None,
        *,
        partial: bool = False,
        speaking: bool = False,
    ) -> list[Segment]:
        """Read the emissions of a clip of `frames`. With `partial`, the last sentence may be unfinished."""
        frames = len(log_probs) if frames is None else frames
        log_probs = self._without_end_token(log_probs)
        reading = self._search(log_probs, partial, speaking, self.scale(streams).gaps)
        segments = self._calibrated(self._sentences(reading, log_probs, frames), streams, frames)
        # If it is never finished, no threshold of the user's may pass it.
        return [*segments[:-1], _unfinished(segments[-1])] if reading.unfinished else segments

    def search(self, outputs: Outputs, frames: int, speaking: bool, gaps: GapCosts) -> list[Sentence]:
        log_probs = self._without_end_token(outputs.log_probs)
        return self._sentences(self._search(log_probs, False, speaking, gaps), log_probs, frames)

    def _without_end_token(self, log_probs: Floats) -> Floats:
        """Some CTC models close every sentence with a token, which is silence."""
        if "<eos>" in self.info.tokens:
            end, log_probs = self.info.tokens.index("<eos>"), log_probs.copy()
            log_probs[:, BLANK] = np.logaddexp(log_probs[:, BLANK], log_probs[:, end])
            log_probs[:, end] = -np.inf
        return log_probs

    def _search(self, log_probs: Floats, partial: bool, speaking: bool, gaps: GapCosts) -> Reading:
        if self._constrained is None:
            return self._free.search(log_probs)
        return self._constrained.search(log_probs, partial=partial, insist=speaking, gaps=gaps)

    def _sentences(self, reading: Reading, log_probs: Floats, frames: int) -> list[Sentence]:
        if not reading.sentences:
            return []
        padding = max(0, len(log_probs) - frames) // 2
        unknown = [index for index, token in enumerate(self.info.tokens) if token == "<unk>"]
        features = weigh_reading(reading, log_probs, self.info.frame_rate, unknown)
        return [
            Sentence([replace(w, start=w.start - padding, stop=w.stop - padding) for w in words], found)
            for words, found in zip(reading.sentences, features, strict=True)
        ]

    def _grammar_search(self) -> GrammarSearch | None:
        options = self.options
        if options.grammar is not None and is_text(options.grammar):
            grammar, source = Grammar.parse(options.grammar), "the grammar"
        elif options.grammar is not None:
            grammar, source = Grammar.read(Path(options.grammar)), str(options.grammar)
        elif self.info.grammar and options.use_grammar and self._language_model is None:
            grammar, source = Grammar.parse(self.info.grammar), f"the grammar of {self.info.name}"
        else:
            return None
        try:
            return GrammarSearch(grammar, self.tokenizer, self._settings.hold, self._settings.sentence_cost)
        except LipreadError as error:
            raise LipreadError(f"{source}: {error}") from error


def _unfinished(segment: Segment) -> Segment:
    return replace(segment, confidence=0.0, sure=False)
