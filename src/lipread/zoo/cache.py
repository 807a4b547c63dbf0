"""The cache of converted models: each folder is made once, checked when it is used, and in time removed."""

import json
import logging
import os
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lipread.errors import ModelError

logger = logging.getLogger(__name__)

MANIFEST = "manifest.json"
# Another version of lipread may share the cache, so its folders stay for as long as it uses them.
MAX_UNUSED_S = 7 * 24 * 3600


def cache_folder() -> Path:
    """Where converted models are kept. It need not exist yet."""
    if chosen := os.environ.get("LIPREAD_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lipread"


def make_once(folder: Path, name: str, conversion: str, make: Callable[[Path, Path], None]) -> Path:
    """A sound folder of the cache. Of processes that ask at once, one does the work while the others wait.

    `make` is given a place for its downloads, which outlasts a failure, and the folder to write.
    """
    if folder.is_dir():
        if not (fault := find_fault(folder, conversion)):
            with suppress(OSError):  # the cache may be read-only
                os.utime(folder)
            return folder
        logger.warning("%s: %s, so %s must be made again", folder, fault, name)
    from filelock import FileLock, Timeout

    lock = FileLock(folder.with_suffix(".lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.info("waiting for another process, which is fetching %s", name)
            lock.acquire()
        if find_fault(folder, conversion):
            work = folder.with_suffix(".unfinished")
            # A conversion that was killed leaves its half-written folder here.
            shutil.rmtree(work / "out", ignore_errors=True)
            make(work, work / "out" / name)
            _write_manifest(work / "out" / name, conversion)
            with suppress(FileNotFoundError):
                folder.rename(work / "out/damaged")
            (work / "out" / name).rename(folder)
            shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        if error.strerror is None:  # raised by whoever watches the download, and not by the system
            raise
        raise ModelError(
            f"{folder.parent}: {error.strerror}; set LIPREAD_CACHE to a folder for {name}"
        ) from error
    finally:
        lock.release()
    return folder


def find_fault(folder: Path, conversion: str) -> str | None:
    """Why a converted folder must not be used, if it must not. Only files that were touched are read."""
    name = MANIFEST
    try:
        if not (folder / name).exists():
            # Models in our own form were cached before there were manifests, and are checked as they open.
            is_ours = (folder / "model.json").exists() or (folder / "lm.json").exists()
            return None if is_ours else "it is incomplete, or was converted by an older lipread"
        manifest = json.loads((folder / name).read_bytes())
        if manifest["conversion"] != conversion:
            return "it was converted by another version of lipread"
        for name, (size, modified_ns, checksum) in manifest["files"].items():
            status = (folder / name).stat()
            if status.st_size != size or (
                status.st_mtime_ns != modified_ns and _crc(folder / name) != checksum
            ):
                raise ValueError
    except OSError as error:
        return f"{name} cannot be read ({error.strerror})"
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"{name} is damaged"
    return None


def remove_stale(current: Path) -> None:
    """Remove other conversions of the model whose folder this is, once they have long been unused."""
    pattern = current.name.rpartition("-")[0] + "-" + "[0-9a-f]" * 12
    for ending in ("", ".unfinished"):
        for folder in current.parent.glob(pattern + ending):
            with suppress(OSError):
                # Listing a folder counts as an access, so only its files' times of access say anything.
                used = [max(file.stat().st_atime, file.stat().st_mtime) for file in folder.iterdir()]
                if (
                    folder.stem != current.name
                    and time.time() - max([folder.stat().st_mtime, *used]) > MAX_UNUSED_S
                ):
                    shutil.rmtree(folder)
                    folder.with_suffix(".lock").unlink()


def _write_manifest(folder: Path, conversion: str) -> None:
    files = {}
    for path in folder.iterdir():
        # ONNX writes weights for their owner alone, and a cache that root builds is read by others.
        with suppress(PermissionError):  # some file systems have no modes
            path.chmod(folder.stat().st_mode & 0o666)
        with path.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave a file of the right size and age, but empty
        files[path.name] = path.stat().st_size, path.stat().st_mtime_ns, _crc(path)
    (folder / MANIFEST).write_text(json.dumps({"conversion": conversion, "files": files}), encoding="utf-8")


def _crc(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
