"""The corpora that can be read, by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from lipread.corpora.corpus import Corpus, Source
from lipread.corpora.readers import (
    auto_avsr,
    av_hubert,
    folder,
    grid,
    landmarks,
    lrs,
    lrw,
    lrw1000,
    miracl,
    tensors,
)
from lipread.corpora.splits import assign_splits
from lipread.errors import LipreadError

READERS: dict[str, Callable[[Source], Corpus]] = {
    "folder": folder.read,
    "grid": grid.read,
    "landmarks": landmarks.read,
    "grid-landmarks": landmarks.read_grid,
    "miracl": miracl.read,
    "miracl-words": partial(miracl.read, kinds=("words",)),
    "miracl-phrases": partial(miracl.read, kinds=("phrases",)),
    "lrw": lrw.read,
    "lrw1000": lrw1000.read,
    "lrs2": lrs.read_lrs2,
    "lrs3": lrs.read_lrs3,
    "pt": tensors.read,
    "tcn": lrw.read_tcn,
    "auto-avsr": auto_avsr.read,
    "av-hubert": av_hubert.read,
}


def read_corpus(
    name: str, root: Path | str, *, splits: Path | str | None = None, cropped: bool = False
) -> Corpus:
    """List a corpus's clips, each in its split. `cropped` says that the pictures show only the mouth."""
    readers = {_plain(known): reader for known, reader in READERS.items()}
    if _plain(name) not in readers:
        raise LipreadError(f"unknown corpus {name!r}; choose from {', '.join(READERS)}")
    if not Path(root).is_dir():
        raise LipreadError(f"{root}: not a folder")
    source = Source(Path(root).resolve(), cropped, Path(splits) if splits else None)
    corpus = readers[_plain(name)](source)
    if not corpus.entries:
        fault = f"; the first fault: {corpus.skipped[0].reason}" if corpus.skipped else ""
        raise LipreadError(f"{root}: no usable clips in the layout of {name}{fault}")
    assign_splits(corpus, source)
    return corpus


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
