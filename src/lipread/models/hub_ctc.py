"""Running a CTC model of the Transformers library."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.models.hub import loading_from_hub
from lipread.models.torch_network import find_device
from lipread.text.tokens import BLANK_TOKEN, Tokenizer

# The convolutions of a wav2vec2 model cannot take less sound than a few hundredths of a second.
_MIN_SAMPLES = SAMPLE_RATE // 4


class HubCtcNetwork:
    """Runs a Transformers CTC model on sound."""

    def __init__(self, name: str, folder: Path, device: str, threads: int | None) -> None:
        self._device = find_device(device)
        if threads is not None:
            torch.set_num_threads(threads)
        with loading_from_hub(name, "a speech recogniser"):
            self.model: Any = transformers.AutoModelForCTC.from_pretrained(
                folder, trust_remote_code=False, dtype=torch.float32
            )
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(
                folder, trust_remote_code=False
            )
            vocabulary: Any = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.model.to(self._device).eval()
        blank, size = self.model.config.pad_token_id, min(self.model.config.vocab_size, len(vocabulary))
        self._columns = [blank, *(index for index in range(size) if index != blank)]
        spellings = (_spelling(vocabulary, index) for index in self._columns[1:])
        self.tokenizer = Tokenizer("characters", [BLANK_TOKEN, *spellings])

    @torch.inference_mode()
    def run(self, sound: Floats) -> tuple[Floats, float]:
        """Log-probabilities of [frames, tokens], with the blank first, and their frame rate."""
        sound = np.pad(sound, (0, max(_MIN_SAMPLES - len(sound), 0)))
        features = self._extractor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        logits: torch.Tensor = self.model(**features.to(self._device)).logits[0]
        return logits.log_softmax(-1)[:, self._columns].cpu().numpy(), len(logits) * SAMPLE_RATE / len(sound)


def _spelling(vocabulary: Any, index: int) -> str:
    token: str = vocabulary.convert_ids_to_tokens(index)
    if token == getattr(vocabulary, "word_delimiter_token", None):
        return " "
    return "<special>" if index in vocabulary.all_special_ids else token
