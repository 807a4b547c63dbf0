"""A character CTC model of the Transformers library, such as wav2vec2. It needs PyTorch."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from lipread.activity.endpointing import EndpointingOptions
from lipread.arrays import Floats
from lipread.errors import ModelError, needs_extra
from lipread.files import is_text
from lipread.recognisers.options import ReadOptions
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.search.constrained import GrammarSearch
from lipread.search.free import FreeSearch
from lipread.search.grammar import Grammar
from lipread.search.timing import timed_words
from lipread.text.segments import Segment

ENDPOINTING = EndpointingOptions(min_silence_s=1.5, padding_s=0.8, max_duration_s=24.0)
# A grammar makes a sentence of any speech. Below this mean probability of its letters, it was not said.
MIN_CLARITY = 0.6


class HubCtcRecogniser:
    """Hears with a Transformers CTC model."""

    def __init__(
        self,
        name: str,
        find_folder: Callable[[], Path],
        options: ReadOptions = ReadOptions(),
        *,
        device: str = "cpu",
        threads: int | None = None,
    ) -> None:
        if options.lm is not None or (options.beam_size or 1) > 1:
            raise ModelError(
                f"{name} is read greedily or with a grammar, and takes no language model or beam"
            )
        given = options.grammar
        grammar = (
            None if given is None else Grammar.parse(given) if is_text(given) else Grammar.read(Path(given))
        )
        with needs_extra("train", name):
            from lipread.models.hub_ctc import HubCtcNetwork
        self.network = HubCtcNetwork(name, find_folder(), device, threads)
        self._constrained = grammar and GrammarSearch(grammar, self.network.tokenizer)
        advice = f"{name} is not sure of this speech. Try -m whisper-base"
        self.spec = RecogniserSpec(name, ("audio",), ENDPOINTING, advice)

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        _, sound = utterance.inputs(utterance.frames)
        assert sound is not None
        return self.decode(*self.network.run(sound))

    def decode(self, log_probs: Floats, frame_rate: float) -> list[Segment]:
        search, segments = self._constrained or FreeSearch(self.network.tokenizer, frame_rate), []
        for spans in search.search(log_probs).sentences:
            words = tuple(timed_words(spans, frame_rate, len(log_probs)))
            text, confidence = (
                " ".join(word.word for word in words),
                fmean(word.probability for word in words),
            )
            sure = fmean(span.clarity for span in spans) >= MIN_CLARITY
            segments.append(Segment(words[0].start, words[-1].end, text, None, confidence, sure, words))
        return segments
