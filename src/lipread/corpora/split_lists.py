"""Lists that say which clips or speakers are in each split."""

import logging
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from lipread.corpora.corpus import Corpus, Entry, Skip
from lipread.corpora.lists import is_note, read_lines
from lipread.corpora.splits import split_in, split_named
from lipread.errors import LipreadError
from lipread.media.walking import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list", ".ref")

_COLUMN_BREAK = re.compile(rf"[\t,;|]|{'|'.join(f'(?<={re.escape(suffix)}) ' for suffix in VIDEO_SUFFIXES)}")


def lists_in(folder: Path) -> tuple[Path, ...]:
    """The split lists in a folder."""
    files = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    lists = tuple(path for path in files if path.suffix.lower() in LIST_SUFFIXES and not is_note(path))
    if not lists:
        raise LipreadError(f"{folder}: not a folder of split lists, such as train.txt and val.txt")
    for path in files:
        if path not in lists and split_in(path.name):
            log.warning("%s: not read; the name of a split list ends in .txt", path)
    return lists


def apply_lists(corpus: Corpus, root: Path) -> None:
    """Put each clip in its list's split. One in none keeps its own or trains, unless that has a list."""
    names = [_names(entry, root) for entry in corpus.entries]
    clips, groups = ({name for each in names for name in each[kind]} for kind in (0, 1))
    splits = _splits_of(corpus.lists)
    listed, unused = _read_lists(corpus, splits, root, clips, groups)
    for path, lines in unused.items():
        if splits[path] not in listed.values() and not (corpus.may_be_partial and listed):
            raise LipreadError(
                f"{path}: no line names a usable clip or a speaker; "
                f"a clip is named like {corpus.entries[0].id}"
            )
        log.warning("%s: %d lines name clips that are absent, such as %s", path, len(lines), lines[0])
    kept = []
    for entry, (own, wider) in zip(corpus.entries, names, strict=True):
        if len(exact := {listed[name] for name in own if name in listed}) > 1:
            folder = corpus.lists[0].parent
            raise LipreadError(f"{folder}: {entry.id} is in the lists for both {' and '.join(sorted(exact))}")
        match = next((listed[name] for name in own + wider if name in listed), None)
        entry.split = match or entry.split or "train"
        if match or entry.split not in splits.values():
            kept.append(entry)
        else:
            corpus.skipped.append(Skip(entry.id, "not in any split list", failed=False))
    corpus.entries = kept


def _splits_of(lists: tuple[Path, ...]) -> dict[Path, str]:
    """`unseen_train.txt` is `train` where the words of the names tell all the lists apart."""
    by_word = {path: split_in(path.stem) for path in lists}
    if "train" in by_word.values() and len(set(by_word.values()) - {""}) == len(lists):
        return by_word
    return {path: split_named(path.stem) or path.stem.lower() for path in lists}


def _read_lists(
    corpus: Corpus, splits: dict[Path, str], root: Path, clips: set[str], groups: set[str]
) -> tuple[dict[str, str], dict[Path, list[str]]]:
    """The split of each clip or group that is named, and each list's names that fit neither."""
    listed: dict[str, str] = {}
    unused = defaultdict(list)
    has_spaces, home = any(" " in name for name in clips), f"{_canonical(str(root))}/"
    for path, split in splits.items():
        lines = [line for line in read_lines(path) if not line.startswith("#")]
        if not lines:
            raise LipreadError(f"{path}: empty; list one clip or speaker a line, or remove the file")
        for line in lines:
            # Other columns may hold the sentence, a tag or the corpus's name.
            columns = [line, *_COLUMN_BREAK.split(line), *([] if has_spaces else line.split()[:1])]
            tried = [_canonical(corpus.listed_clip(split, each)).removeprefix(home) for each in columns]
            name = next((each for each in tried if each in clips), None)
            name = name or next((each for each in tried[:2] if each in groups), None)
            if name is None:
                unused[path].append(tried[-1])
            elif (other := listed.setdefault(name, split)) != split:
                raise LipreadError(f"{path}: {line} is also in the list for {other}")
    return listed, unused


def _canonical(name: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", name).casefold().split()).strip('"')
    path = PurePosixPath(plain.replace("\\", "/"))
    return str(path.with_suffix("") if path.suffix in VIDEO_SUFFIXES else path)


def _names(entry: Entry, root: Path) -> tuple[list[str], list[str]]:
    """What a list may call this clip, and what it may call the groups that hold it, the narrowest first."""
    clip, path = PurePosixPath(_canonical(entry.id)), entry.footage.path
    wider = [*map(str, clip.parents[:-1]), *([_canonical(entry.speaker)] if entry.speaker else [])]
    files = [_canonical(path.relative_to(root).as_posix())] if path.is_relative_to(root) else []
    return [str(clip), *(name for name in files if name not in wider)], wider
