"""A model folder's attention decoder on ONNX Runtime, and the search that joins it with CTC."""

from pathlib import Path

from lipread.arrays import Floats
from lipread.runtime.cached_attention import CachedTransformer
from lipread.runtime.network import Outputs
from lipread.runtime.onnx_session import open_session
from lipread.search.joint import joint_search
from lipread.search.language_model import LanguageModel
from lipread.search.settings import SearchSettings
from lipread.text.tokens import BLANK

CLIP_GRAPH = "decoder-clip.onnx"
STEP_GRAPH = "decoder-step.onnx"


class OnnxDecoder:
    """Reads an encoder's outputs with a model folder's attention decoder."""

    def __init__(self, folder: Path, end_token: int, threads: int | None = None) -> None:
        self.end_token = end_token
        self._clip = open_session(folder / CLIP_GRAPH, threads)
        self._step = open_session(folder / STEP_GRAPH, threads)

    def attend(self, features: Floats) -> LanguageModel:
        """Having seen a clip's [frames, width], a decoder is a language model."""
        names = [output.name for output in self._clip.get_outputs()]
        clip = dict(zip(names, self._clip.run(None, {"features": features}), strict=True))
        return CachedTransformer(self._step, self.end_token, clip)

    def search(
        self, outputs: Outputs, settings: SearchSettings, lm: LanguageModel | None = None
    ) -> list[int]:
        # A decoder will make a sentence out of silence. CTC does not.
        if (outputs.log_probs.argmax(1) == BLANK).all():
            return []
        sentences = joint_search(
            outputs.log_probs, self.attend(outputs.features), self.end_token, settings, lm
        )
        return list(sentences[0].tokens) if sentences else []
