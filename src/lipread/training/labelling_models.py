"""The speech recognisers that can label: our own audio models, and CTC or Whisper models of the hub."""

from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
import transformers

from lipread import loading
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.corpora.labelling import Listener
from lipread.corpora.speech import spoken_text
from lipread.errors import LipreadError, ModelError
from lipread.models.hub import loading_from_hub
from lipread.models.torch_network import find_device
from lipread.runtime.folder import INFO_FILE
from lipread.search.constrained import GrammarSearch
from lipread.search.free import FreeSearch
from lipread.search.grammar import Grammar
from lipread.search.timing import timed_words
from lipread.text.normalise import normalise
from lipread.text.tokens import BLANK_TOKEN, Tokenizer
from lipread.text.transcript import Segment, Word
from lipread.training.machine import working_precision
from lipread.training.recipe import Machine

# A grammar makes a sentence of any speech. Below this mean probability of its letters, it was not said.
LEAST_CLARITY = 0.6
# The convolutions of a wav2vec2 model cannot take less sound than a few hundredths of a second.
_FEWEST_SAMPLES = SAMPLE_RATE // 4
_SPACE_BYTE = "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"  # how a byte-level vocabulary spells a space
_WORD_SECONDS, _LETTER_SECONDS = 0.3, 0.06


def load_listener(name: str, grammar: Path | None = None, device: str = "cpu") -> Listener:
    """`owner/name` is a model of the hub, and so is a folder that has no `model.json`."""
    is_folder = Path(name).is_dir() and name not in loading.bundled_models()
    if name.startswith(loading.HUB_PREFIX) or (
        (Path(name) / INFO_FILE).is_file() if is_folder else "/" not in name
    ):
        return _own_listener(name, grammar, device)
    rules = Grammar.read(grammar) if grammar else None
    with loading_from_hub(name, "a speech recogniser"):
        if transformers.AutoConfig.from_pretrained(name, trust_remote_code=False).model_type != "whisper":
            return CtcListener(name, rules, device)
        if rules:
            raise LipreadError(f"{name}: a grammar needs a CTC model, such as wav2vec2")
        return WhisperListener(name, device)


def _own_listener(name: str, grammar: Path | None, device: str) -> Listener:
    reader = loading.load_model(name, device=device, grammar=grammar)
    if "audio" not in reader.info.streams or reader.info.head == "classes":
        raise ModelError(f"{name}: labelling needs a model that reads sentences from sound")
    frame = SAMPLE_RATE / reader.info.frame_rate

    def listen(sound: Floats) -> list[Segment]:
        whole_frames = round(np.ceil(len(sound) / frame) * frame)
        return reader.read(None, np.pad(sound, (0, whole_frames - len(sound))))

    return listen


class _HubListener:
    def __init__(self, kind: Any, name: str, device: str) -> None:
        self.device = find_device(device)
        precision = working_precision(Machine(), self.device)
        self.model = kind.from_pretrained(name, trust_remote_code=False, dtype=precision)
        self.model.to(self.device).eval()
        self.extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        self.vocabulary: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)

    def inputs(self, sound: Floats, **options: Any) -> Any:
        sound = np.pad(sound, (0, max(_FEWEST_SAMPLES - len(sound), 0)))
        features = self.extractor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt", **options)
        return features.to(self.device, self.model.dtype)


class CtcListener(_HubListener):
    def __init__(self, name: str, grammar: Grammar | None, device: str) -> None:
        super().__init__(transformers.AutoModelForCTC, name, device)
        blank, size = self.model.config.pad_token_id, min(self.model.config.vocab_size, len(self.vocabulary))
        self._columns = [blank, *(index for index in range(size) if index != blank)]
        self._tokenizer = Tokenizer("characters", [BLANK_TOKEN, *map(self._spelling, self._columns[1:])])
        self._grammar = grammar and GrammarSearch(grammar, self._tokenizer)

    def __call__(self, sound: Floats) -> list[Segment]:
        log_probs = self.log_probs(sound)
        return self.decode(log_probs, len(log_probs) * SAMPLE_RATE / max(len(sound), _FEWEST_SAMPLES))

    @torch.inference_mode()
    def log_probs(self, sound: Floats) -> Floats:
        logits: torch.Tensor = self.model(**self.inputs(sound)).logits
        return logits[0].float().log_softmax(-1)[:, self._columns].cpu().numpy()

    def decode(self, log_probs: Floats, frame_rate: float) -> list[Segment]:
        search = self._grammar or FreeSearch(self._tokenizer, frame_rate)
        return [
            _sentence(
                timed_words(sentence, frame_rate, len(log_probs)),
                sure=fmean(word.clarity for word in sentence) >= LEAST_CLARITY,
            )
            for sentence in search.search(log_probs).sentences
        ]

    def _spelling(self, index: int) -> str:
        token: str = self.vocabulary.convert_ids_to_tokens(index)
        if token == getattr(self.vocabulary, "word_delimiter_token", None):
            return " "
        return "<special>" if index in self.vocabulary.all_special_ids else token


class WhisperListener(_HubListener):
    """Finds the language itself. Its word times come from attention, and are rougher than CTC's."""

    def __init__(self, name: str, device: str) -> None:
        super().__init__(transformers.AutoModelForSpeechSeq2Seq, name, device)
        if not getattr(self.model.generation_config, "alignment_heads", None):
            raise ModelError(f"{name}: names no alignment heads, so it cannot time its words")

    @torch.inference_mode()
    def __call__(self, sound: Floats) -> list[Segment]:
        multilingual = getattr(self.model.generation_config, "is_multilingual", False)
        result = self.model.generate(
            **self.inputs(sound, return_attention_mask=True),
            task="transcribe" if multilingual else None,
            num_beams=1,
            return_token_timestamps=True,
            return_dict_in_generate=True,
            output_scores=True,
        )
        count = len(result["scores"])
        tokens = result["sequences"][0, -count:].tolist()
        # Each timestamp is the end of its token, but for the first, which is always 0.
        starts = [0.0, *result["token_timestamps"][0, -count:].tolist()]
        starts[1] = max(starts[min(2, count)] - _WORD_SECONDS, 0.0)
        chances = torch.cat(result["scores"]).float().softmax(-1)[range(count), tokens].tolist()
        pieces = self.vocabulary.convert_ids_to_tokens(tokens)
        edges = [at for at, piece in enumerate(pieces) if at == 0 or piece.startswith((_SPACE_BYTE, "<|"))]
        sentences: list[list[Word]] = [[]]
        for first, stop in pairwise([*edges, count]):
            text = self.vocabulary.decode(tokens[first:stop], skip_special_tokens=True)
            sentences[-1].append(Word(text, starts[first], starts[stop], fmean(chances[first:stop])))
            if text.endswith((".", "?", "!")):
                sentences.append([])
        spoken = (_without_pauses(words) for words in sentences)
        return [_sentence(words, sure=True) for words in spoken if words]


def _without_pauses(words: list[Word]) -> list[Word]:
    """Whisper counts a pause as part of the word before it, and the opening silence as part of the first."""
    if not spoken_text("".join(word.word for word in words)):
        return []  # only a description, such as [music]
    spoken = []
    for word in words:
        longest = _WORD_SECONDS + _LETTER_SECONDS * len(word.word.encode())
        start = max(word.end - longest, 0) if word.start == 0 else word.start
        if name := normalise(word.word):
            spoken.append(Word(name, start, min(word.end, start + longest), word.probability))
    return spoken


def _sentence(words: list[Word], sure: bool) -> Segment:
    text = " ".join(word.word for word in words)
    return Segment(words[0].start, words[-1].end, text, sure=sure, words=tuple(words))
