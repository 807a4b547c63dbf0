"""The corpora that can be read, by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from lipread.corpora.corpus import Corpus, CorpusSource, Entry, Skip
from lipread.corpora.footage import VideoFile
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
from lipread.corpora.split_lists import apply_lists, lists_in
from lipread.corpora.splits import assign_splits
from lipread.errors import LipreadError

LAYOUTS: dict[str, Callable[[CorpusSource], Corpus]] = {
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
    name: str,
    root: Path | str,
    *,
    splits: Path | str | None = None,
    cropped: bool = False,
    unlabelled: bool = False,
) -> Corpus:
    """List a corpus's clips, each in its split.

    `cropped` says that the pictures show only the mouth. With `unlabelled`, a `folder`'s videos that have
    no transcript become training clips with empty text.
    """
    layouts = {_plain(known): read for known, read in LAYOUTS.items()}
    if _plain(name) not in layouts:
        raise LipreadError(f"unknown corpus {name!r}; choose from {', '.join(LAYOUTS)}")
    if not Path(root).is_dir():
        raise LipreadError(f"{root}: not a folder")
    if unlabelled and _plain(name) != "folder":
        raise LipreadError(f"--unlabelled is for your own videos: prepare folder, not {name}")
    source = CorpusSource(Path(root).resolve(), cropped, Path(splits) if splits else None, unlabelled)
    corpus = layouts[_plain(name)](source)
    if not corpus.entries:
        fault = f"; the first fault: {corpus.skipped[0].reason}" if corpus.skipped else ""
        raise LipreadError(f"{root}: no usable clips in the layout of {name}{fault}")
    if source.lists:
        corpus.lists = lists_in(source.lists)
    if corpus.lists:
        apply_lists(corpus, source.root)
    _drop_repeats(corpus)
    for entry in corpus.entries:
        entry.stated_split = entry.split
    assign_splits(corpus)
    if not corpus.entries:
        raise LipreadError(f"{root}: no usable clips; {corpus.skipped[-1].id} {corpus.skipped[-1].reason}")
    return corpus


def _drop_repeats(corpus: Corpus) -> None:
    """No two entries share an id, and no video is given for two splits. A test clip is the one that stays."""
    by_id: dict[str, Entry] = {}
    by_video: dict[Path, Entry] = {}
    ranks = {"test": 0, "val": 1, "": 3}
    for entry in sorted(corpus.entries, key=lambda each: ranks.get(each.split, 2)):
        footage, first = entry.footage, by_id.get(entry.id)
        if isinstance(footage, VideoFile) and first is None:
            same = by_video.setdefault(corpus.video_of(entry), entry)
            # Lists may divide one video's cues between splits.
            first = None if entry.span and same.footage.path == footage.path else same
        if first and entry.split not in ("", first.split):
            reason = f"given as {entry.split}, but it is the same video as {first.id} in {first.split}"
            corpus.skipped.append(Skip(entry.id, reason, failed=True))
        elif (first := by_id.setdefault(entry.id, entry)).footage != footage or first.text != entry.text:
            corpus.skipped.append(Skip(entry.id, f"{footage.path}: another clip has its id", failed=False))
    corpus.entries = [entry for entry in corpus.entries if by_id.get(entry.id) is entry]


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
