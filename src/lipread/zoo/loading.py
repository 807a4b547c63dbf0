"""A model is opened as a reader. Importing this is cheap: each step imports what it needs."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipread.errors import LipreadError, ModelError, needs_extra
from lipread.files import StrPath
from lipread.zoo.locating import (
    DEFAULT_MODEL,
    LIPS_MODEL,
    SPEECH_MODEL,
    find_foreign_model,
    find_language_model,
    find_model,
    find_release,
)

if TYPE_CHECKING:
    from lipread.pipeline.options import PipelineOptions
    from lipread.pipeline.reader import Reader
    from lipread.recognisers.model import ModelRecogniser
    from lipread.recognisers.protocol import Recogniser, Task
    from lipread.recognisers.whisper.options import WhisperOptions
    from lipread.runtime.folder import ModelInfo
    from lipread.runtime.network import Network
    from lipread.search.language_model import LanguageModel


def load(
    name: StrPath = DEFAULT_MODEL,
    *,
    device: str = "cpu",
    threads: int | None = None,
    language: str | None = None,
    prompt: str | None = None,
    task: "Task" = "transcribe",
    min_confidence: float | None = None,
    grammar: StrPath | None = None,
    use_grammar: bool = True,
    lm: StrPath | None = None,
    lm_weight: float | None = None,
    beam_size: int | None = None,
    pipeline: "PipelineOptions | None" = None,
) -> "Reader":
    """Load a model by name, from a folder, or from the Hugging Face Hub as `hf:owner/repository`.

    What is None is left to the model. `grammar` is a grammar's text or its file. For Whisper, `prompt` holds
    names and jargon to expect, and the `task` "translate" asks for English text.
    """
    from lipread.pipeline.reader import Reader
    from lipread.recognisers.auto import AutoRecogniser

    common: dict[str, Any] = {
        "device": device,
        "threads": threads,
        "min_confidence": min_confidence,
        "beam_size": beam_size,
        "whisper": pipeline and pipeline.whisper,
    }
    recogniser = load_recogniser(
        name, grammar=grammar, use_grammar=use_grammar, lm=lm, lm_weight=lm_weight, **common
    )
    if name == DEFAULT_MODEL and grammar is None and lm is None and use_grammar:
        speech, release = load_recogniser(SPEECH_MODEL, **common), find_release(SPEECH_MODEL)

        def prepare() -> None:
            """Whisper is downloaded only once some speech turns out to need it."""
            if release and release.folder.is_dir():
                speech.spec.prepare()

        recogniser = AutoRecogniser(DEFAULT_MODEL, recogniser, speech, prepare)
    return Reader(
        recogniser,
        language=language,
        prompt=prompt,
        task=task,
        min_confidence=min_confidence,
        options=pipeline,
        threads=threads,
    )


def load_recogniser(
    name: StrPath,
    *,
    device: str = "cpu",
    threads: int | None = None,
    whisper: "WhisperOptions | None" = None,
    **options: Any,
) -> "Recogniser":
    """Load any kind of model. Whisper is downloaded and opened only once it has something to hear."""
    from lipread.recognisers.options import ReadOptions
    from lipread.recognisers.registry import BY_FAMILY

    _check_machine(device, threads)
    chosen, foreign = ReadOptions(**options), find_foreign_model(name)
    if foreign is None:
        return load_model(name, device=device, threads=threads, **options)
    title, family, find_folder = foreign
    make = BY_FAMILY.get(family, BY_FAMILY["ctc"])
    tuning = {"tuning": whisper} if whisper and family == "whisper" else {}
    return make(title, find_folder, chosen, device=device, threads=threads, **tuning)


def load_model(
    name: StrPath = LIPS_MODEL, *, device: str = "cpu", threads: int | None = None, **options: Any
) -> "ModelRecogniser":
    """A model in our own form, which can also be given whole clips. `options` are `ReadOptions`."""
    from lipread.recognisers.options import ReadOptions
    from lipread.recognisers.registry import BY_HEAD
    from lipread.runtime.folder import read_info

    _check_machine(device, threads)
    chosen, release = ReadOptions(**options), find_release(name)
    if release and chosen.lm is None and chosen.grammar is None and chosen.lm_weight != 0:
        chosen = replace(chosen, lm=release.lm)
    # Looked for first, so that a mistake does not wait for the model, which may be a long download.
    fetch_lm = None if chosen.lm is None else find_language_model(chosen.lm)
    folder = find_model(name, weights=device != "cpu")
    info = read_info(folder)
    if info.front_end_only:
        raise ModelError(f"{name}: only a front end, which reads nothing; train from it with --init")
    network = _open_network(folder, device, threads)
    lm = _open_language_model(fetch_lm(info), info, threads) if fetch_lm and info.head != "classes" else None
    return BY_HEAD[info.head](info, network, chosen, folder=folder, language_model=lm, threads=threads)


def model_bytes(name: StrPath) -> int:
    """The size of a model's files, as a guide to its memory. For `auto`, that of the larger of its two."""
    if release := find_release(SPEECH_MODEL if name == DEFAULT_MODEL else name):
        return release.size
    foreign = find_foreign_model(name)
    folder = foreign[2]() if foreign else find_model(name, weights=False)
    return sum(path.stat().st_size for path in folder.iterdir())


def _open_network(folder: Path, device: str, threads: int | None) -> "Network":
    """The CPU runs the model's ONNX export. Any other device runs the PyTorch module."""
    if device == "cpu":
        from lipread.runtime.onnx_network import OnnxNetwork

        return OnnxNetwork(folder, threads)
    with needs_extra("train", f"running on {device}"):
        from lipread.models.torch_network import TorchNetwork
    return TorchNetwork(folder, device)


def _open_language_model(path: Path, info: "ModelInfo", threads: int | None) -> "LanguageModel":
    from lipread.runtime.neural_lm import load_language_model
    from lipread.search.ngram import NgramModel
    from lipread.text.tokens import Tokenizer

    if path.is_dir():
        return load_language_model(path, info, threads)
    return NgramModel.read(path, Tokenizer(info.token_kind, info.tokens))


def _check_machine(device: str, threads: int | None) -> None:
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise LipreadError(f"unknown device {device!r}: use cpu, cuda, cuda:N or mps")
    if threads is not None and threads < 1:
        raise LipreadError("the number of threads must be at least 1")
