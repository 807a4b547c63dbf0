"""Crops saved as `.pt` tensors, with their labels in JSON: one file for each, or one that lists many."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lipread.corpora.arrays import ArrayFile
from lipread.corpora.corpus import Corpus, CorpusSource, Entry, Skip
from lipread.corpora.lists import MAX_LIST_BYTES, relative_id
from lipread.corpora.speech import spoken_text
from lipread.corpora.splits import split_in
from lipread.errors import LipreadError, needs_extra
from lipread.files import read_text
from lipread.media.walking import find_files

NAME_KEYS = ("path", "file", "video", "id")
TEXT_KEYS = ("text", "transcript")
CLASS_KEYS = ("word", "class", "label")


class _Label(NamedTuple):
    value: str
    is_sentence: bool
    split: str
    speaker: str


def read(source: CorpusSource) -> Corpus:
    """List the tensors that a JSON file gives a class or a sentence."""
    with needs_extra("train", "reading .pt files"):
        import torch  # noqa: F401
    corpus = Corpus("pt")
    files = list(find_files(source.root, {".pt", ".json"}))
    tensors = [path for path in files if path.suffix.lower() == ".pt"]
    labels = _match(tensors, [path for path in files if path.suffix.lower() == ".json"], source.root)
    sentences = any(label.is_sentence for label in labels.values())
    for path in tensors:
        clip_id, label = relative_id(path, source.root), labels.get(path)
        if not label or not (text := spoken_text(label.value) if sentences else label.value):
            corpus.skipped.append(
                Skip(clip_id, f"{path}: no JSON file gives its label or its text", failed=True)
            )
            continue
        split = label.split or split_in(path.parent.relative_to(source.root).as_posix())
        corpus.entries.append(Entry(clip_id, text, ArrayFile(path), split, label.speaker))
    if not sentences:
        names = {entry.text for entry in corpus.entries}
        corpus.classes = tuple(sorted(names, key=int if all(map(str.isdecimal, names)) else str))
    return corpus


def _match(tensors: list[Path], indexes: list[Path], root: Path) -> dict[Path, _Label]:
    """A name may be any tail of a tensor's path. Where several fit, the index's folder or split decides."""
    by_tail = defaultdict(list)
    for path in tensors:
        parts = relative_id(path, root).split("/")
        for at in range(len(parts)):
            by_tail["/".join(parts[at:])].append(path)
    labels = {}
    for index in indexes:
        split = split_in(relative_id(index, root))
        for name, label in _read_labels(index, split):
            parts = name.replace("\\", "/").removesuffix(".pt").split("/")
            tails = ("/".join(parts[at:]) for at in range(len(parts)))
            found = next((by_tail[tail] for tail in tails if tail in by_tail), [])
            if len(found) > 1:
                beside = [path for path in found if path.is_relative_to(index.parent)]
                alike = [path for path in found if split_in(relative_id(path.parent, root)) == label.split]
                found = beside if len(beside) == 1 else alike
                if len(found) != 1:
                    raise LipreadError(f"{index}: {name} fits several tensors; give its folder too")
            labels.update(dict.fromkeys(found, label))
    return labels


def _read_labels(index: Path, split: str) -> Iterator[tuple[str, _Label]]:
    try:
        content = json.loads(read_text(index, MAX_LIST_BYTES))
    except (ValueError, RecursionError) as error:
        raise LipreadError(f"{index}: not JSON ({error})") from error
    if index.with_suffix(".pt").is_file():
        rows = [(index.with_suffix("").as_posix(), content)]
    elif isinstance(content, dict):
        rows = list(content.items())
    elif isinstance(content, list):
        rows = [(_first(row, NAME_KEYS), row) for row in content if isinstance(row, dict)]
    else:
        rows = []
    for name, row in rows:
        fields = row if isinstance(row, dict) else {"label": row}
        text, word = _first(fields, TEXT_KEYS), _first(fields, CLASS_KEYS)
        own_split = split_in(_first(fields, ("split",))) or split
        is_sentence = bool(text) or (" " in word and not isinstance(row, dict))
        yield name, _Label(text or word, is_sentence, own_split, _first(fields, ("speaker",)))


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((str(fields[key]).strip() for key in keys if isinstance(fields.get(key), str | int)), "")
