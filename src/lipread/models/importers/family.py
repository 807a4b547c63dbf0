"""What an importer is given, and what it gives."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from torch.overrides import TorchFunctionMode

from lipread.errors import ModelError
from lipread.files import read_text
from lipread.models.architecture import Architecture
from lipread.models.importers.checkpoint import Checkpoint
from lipread.models.importers.keys import KeyMap, load_weights
from lipread.models.importers.token_list import read_token_list
from lipread.models.language import LanguageSettings, Lstm
from lipread.models.layers.attention_decoder import Decoder
from lipread.models.speech_model import SpeechModel
from lipread.runtime.folder import ModelInfo
from lipread.runtime.neural_lm import LanguageInfo
from lipread.text.tokens import BLANK_TOKEN

END_TOKEN = "<eos>"


class ImportedModel(NamedTuple):
    """An imported speech model, with its description."""

    model: SpeechModel
    info: ModelInfo


class ImportedLanguageModel(NamedTuple):
    """An imported language model, with its description."""

    model: Lstm | Decoder
    info: LanguageInfo


@dataclass(frozen=True)
class Source:
    """A checkpoint, and what the user gave with it."""

    checkpoint: Checkpoint
    tokens: Path | None = None
    front_end: Path | None = None

    def settings(self) -> dict[str, Any] | None:
        """ESPnet's `model.json` beside the checkpoint: an object, or a list whose third item is one."""
        path = self.checkpoint.path.with_name("model.json")
        if not path.is_file():
            return None
        try:
            content = json.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{path}: not valid JSON ({error})") from error
        content = content[2] if isinstance(content, list) and len(content) == 3 else content
        if not isinstance(content, dict):
            raise ModelError(f"{path}: holds no settings")
        return content

    def read_tokens(
        self, count: int, default: Sequence[str] = (), *, hint: str = "", classes: bool = False
    ) -> tuple[str, ...]:
        """`count` tokens, from `--tokens` or else `default`. A list may leave out the blank and the end."""
        if self.tokens is None and not default:
            raise self.checkpoint.error(f"it does not name its {count} outputs: give --tokens {hint}")
        tokens = list(default) if self.tokens is None else read_token_list(self.tokens, classes)
        listed = len(tokens)
        if not classes and listed < count and BLANK_TOKEN not in tokens:
            tokens.insert(0, BLANK_TOKEN)
        if not classes and len(tokens) < count and END_TOKEN not in tokens:
            tokens.append(END_TOKEN)
        if len(tokens) != count:
            advice = (
                f"{self.tokens} lists {listed} tokens" if self.tokens else "that is unusual: give --tokens"
            )
            raise self.checkpoint.error(f"it has {count} outputs, but {advice}")
        return tuple(tokens)


class _Unfilled(TorchFunctionMode):
    """Leaves new weights undrawn. They take no time or memory until they are replaced."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("uniform_", "kaiming_uniform_", "normal_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


def make_model(
    checkpoint: Checkpoint, key_map: KeyMap, architecture: Architecture, **facts: Any
) -> ImportedModel:
    """Build a speech model and fill it with imported weights. `facts` are fields of `ModelInfo`."""
    info = ModelInfo(
        name="", architecture={}, streams=architecture.streams, head=architecture.head.kind, **facts
    )
    with _Unfilled():
        model = SpeechModel(architecture, len(info.tokens))
    load_weights(model, checkpoint, key_map)
    return ImportedModel(model.eval(), info)


def make_language(
    checkpoint: Checkpoint, key_map: KeyMap, settings: LanguageSettings, **facts: Any
) -> ImportedLanguageModel:
    """Build a language model and fill it with imported weights. `facts` are fields of `LanguageInfo`."""
    info = LanguageInfo(name="", **facts)
    with _Unfilled():
        model = settings.build(len(info.tokens))
    load_weights(model, checkpoint, key_map)
    return ImportedLanguageModel(model.eval(), info)
