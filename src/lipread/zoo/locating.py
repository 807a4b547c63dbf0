"""Where the model of a name is: bundled, a download, on the Hub, in a folder or in a training run."""

import difflib
import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lipread.errors import ModelError
from lipread.files import StrPath
from lipread.runtime.runs import is_run
from lipread.zoo.downloads import (
    TRANSFORMERS_CONFIG,
    fetch_repository,
    fetch_transformers_config,
    fetch_transformers_model,
)
from lipread.zoo.releases import Release, install, releases_of
from lipread.zoo.runs import current_export
from lipread.zoo.whisper import with_graphs

if TYPE_CHECKING:
    from lipread.runtime.folder import ModelInfo

LIPS_MODEL = "grid"
SPEECH_MODEL = "whisper-base"
# `LIPS_MODEL` for each utterance that it is sure of, and otherwise `SPEECH_MODEL`.
DEFAULT_MODEL = "auto"
BUNDLED = Path(__file__).parents[1] / "bundled"
# `owner/name` alone could be a mistyped path, and a mistake must never reach the network.
HUB_PREFIX = "hf:"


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
        if release := find_release(name):
            if release.family is not None:
                raise ModelError(
                    f"{name} transcribes and labels files, but this needs a lipread model, such as grid"
                )
            return install(release)
        if (repository := _repository(name)) is not None:
            return fetch_repository(repository, "model.json", weights)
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


def find_foreign_model(name: StrPath) -> tuple[str, str, Callable[[], Path]] | None:
    """For a model that is not in our form: its name, its family, and a function that gives its folder."""
    if release := find_release(name):
        return None if release.family is None else (release.name, release.family, partial(install, release))
    if name in (DEFAULT_MODEL, *bundled_models()):
        return None
    repository, folder = _repository(name), Path(os.path.expanduser(name))  # noqa: PTH111
    config = fetch_transformers_config(repository) if repository else folder / TRANSFORMERS_CONFIG
    if config is None or not config.is_file() or config.with_name("model.json").exists():
        return None
    try:
        family = str(json.loads(config.read_bytes())["model_type"])
    except (ValueError, LookupError, TypeError):
        return None
    title = repository or os.fspath(name)

    def find_folder() -> Path:
        source = fetch_transformers_model(repository, config) if repository else folder
        return with_graphs(title, source) if family == "whisper" else source

    return title, family, find_folder


def find_language_model(name: StrPath) -> Callable[["ModelInfo"], Path]:
    """A function that gives a language model's path, and downloads it if need be. The name is checked now."""
    release = releases_of("lm").get(name) if isinstance(name, str) else None
    repository, path = _repository(name), Path(name)
    if not (release or repository or path.exists()):
        raise _miss(name, "language model, file or folder", list(releases_of("lm")))

    def fetch(info: "ModelInfo") -> Path:
        if release and info.token_kind != "pieces":
            raise ModelError(f"{name}: a language model of pieces, but {info.name} reads {info.token_kind}")
        if release:
            return install(release)
        if repository:
            return fetch_repository(repository, "lm.json", weights=False)
        return current_export(path) if is_run(path) else path

    return fetch


def bundled_models() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(path.parent.name for path in BUNDLED.glob("*/model.json"))


def find_release(name: StrPath) -> Release | None:
    """The release of this name, if any. Whisper's sizes also answer to their repositories' names."""
    if not isinstance(name, str):
        return None
    return releases_of("model").get(re.sub(rf"^({HUB_PREFIX})?openai/(?=whisper-)", "", name))


def _repository(name: StrPath) -> str | None:
    return name.removeprefix(HUB_PREFIX) if isinstance(name, str) and name.startswith(HUB_PREFIX) else None


def _miss(source: StrPath, what: str, names: list[str]) -> ModelError:
    name = os.fspath(source)
    message = f"{name}: no such {what}; the names are {', '.join(names)}"
    if close := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.7):
        message += f" (did you mean {close[0]}?)"
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        message += f", and a Hugging Face repository is written {HUB_PREFIX}{name}"
    return ModelError(message)
