"""A neural language model's folder: what it says about itself, and running it on ONNX Runtime."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, model_validator

from lipread.arrays import Integers
from lipread.errors import ModelError
from lipread.runtime.cached_attention import CachedTransformer
from lipread.runtime.folder import ModelInfo
from lipread.runtime.onnx_session import Session, open_session
from lipread.search.language_model import LanguageModel, Prediction
from lipread.settings import Settings, read_versioned
from lipread.text.tokens import BLANK, Tokenizer

FORMAT_VERSION = 1
INFO_FILE = "lm.json"
WEIGHTS_FILE = "lm.safetensors"
GRAPH_FILE = "lm.onnx"

# The log-probability of a token that the language model has never seen, such as a digit.
UNSEEN = -15.0


class LanguageInfo(Settings):
    """What a language model's folder says about itself, in `lm.json`."""

    format_version: int = FORMAT_VERSION
    name: str
    # `lipread.models.language.LanguageSettings` as plain data.
    architecture: dict[str, Any] = {}
    token_kind: Literal["characters", "words", "pieces"]
    tokens: tuple[str, ...]
    start_token: NonNegativeInt = BLANK
    end_token: NonNegativeInt | None = BLANK
    licence: str = ""
    notes: str = ""
    scores: dict[str, float] = {}

    @model_validator(mode="after")
    def _marks_are_tokens(self) -> Self:
        if max(self.start_token, self.end_token or 0) >= len(self.tokens):
            raise ValueError("start_token and end_token must be among the tokens")
        return self


def read_language_info(folder: Path) -> LanguageInfo:
    """Read a language model's `lm.json`."""
    if not (folder / INFO_FILE).is_file():
        raise ModelError(f"{folder}: not a language model's folder (it has no {INFO_FILE})")
    return read_versioned(folder / INFO_FILE, LanguageInfo, FORMAT_VERSION, ModelError)


def open_language_model(folder: Path, threads: int | None = None) -> LanguageModel:
    """Open a language model that works in its own token ids."""
    info = read_language_info(folder)
    session = open_session(folder / GRAPH_FILE, threads)
    kind = _Recurrent if info.architecture.get("kind") == "lstm" else CachedTransformer
    return kind(session, info.start_token)


def load_language_model(folder: Path, speech: ModelInfo, threads: int | None = None) -> LanguageModel:
    """Open a language model that works in the token ids of the speech model that it will help."""
    info = read_language_info(folder)
    if info.token_kind != speech.token_kind:
        raise ModelError(
            f"{folder}: a language model of {info.token_kind}, but {speech.name} reads {speech.token_kind}"
        )
    # A blank is put first so that token 0 is spelt too: not every language model has one.
    spellings = Tokenizer(info.token_kind, ("", *info.tokens)).spellings[1:]
    ids = {
        spelling or token: at for at, (spelling, token) in enumerate(zip(spellings, info.tokens, strict=True))
    }
    spelt = zip(Tokenizer(speech.token_kind, speech.tokens).spellings, speech.tokens, strict=True)
    theirs = np.array([ids.get(spelling or token, -1) for spelling, token in spelt])
    known = int((theirs[1:] >= 0).sum())
    if known < (0.9 if info.token_kind == "pieces" else 0.5) * (len(theirs) - 1):
        raise ModelError(f"{folder}: knows only {known} of the {len(theirs) - 1} tokens of {speech.name}")
    return _Translated(open_language_model(folder, threads), theirs, info)


class _Recurrent:
    def __init__(self, session: Session, start_token: int) -> None:
        self._session, self._start_token = session, start_token

    def start(self) -> Prediction:
        width = self._session.get_inputs()[1].shape[1]
        return self.advance(np.zeros((1, width), np.float32), np.array([self._start_token]))

    def advance(self, states: NDArray[Any], tokens: Integers) -> Prediction:
        log_probs, states = self._session.run(None, {"tokens": tokens.astype(np.int64), "state": states})
        return Prediction(states, log_probs)


class _Translated:
    """`ids` has the language model's id for each of the speech model's, or -1 for a fresh start."""

    def __init__(self, model: LanguageModel, ids: Integers, info: LanguageInfo) -> None:
        self._model, self._unseen, self._end = model, ids < 0, info.end_token
        self._ids = np.where(self._unseen, info.start_token, ids)

    def start(self) -> Prediction:
        return self._translate(self._model.start())

    def advance(self, states: NDArray[Any], tokens: Integers) -> Prediction:
        return self._translate(self._model.advance(states, self._ids[tokens]))

    def _translate(self, prediction: Prediction) -> Prediction:
        log_probs = prediction.log_probs.take(self._ids, axis=1)
        log_probs[:, self._unseen] = UNSEEN
        endings = None if self._end is None else prediction.log_probs[:, self._end]
        return Prediction(prediction.states, log_probs, endings)
