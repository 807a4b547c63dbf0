"""Other people's released models: downloaded by their pins, converted once and cached."""

import hashlib
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lipread.downloads import Download, cache_folder, fetch
from lipread.errors import needs_extra

logger = logging.getLogger(__name__)

# The option that takes the name.
Kind = Literal["model", "lm"]

# Raise this when converting gives a different folder, so that no older one is taken from a cache.
CONVERSION = 1
CHECKPOINT, TOKENS = "model.pth", "tokens.txt"


@dataclass(frozen=True)
class Release:
    name: str
    kind: Kind
    summary: str
    uploader: str
    downloads: tuple[Download, ...]

    @property
    def size(self) -> int:
        return sum(download.size for download in self.downloads)

    @property
    def folder(self) -> Path:
        """Exists only once it is complete."""
        pins = f"{CONVERSION} {[download.sha256 for download in self.downloads]}"
        return cache_folder() / f"{self.name}-{self.kind}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"


_UNITS = Download(
    TOKENS,
    "https://raw.githubusercontent.com/mpc001/auto_avsr/182b62837773ab01052d4ac21ef1d2203ea7d267"
    "/spm/unigram/unigram5000_units.txt",
    73_778,
    "29001d967ad290e28f6f1d7d47e07e314354bf67d3b1f494e936fa2fed9a9122",
)
_LRS3 = "/Amanvir/LRS3_V_WER19.1/resolve/c0b413f56b164565865a63f00774ee55a9738cc5"

RELEASES = [
    Release(
        "auto-avsr",
        "model",
        "Open English from the lips (LRS3_V_WER19.1). Its authors report 19.1% WER on LRS3, "
        "but only with --lm auto-avsr.",
        "Amanvir",
        (
            _UNITS,
            Download(
                "model.json",
                f"{_LRS3}/model.json",
                5_512,
                "e062e8c58579f54cb51087e639e674781189809905db4162efe0fe1325356d4f",
            ),
            Download(
                CHECKPOINT,
                f"{_LRS3}/model.pth",
                1_001_908_942,
                "e740cef369abeabd0ba2c18e37a0661342e1d94d432d6caa77755a11821d8fe3",
            ),
        ),
    ),
    Release(
        "auto-avsr",
        "lm",
        "The Transformer language model for --model auto-avsr (lm_en_subword).",
        "Amanvir",
        (
            _UNITS,
            Download(
                CHECKPOINT,
                "/Amanvir/lm_en_subword/resolve/f4e39b6d0904b2a900c53a2fff0377796c797bdc/model.pth",
                215_076_928,
                "c75aa39020dec98f432c8689b145d3f4cc407d4daa90a0c64202386c34f83c18",
            ),
        ),
    ),
]


def releases_of(kind: Kind) -> dict[str, Release]:
    return {release.name: release for release in RELEASES if release.kind == kind}


def install(release: Release) -> Path:
    """The release's folder. Of processes that ask at once, one does the work while the others wait."""
    folder = release.folder
    if folder.is_dir():
        return folder
    from filelock import FileLock, Timeout

    with needs_extra("train", f"converting {release.name}, which is done once,"):
        from lipread.models.importers.convert import import_checkpoint

    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("waiting for another process, which is fetching %s", release.name)
        lock.acquire()
    try:
        if not folder.is_dir():
            work = folder.with_suffix(".unfinished")
            _download(release, work)
            logger.info("converting %s, which is done once, into %s", release.name, folder)
            # A conversion that was killed leaves its half-written folder here.
            shutil.rmtree(work / "out", ignore_errors=True)
            converted = work / "out" / release.name
            import_checkpoint(work / CHECKPOINT, converted, tokens=work / TOKENS, summary=release.summary)
            converted.rename(folder)
            shutil.rmtree(work, ignore_errors=True)
    finally:
        lock.release()
    return folder


def _download(release: Release, work: Path) -> None:
    logger.info(
        "downloading --%s %s: %s MB. The upload is a third party's (%s on Hugging Face), not its authors'. "
        "The weights are for non-commercial use only.",
        release.kind,
        release.name,
        f"{release.size / 1e6:,.0f}",
        release.uploader,
    )
    for download in release.downloads:
        fetch(download, work)
