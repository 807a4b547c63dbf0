"""A name or a folder becomes a reader. Importing this is cheap: each step imports what it needs."""

import difflib
import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipread.downloads import (
    TRANSFORMERS_CONFIG,
    fetch_repository,
    fetch_transformers_config,
    fetch_transformers_model,
)
from lipread.errors import LipreadError, ModelError, needs_extra
from lipread.files import StrPath
from lipread.releases import Release, install, releases_of
from lipread.runs import current_export, is_run

if TYPE_CHECKING:
    from lipread.pipeline.options import PipelineOptions
    from lipread.pipeline.reader import Reader
    from lipread.recognisers.model import ModelRecogniser
    from lipread.recognisers.protocol import Recogniser
    from lipread.runtime.folder import ModelInfo
    from lipread.runtime.network import Network
    from lipread.search.language_model import LanguageModel

LIPS_MODEL = "grid"
SPEECH_MODEL = "whisper-base"
# `SPEECH_MODEL` for sound that holds speech, and otherwise `LIPS_MODEL`.
DEFAULT_MODEL = "auto"
BUNDLED = Path(__file__).with_name("bundled")
# `owner/name` alone could be a mistyped path, and a mistake must never reach the network.
HUB_PREFIX = "hf:"


def load(
    name: StrPath = DEFAULT_MODEL,
    *,
    device: str = "cpu",
    threads: int | None = None,
    language: str | None = None,
    min_confidence: float | None = None,
    grammar: StrPath | None = None,
    use_grammar: bool = True,
    lm: StrPath | None = None,
    lm_weight: float | None = None,
    beam_size: int | None = None,
    pipeline: "PipelineOptions | None" = None,
) -> "Reader":
    """Load a model by name, from a folder, or from the Hugging Face Hub as `hf:owner/repository`.

    What is None is left to the model. `grammar` is a grammar's text or its file.
    """
    from lipread.pipeline.reader import Reader

    common: dict[str, Any] = {"min_confidence": min_confidence, "beam_size": beam_size}
    open_model = partial(load_recogniser, device=device, threads=threads, **common)
    recogniser = open_model(name, grammar=grammar, use_grammar=use_grammar, lm=lm, lm_weight=lm_weight)
    only_for_lips = grammar is not None or lm is not None or not use_grammar
    for_speech = open_model(SPEECH_MODEL) if name == DEFAULT_MODEL and not only_for_lips else None
    return Reader(
        recogniser,
        for_speech=for_speech,
        language=language,
        min_confidence=min_confidence,
        options=pipeline,
        threads=threads,
    )


def load_recogniser(
    name: StrPath, *, device: str = "cpu", threads: int | None = None, **options: Any
) -> "Recogniser":
    """Any kind of model. Whisper is neither downloaded nor opened until it first has something to hear."""
    from lipread.recognisers.options import ReadOptions
    from lipread.recognisers.registry import BY_FAMILY

    _check_machine(device, threads)
    chosen, foreign = ReadOptions(**options), _find_foreign(name)
    if foreign is None:
        return load_model(name, device=device, threads=threads, **options)
    title, family, find_folder = foreign
    return BY_FAMILY.get(family, BY_FAMILY["ctc"])(title, find_folder, chosen, device=device, threads=threads)


def _find_foreign(name: StrPath) -> tuple[str, str, Callable[[], Path]] | None:
    """For a model that is not in our form: its name, its family, and a function that gives its folder."""
    if release := _release(name):
        return None if release.family is None else (release.name, release.family, partial(install, release))
    if name in (DEFAULT_MODEL, *bundled_models()):
        return None
    repository = (
        name.removeprefix(HUB_PREFIX) if isinstance(name, str) and name.startswith(HUB_PREFIX) else None
    )
    folder = Path(os.path.expanduser(name))  # noqa: PTH111
    config = fetch_transformers_config(repository) if repository else folder / TRANSFORMERS_CONFIG
    if config is None or not config.is_file() or config.with_name("model.json").exists():
        return None
    try:
        family = str(json.loads(config.read_bytes())["model_type"])
    except (ValueError, LookupError, TypeError):
        return None
    if repository:
        return repository, family, partial(fetch_transformers_model, repository, config)
    return os.fspath(name), family, lambda: folder


def load_model(
    name: StrPath = LIPS_MODEL,
    *,
    device: str = "cpu",
    threads: int | None = None,
    **options: Any,
) -> "ModelRecogniser":
    """The recogniser of a model folder."""
    from lipread.recognisers.options import ReadOptions
    from lipread.recognisers.registry import BY_HEAD

    chosen = ReadOptions(**options)
    release = _release(name)
    if release and chosen.lm is None and chosen.grammar is None and chosen.lm_weight != 0:
        chosen = replace(chosen, lm=release.lm)
    if chosen.lm is not None:
        _check_language_model(chosen.lm)
    folder, info, network = load_network(name, device, threads)
    lm = (
        None
        if chosen.lm is None or info.head == "classes"
        else _load_language_model(chosen.lm, info, threads)
    )
    return BY_HEAD[info.head](info, network, chosen, folder=folder, language_model=lm, threads=threads)


def load_network(
    name: StrPath = LIPS_MODEL, device: str = "cpu", threads: int | None = None
) -> tuple[Path, "ModelInfo", "Network"]:
    """The CPU runs the model's ONNX export. Any other device runs the PyTorch module."""
    from lipread.runtime.folder import read_info

    _check_machine(device, threads)
    folder = find_model(name, weights=device != "cpu")
    info = read_info(folder)
    if info.front_end_only:
        raise ModelError(f"{name}: only a front end, which reads nothing; train from it with --init")
    if device == "cpu":
        from lipread.runtime.onnx_network import OnnxNetwork

        return folder, info, OnnxNetwork(folder, threads)
    with needs_extra("train", f"running on {device}"):
        from lipread.models.torch_network import TorchNetwork
    return folder, info, TorchNetwork(folder, device)


def find_model(name: StrPath, *, weights: bool = True, export: bool = True) -> Path:
    """The folder of a model. A known name wins over a folder of that name, which `./name` reaches.

    Without `weights`, a download from the Hub leaves out those that only PyTorch reads. A training run
    gives the export of its best checkpoint or, without `export`, its own folder.
    """
    releases, path = releases_of("model"), Path(os.path.expanduser(name))  # noqa: PTH111
    if isinstance(name, str):
        name = LIPS_MODEL if name == DEFAULT_MODEL else name
        if name in bundled_models():
            return BUNDLED / name
        if release := _release(name):
            if release.family is not None:
                raise ModelError(
                    f"{name} transcribes and labels files, but this needs a lipread model, such as grid"
                )
            return install(release)
        if name.startswith(HUB_PREFIX):
            return fetch_repository(name.removeprefix(HUB_PREFIX), "model.json", weights)
    if export and is_run(path):
        path = current_export(path)
    if (path / "lm.json").is_file() and not (path / "model.json").is_file():
        raise ModelError(f"{name}: a language model, which goes with --lm")
    if (path / "synchrony.json").is_file():
        raise ModelError(f"{name}: a synchrony model, which tells who speaks and reads no words")
    if path.is_file():
        raise ModelError(f"{name}: a model is a folder, not a file; `lipread import` converts checkpoints")
    if not os.fspath(name) or not path.is_dir():
        raise _miss(name, "model or folder", [DEFAULT_MODEL, *bundled_models(), *releases])
    return path


def bundled_models() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob("*/model.json"))


def _release(name: StrPath) -> Release | None:
    """Whisper's sizes also answer to their repositories' names."""
    if not isinstance(name, str):
        return None
    return releases_of("model").get(re.sub(rf"^({HUB_PREFIX})?openai/(?=whisper-)", "", name))


def _check_machine(device: str, threads: int | None) -> None:
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise LipreadError(f"unknown device {device!r}: use cpu, cuda, cuda:N or mps")
    if threads is not None and threads < 1:
        raise LipreadError("the number of threads must be at least 1")


def _check_language_model(name: StrPath) -> None:
    """Done first, so that a mistake does not wait for the model, which may be a long download."""
    releases = releases_of("lm")
    named = isinstance(name, str) and (name in releases or name.startswith(HUB_PREFIX))
    if not named and not Path(name).exists():
        raise _miss(name, "language model, file or folder", list(releases))


def _load_language_model(name: StrPath, info: "ModelInfo", threads: int | None) -> "LanguageModel":
    from lipread.runtime.neural_lm import INFO_FILE, load_language_model

    releases, path = releases_of("lm"), Path(name)
    if isinstance(name, str) and name in releases:
        if info.token_kind != "pieces":
            raise ModelError(f"{name}: a language model of pieces, but {info.name} reads {info.token_kind}")
        path = install(releases[name])
    elif isinstance(name, str) and name.startswith(HUB_PREFIX):
        path = fetch_repository(name.removeprefix(HUB_PREFIX), INFO_FILE, weights=False)
    if path.is_dir():
        return load_language_model(current_export(path) if is_run(path) else path, info, threads)
    from lipread.search.ngram import NgramModel
    from lipread.text.tokens import Tokenizer

    return NgramModel.read(path, Tokenizer(info.token_kind, info.tokens))


def _miss(source: StrPath, what: str, names: list[str]) -> ModelError:
    name = os.fspath(source)
    message = f"{name}: no such {what}; the names are {', '.join(names)}"
    if close := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.7):
        message += f" (did you mean {close[0]}?)"
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        message += f", and a Hugging Face repository is written {HUB_PREFIX}{name}"
    return ModelError(message)
