"""Other people's released models: downloaded by their pins, converted once and cached."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lipread.errors import DownloadError, ModelError, needs_extra
from lipread.recognisers.whisper import folder as whisper_folder
from lipread.zoo.cache import cache_folder, make_once, remove_stale
from lipread.zoo.downloads import Download, fetch
from lipread.zoo.whisper import WHISPER_CONVERSION

logger = logging.getLogger(__name__)

# The option that takes the name.
Kind = Literal["model", "lm"]
# From the folder of downloads to the folder that is kept.
Convert = Callable[[Path, Path], None]
# A release's name, the bytes of it that have come, and its size. Raising from it stops the download.
DownloadProgress = Callable[[str, int, int], None]
_progress: ContextVar[DownloadProgress] = ContextVar("progress", default=lambda name, done, size: None)

CHECKPOINT, TOKENS = "model.pth", "tokens.txt"


@dataclass(frozen=True)
class Release:
    """A model that is known by name: what to download, and how to convert it."""

    name: str
    kind: Kind
    summary: str
    # Whose upload it is, and on what terms.
    terms: str
    downloads: tuple[Download, ...]
    # Imports what converting needs, so that a missing package is named before the download.
    converter: Callable[["Release"], Convert]
    # What to do if it cannot be downloaded.
    fallback: str
    # Its recogniser in `recognisers.registry.BY_FAMILY`. None if it becomes one of our own folders.
    family: str | None = None
    # The language model that it reads with by default.
    lm: str | None = None
    # Change this when converting gives a different folder, so that no older one is taken from a cache.
    conversion: str = "1"

    @property
    def size(self) -> int:
        """The bytes to download."""
        return sum(download.size for download in self.downloads)

    @property
    def folder(self) -> Path:
        """Its place in the cache, which exists only once it is complete."""
        pins = f"{self.conversion} {[download.sha256 for download in self.downloads]}"
        return cache_folder() / f"{self.name}-{self.kind}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"


def _checkpoint_converter(release: Release) -> Convert:
    with needs_extra("train", f"converting {release.name}, which is done once,"):
        from lipread.models.importers.convert import import_checkpoint

    def convert(source: Path, target: Path) -> None:
        import_checkpoint(source / CHECKPOINT, target, tokens=source / TOKENS, summary=release.summary)

    return convert


def _whisper_converter(release: Release) -> Convert:
    from lipread.recognisers.whisper.graphs import convert

    return convert


def _whisper(size: str, summary: str, revision: str, *pins: tuple[int, str]) -> Release:
    """`pins` are the size and SHA-256 of each of `whisper_folder.FILES`."""
    url = f"/openai/whisper-{size}/resolve/{revision}"
    return Release(
        f"whisper-{size}",
        "model",
        f"Any language from the sound. {summary}",
        "OpenAI's own upload on Hugging Face, under an open licence.",
        tuple(
            Download(name, f"{url}/{name}", *pin)
            for name, pin in zip(whisper_folder.FILES, pins, strict=True)
        ),
        _whisper_converter,
        "Connect once to get it, or read without it: -m grid, or --modality video",
        family="whisper",
        conversion=WHISPER_CONVERSION,
    )


_WHISPER_TOKENIZER = 2_480_466, "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"
_THIRD_PARTY = (
    "A third party's upload (Amanvir on Hugging Face), not its authors', for non-commercial use only."
)
_IMPORT = "Try again, or get the authors' files another way and convert them with `lipread import`"
_UNITS = Download(
    TOKENS,
    "https://raw.githubusercontent.com/mpc001/auto_avsr/182b62837773ab01052d4ac21ef1d2203ea7d267"
    "/spm/unigram/unigram5000_units.txt",
    73_778,
    "29001d967ad290e28f6f1d7d47e07e314354bf67d3b1f494e936fa2fed9a9122",
)
_LRS3 = "/Amanvir/LRS3_V_WER19.1/resolve/c0b413f56b164565865a63f00774ee55a9738cc5"

RELEASES = [
    _whisper(
        "tiny",
        "The fastest, and the least accurate.",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        (1_983, "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98"),
        (3_747, "a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512"),
        _WHISPER_TOKENIZER,
        (151_061_672, "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"),
    ),
    _whisper(
        "base",
        "Fast on any processor.",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        (1_983, "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1"),
        (3_807, "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4"),
        _WHISPER_TOKENIZER,
        (290_403_936, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"),
    ),
    _whisper(
        "small",
        "More accurate than base, above all outside English, and slower.",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        (1_967, "e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4"),
        (3_868, "71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53"),
        _WHISPER_TOKENIZER,
        (966_995_080, "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b"),
    ),
    _whisper(
        "medium",
        "More accurate than small, and slow without many cores.",
        "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
        (1_991, "18706810eb740d1dc54d1db181358d5f8578600d0f449e51dfd4798c0223a1f5"),
        (3_755, "503290bc2da3923915d96a96ab96ddaa76e7ea18fbd4c5c1822a2947c82c86db"),
        _WHISPER_TOKENIZER,
        (3_055_544_304, "62f73550fa6db24b0c6f6c5962bd0dae80fa644e93cde9cd9c3792971b47fd28"),
    ),
    _whisper(
        "large-v3-turbo",
        "The largest encoder with a small decoder: slow without many cores.",
        "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
        (1_256, "c5b526b3e3cd64cd8940dabb45e8ba726629e22d8ed389c29b552f9140daf04a"),
        (3_772, "cce11bfe3aaa6ae9e072ea2637caaec8795e68d9b67e655a5af16ee509681a4c"),
        (2_710_337, "297b13372ac43916285644fb9687add3cc62ee2a1adb60da3dc25cc94c1871fd"),
        (1_617_824_864, "542566a422ae4f3fd23f1ba11add198fca01bbf82e66e6a2857b3f608b1eb9d1"),
    ),
    Release(
        "auto-avsr",
        "model",
        "Open English from the lips (LRS3_V_WER19.1). Its authors report 19.1% WER on LRS3, "
        "with the language model that comes with it (--lm-weight 0 leaves that out).",
        _THIRD_PARTY,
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
        _checkpoint_converter,
        _IMPORT,
        lm="auto-avsr",
    ),
    Release(
        "auto-avsr",
        "lm",
        "The Transformer language model for --model auto-avsr (lm_en_subword).",
        _THIRD_PARTY,
        (
            _UNITS,
            Download(
                CHECKPOINT,
                "/Amanvir/lm_en_subword/resolve/f4e39b6d0904b2a900c53a2fff0377796c797bdc/model.pth",
                215_076_928,
                "c75aa39020dec98f432c8689b145d3f4cc407d4daa90a0c64202386c34f83c18",
            ),
        ),
        _checkpoint_converter,
        f"{_IMPORT}. --lm-weight 0 reads without it",
    ),
]


def releases_of(kind: Kind) -> dict[str, Release]:
    """The models, or the language models, by name."""
    return {release.name: release for release in RELEASES if release.kind == kind}


@contextmanager
def watching_downloads(progress: DownloadProgress) -> Iterator[None]:
    """Report the downloads that this thread makes, such as that of a model on its first use."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


def install(release: Release) -> Path:
    """The release's folder, which is downloaded and converted if the cache has no sound copy."""

    def make(work: Path, target: Path) -> None:
        convert = release.converter(release)
        _download(release, work)
        logger.info("converting %s, which is done once, into %s", release.name, release.folder)
        convert(work, target)

    folder = make_once(release.folder, release.name, release.conversion, make)
    for each in RELEASES:
        remove_stale(each.folder)
    return folder


def _download(release: Release, work: Path) -> None:
    what = release.name if release.kind == "model" else f"the language model {release.name}"
    fetched, announced = 0, False

    def report(size: int) -> None:
        nonlocal announced
        _progress.get()(release.name, fetched + size, release.size)
        # Only once the server has answered, so that offline the error is all there is to read.
        if not announced:
            logger.info("downloading %s, once: %s MB. %s", what, f"{release.size / 1e6:,.0f}", release.terms)
            announced = True

    try:
        for download in release.downloads:
            fetch(download, work, report)
            fetched += download.size
    except ModelError as error:
        raise DownloadError(f"{what} could not be downloaded ({error}). {release.fallback}") from error
