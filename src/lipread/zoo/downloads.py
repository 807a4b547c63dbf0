"""Downloads: of single files that are pinned by size and SHA-256, and of folders on the Hugging Face Hub."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from lipread.errors import ModelError
from lipread.files import read_text

if TYPE_CHECKING:
    from rich.console import Console

logger = logging.getLogger(__name__)

# To connect, and then for each piece of the answer.
CONNECT_TIMEOUT_S, READ_TIMEOUT_S = 5, 60
TRANSFORMERS_CONFIG = "config.json"


@dataclass(frozen=True)
class Download:
    """A file that is only ever accepted with these very bytes."""

    name: str
    # A path that starts with a slash is on the Hugging Face Hub, or on the mirror that HF_ENDPOINT names.
    url: str
    size: int
    sha256: str


@cache
def bar_console() -> "Console":
    """A download may begin under another progress bar, and bars stack only on one console."""
    from rich.console import Console

    return Console(stderr=True)


def fetch(download: Download, folder: Path, progress: Callable[[int], None] = lambda size: None) -> Path:
    """Download a file into `folder`, or finish doing so. The caller keeps other processes out.

    `progress` is given the size of the file when the server answers, and then as it grows.
    """
    from huggingface_hub import constants
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    path = folder / download.name
    folder.mkdir(parents=True, exist_ok=True)
    path.touch()
    # The user's token goes to the Hub or its mirror, and to nobody else.
    on_hub = download.url.startswith("/")
    url, login = (constants.ENDPOINT + download.url, build_hf_headers()) if on_hub else (download.url, {})
    if path.stat().st_size < download.size:
        _append_rest(url, login, path, download.size, progress)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != download.sha256:
        path.unlink()
        raise ModelError(f"{url}: the download does not have the pinned SHA-256, so it was discarded")
    return path


def _append_rest(
    url: str, login: dict[str, str], path: Path, size: int, progress: Callable[[int], None]
) -> None:
    """`hf_hub_download` would discard an interrupted download, and cannot be stopped from a thread."""
    from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]
    from rich.progress import DownloadColumn, Progress

    done = path.stat().st_size
    headers = login | {"Range": f"bytes={done}-", "Accept-Encoding": "identity"}
    console = bar_console()
    columns = *Progress.get_default_columns(), DownloadColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    timeout = CONNECT_TIMEOUT_S, READ_TIMEOUT_S, READ_TIMEOUT_S, READ_TIMEOUT_S
    try:
        with _session().stream("GET", url, headers=headers, timeout=timeout) as response:
            if not response.is_success:
                advice = "; check HF_TOKEN" if login and response.status_code in (401, 403) else ""
                raise ModelError(
                    f"{url}: the server answered {response.status_code} {response.reason_phrase}{advice}"
                )
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                done = 0
            progress(done)
            task = bar.add_task(path.name, total=size, completed=done)
            with bar, path.open("ab" if done else "wb") as file:
                for chunk in response.iter_bytes():
                    bar.advance(task, file.write(chunk))
                    progress(file.tell())
                    if file.tell() > size:
                        break
    except (HTTPError, ConnectionError) as error:
        resume = "; run the command again to resume" if path.stat().st_size else ""
        raise ModelError(f"{urlsplit(url).netloc}: {error}{resume}") from error


def fetch_repository(repository: str, description: str, weights: bool) -> Path:
    """A folder of ours on the Hugging Face Hub, as `owner/name` or `owner/name@revision`.

    Its `description` file comes first, so that someone else's kind of model is refused before it is
    downloaded. `weights` asks for PyTorch's weights too.
    """
    from huggingface_hub import hf_hub_download, snapshot_download

    repo_id, _, revision = repository.partition("@")
    patterns = ["*.json", "*.onnx", *(["*.safetensors"] if weights else [])]
    with _hub_errors(repository, description):
        # The snapshot is named after its commit, which keeps the two requests to one version.
        commit = Path(hf_hub_download(repo_id, description, revision=revision or None)).parent
        if "format_version" not in read_text(commit / description):
            raise ModelError(f"{repository}: not a lipread folder; `lipread import` converts checkpoints")
        return Path(snapshot_download(repo_id, revision=commit.name, allow_patterns=patterns))


def fetch_transformers_config(repository: str) -> Path | None:
    """The `config.json` of a model of the Transformers library. None if the repository has none."""
    from huggingface_hub import errors, hf_hub_download

    repo_id, _, revision = repository.partition("@")
    with _hub_errors(repository, TRANSFORMERS_CONFIG), suppress(errors.EntryNotFoundError):
        return Path(hf_hub_download(repo_id, TRANSFORMERS_CONFIG, revision=revision or None))
    return None


def fetch_transformers_model(repository: str, config: Path) -> Path:
    """The rest of the version that `config` came from, with its weights in one form only."""
    from huggingface_hub import snapshot_download

    repo_id, forms = (
        repository.partition("@")[0],
        ("model.safetensors", "model-*.safetensors", "pytorch_model*.bin"),
    )
    if not any(any(config.parent.glob(form)) for form in forms):
        logger.info("downloading %s, once", repository)
    with _hub_errors(repository, "weights"):
        for form in forms:
            snapshot_download(repo_id, revision=config.parent.name, allow_patterns=["*.json", "*.txt", form])
            if any(config.parent.glob(form)):
                break
    return config.parent


def _session() -> Any:
    """The HTTP client of `huggingface_hub`, which takes its proxies from the environment when it is made."""
    from huggingface_hub import get_session

    try:
        return get_session()
    except ImportError as error:
        raise ModelError("a SOCKS proxy is set, which needs: pip install socksio") from error
    except Exception as error:  # each client library has its own errors for a bad address or certificate file
        raise ModelError(
            f"the proxy or certificate settings cannot be used ({type(error).__name__})"
        ) from error


@contextmanager
def _hub_errors(repository: str, wanted: str) -> Iterator[None]:
    from huggingface_hub import errors

    _session()
    try:
        yield
    except errors.HFValidationError as error:
        raise ModelError(f"{repository}: a Hugging Face repository id is owner/name") from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise ModelError(f"{repository}: not on Hugging Face, or private (set HF_TOKEN)") from error
    except errors.LocalEntryNotFoundError as error:
        raise ModelError(f"{repository}: not cached, and Hugging Face cannot be reached") from error
    except errors.EntryNotFoundError as error:
        raise ModelError(f"{repository}: not a lipread folder (it has no {wanted})") from error
    except errors.HTTPError as error:  # type: ignore[attr-defined]
        raise ModelError(f"{repository}: the download failed ({str(error).splitlines()[0]})") from error
