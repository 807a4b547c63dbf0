"""Which split each clip belongs to."""

import hashlib
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from lipread.corpora.corpus import Corpus, Entry, Skip, Source
from lipread.corpora.lists import read_lines
from lipread.errors import LipreadError
from lipread.walking import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1200
# One each to train, validate and test on.
FEWEST_GROUPS = 3

_USUAL_NAMES = {name: name for name in ("pretrain", "train", "val", "test")} | {
    "trainval": "train",
    "valid": "val",
    "validation": "val",
}


def split_named(name: str) -> str:
    """The split that a file or folder of this name stands for, or an empty string."""
    return _USUAL_NAMES.get(name.lower(), "")


def assign_splits(corpus: Corpus, source: Source) -> None:
    """Give every entry a split. Validation clips, where there are none, come out of the training set."""
    lists = _lists_in(source.lists) if source.lists else corpus.lists
    if lists:
        _apply_lists(corpus, source.root, lists)
    for entry in corpus.entries:
        entry.split = entry.split or (corpus.usual_split(entry) if corpus.usual_split and not lists else "")
    undivided = not any(entry.split for entry in corpus.entries)
    for entry in corpus.entries:
        entry.split = entry.split or "train"
    training = [entry for entry in corpus.entries if entry.split == "train"]
    wanted = ["test"] if undivided else []
    if not any(entry.split == "val" for entry in corpus.entries):
        wanted.insert(0, "val")
    if wanted and training:
        _hold_out(training, wanted, by_class=bool(corpus.classes))


def _apply_lists(corpus: Corpus, root: Path, lists: tuple[Path, ...]) -> None:
    """A clip in no list keeps its own split, or else trains, unless a list defines that split."""
    listed, folder = _read_lists(lists, corpus.listed_clip), lists[0].parent
    defined, unused, kept = set(listed.values()), set(listed), []
    for entry in corpus.entries:
        own, wider = _names(entry, root)
        matches = [name for name in own + wider if name in listed]
        unused.difference_update(matches)
        if len(exact := {listed[name] for name in own if name in listed}) > 1:
            raise LipreadError(f"{folder}: {entry.id} is in the lists for both {' and '.join(sorted(exact))}")
        if matches:
            entry.split = listed[matches[0]]
        elif (entry.split or "train") in defined:
            corpus.skipped.append(Skip(entry.id, "not in any split list", failed=False))
            continue
        kept.append(entry)
    if unmatched := defined - {listed[name] for name in listed.keys() - unused}:
        raise LipreadError(
            f"{folder / min(unmatched)}.txt: no line names a usable clip or a speaker; "
            f"a clip is named like {corpus.entries[0].id}"
        )
    if unused:
        log.warning("%s: %d lines name no usable clip, such as %s", folder, len(unused), min(unused))
    corpus.entries = kept


def _lists_in(folder: Path) -> tuple[Path, ...]:
    lists = tuple(sorted(folder.glob("[!.]*.[tT][xX][tT]")))
    if not lists:
        raise LipreadError(f"{folder}: not a folder of split lists, such as train.txt and val.txt")
    return lists


def _read_lists(lists: tuple[Path, ...], listed_clip: Callable[[str, str], str]) -> dict[str, str]:
    listed: dict[str, str] = {}
    for path in lists:
        split = split_named(path.stem) or path.stem.lower()
        lines = [line for line in read_lines(path) if not line.startswith("#")]
        if not lines:
            raise LipreadError(f"{path}: empty; list one clip or speaker a line, or remove the file")
        for line in lines:
            if (other := listed.setdefault(_canonical(listed_clip(split, line)), split)) != split:
                raise LipreadError(f"{path}: {line} is also in the list for {other}")
    return listed


def _canonical(name: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", name).casefold().strip('"').split())
    path = PurePosixPath(plain.replace("\\", "/"))
    return str(path.with_suffix("") if path.suffix in VIDEO_SUFFIXES else path)


def _names(entry: Entry, root: Path) -> tuple[list[str], list[str]]:
    """What a list may call this clip, and what it may call the groups that hold it, the narrowest first."""
    clip, path = PurePosixPath(_canonical(entry.id)), entry.footage.path
    wider = [*map(str, clip.parents[:-1]), *([_canonical(entry.speaker)] if entry.speaker else [])]
    files = [_canonical(path.relative_to(root).as_posix())] if path.is_relative_to(root) else []
    return [str(clip), *(name for name in files if name not in wider)], wider


def _hold_out(entries: list[Entry], splits: list[str], by_class: bool) -> None:
    """Keep each speaker on one side if there are enough of them, or else each video."""
    speakers = {entry.speaker for entry in entries} - {""}
    if len(speakers) >= FEWEST_GROUPS:
        _move_groups(entries, splits, lambda entry: entry.speaker or str(entry.footage.path))
        return
    if len(speakers) > 1:
        log.warning("two speakers are too few to keep apart, so the splits share them")
    strata = defaultdict(list)
    for entry in entries:
        strata[entry.text if by_class else ""].append(entry)
    for stratum in strata.values():
        if len({entry.footage.path for entry in stratum}) >= FEWEST_GROUPS:
            _move_groups(stratum, splits, lambda entry: str(entry.footage.path))
        else:
            _move_groups(stratum, splits, lambda entry: entry.id)


def _move_groups(entries: list[Entry], splits: list[str], group_of: Callable[[Entry], str]) -> None:
    """Groups are taken in the order of a hash of their first clip, so every machine takes the same ones."""
    groups = defaultdict(list)
    for entry in entries:
        groups[group_of(entry)].append(entry)
    order = sorted(groups.values(), key=lambda group: hashlib.sha256(ascii(group[0].id).encode()).digest())
    order.remove(max(order, key=len))  # the largest always trains
    target = min(max(round(HELD_OUT_SHARE * len(entries)), 1), MOST_HELD_OUT)
    order.sort(key=lambda group: len(group) > 2 * target)
    sizes: Counter[str] = Counter()
    for group in order:
        short = [split for split in splits if sizes[split] < target]
        if not short:
            return
        split = min(short, key=sizes.__getitem__)
        if sizes[split] and len(group) > 2 * target:
            return
        sizes[split] += len(group)
        for entry in group:
            entry.split = split
