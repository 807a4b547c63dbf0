"""LRW (Chung and Zisserman, 2016), as videos or as the `.npz` crops that the TCN project makes of it."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lipread.corpora.arrays import ArrayFile, holds_sound
from lipread.corpora.corpus import Corpus, CorpusSource, Entry, Footage, Span
from lipread.corpora.footage import VideoFile
from lipread.corpora.splits import split_named
from lipread.errors import LipreadError
from lipread.files import read_text
from lipread.media.walking import find_files

log = logging.getLogger(__name__)

CLIP_SECONDS = 29 / 25

_DURATION = re.compile(r"^\s*Duration:\s*(\d*\.?\d+)", re.MULTILINE | re.IGNORECASE)


def read(source: CorpusSource) -> Corpus:
    """List LRW's videos, with each word's boundary."""
    corpus = Corpus("lrw")
    files = _by_suffix(corpus, source.root, ".mp4")
    videos = ((path, VideoFile(path, source.cropped)) for path in files[".mp4"])
    return _fill(corpus, videos, files[".txt"])


def read_tcn(source: CorpusSource) -> Corpus:
    """List the TCN project's crops. Its sound is in a like tree, which only an array's shape tells apart."""
    corpus = Corpus("tcn")
    files = _by_suffix(corpus, source.root, ".npz")
    trees = defaultdict(list)
    for path in files[".npz"]:
        trees[path.parents[2]].append(path)
    sounds: dict[str, Path] = {}
    pictures: list[Path] = []
    for paths in trees.values():
        if holds_sound(paths):
            sounds |= {_clip_id(path): path for path in paths}
        else:
            pictures += paths
    crops = ((path, ArrayFile(path, sounds.get(_clip_id(path)))) for path in pictures)
    return _fill(corpus, crops, files[".txt"])


def _by_suffix(corpus: Corpus, root: Path, suffix: str) -> dict[str, list[Path]]:
    """The clips and notes that lie as `<WORD>/<split>/<name>`."""
    files = defaultdict(list)
    for path in find_files(root, {suffix, ".txt"}):
        if split_named(path.parent.name):
            files[path.suffix.lower()].append(path)
        elif path.suffix.lower() == suffix:
            corpus.name_unread([path], root, "not in a word's train/, val/ or test/")
    return files


def _clip_id(path: Path) -> str:
    """File numbers start again in each split."""
    return "/".join((*path.parts[-3:-1], path.stem))


def _fill(corpus: Corpus, clips: Iterable[tuple[Path, Footage]], notes: list[Path]) -> Corpus:
    note_of = {_clip_id(path): path for path in notes}
    first: dict[str, Path] = {}
    for path, footage in clips:
        clip_id = _clip_id(path)
        word, split = path.parts[-3:-1]
        with corpus.skipping(clip_id):
            if first.setdefault(clip_id, path) != path:
                raise LipreadError(f"{path}: the same clip as {first[clip_id]}")
            boundary = _boundary(note_of[clip_id]) if clip_id in note_of else None
            corpus.entries.append(Entry(clip_id, word, footage, split_named(split), boundary=boundary))
    corpus.classes = tuple(sorted({entry.text for entry in corpus.entries}))
    if missing := sum(entry.boundary is None for entry in corpus.entries):
        log.warning(
            "%d clips have no word boundary: LRW's .txt files, which give it, were not found", missing
        )
    return corpus


def _boundary(note: Path) -> Span:
    found = _DURATION.search(read_text(note))
    if not found:
        raise LipreadError(f"{note}: no Duration line")
    half = min(float(found[1]), CLIP_SECONDS) / 2
    return round(CLIP_SECONDS / 2 - half, 4), round(CLIP_SECONDS / 2 + half, 4)
