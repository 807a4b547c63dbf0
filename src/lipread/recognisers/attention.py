"""A model with an attention decoder, searched jointly with its CTC head, which also times the words."""

from dataclasses import replace

from lipread.activity.endpointing import Endpointer, EndpointingOptions
from lipread.activity.frames import widen
from lipread.errors import ModelError
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.model import Sentence
from lipread.recognisers.protocol import State, Utterance
from lipread.runtime.attention_decoder import OnnxDecoder
from lipread.runtime.network import Outputs
from lipread.search.settings import GapCosts
from lipread.text.segments import Segment

# A decoder learns whole sentences, of up to 16 s in Auto-AVSR, and reads pieces of them badly.
WHOLE_UTTERANCES = EndpointingOptions(min_silence_s=1.0, padding_s=0.4, max_duration_s=15.0)
_RUN_UP_S = 0.5


class AttentionRecogniser(CtcRecogniser):
    """Reads with an attention decoder. Under a grammar, only the CTC head is searched."""

    def _prepare_search(self) -> None:
        super()._prepare_search()
        if self._folder is None:
            raise ModelError(f"{self.info.name}: an attention model runs from its folder")
        self.decoder = OnnxDecoder(self._folder, self.info.end_token, self._threads)

    @property
    def endpointing(self) -> tuple[type[Endpointer], EndpointingOptions]:
        return (Endpointer, WHOLE_UTTERANCES) if self._constrained is None else super().endpointing

    @property
    def search_name(self) -> str:
        return super().search_name.replace("greedy", "beam of 1")

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        if self._constrained is not None:
            return super().recognise(utterance, state)
        # Where running speech was cut, the run-up and run-out let the words at the cut be seen whole.
        frames, rate = utterance.frames, self.info.frame_rate
        window = widen(frames, round(_RUN_UP_S * rate), utterance.context)
        segments = self.read(*utterance.inputs(window))
        parts = (
            _within(each.shifted((window.start - frames.start) / rate), len(frames) / rate)
            for each in segments
        )
        return [part for part in parts if part is not None]

    def search(self, outputs: Outputs, frames: int, speaking: bool, gaps: GapCosts) -> list[Sentence]:
        if self._constrained is not None:
            return super().search(outputs, frames, speaking, gaps)
        tokens = self.decoder.search(outputs, self._settings, self._language_model)
        return self._sentences(self._free.place(outputs.log_probs, tokens), outputs.log_probs, frames)


def _within(segment: Segment, duration_s: float) -> Segment | None:
    """The words whose middles lie in the utterance. The others are its neighbours'."""
    words = segment.words
    inside = [at for at, word in enumerate(words) if 0 <= (word.start + word.end) / 2 < duration_s]
    if not inside:
        return None
    clipped = tuple(replace(w, start=max(w.start, 0), end=min(w.end, duration_s)) for w in words)
    return replace(segment, words=clipped).part(inside[0], inside[-1] + 1)
