"""LRS2 and LRS3 (Afouras and others, 2018): `<part>/<programme>/<number>.mp4`, each with a `.txt`."""

import re
from pathlib import Path

from lipread.corpora.corpus import Corpus, CorpusSource, Entry
from lipread.corpora.footage import VideoFile
from lipread.corpora.lists import read_lines
from lipread.corpora.speech import spoken_text, spoken_words
from lipread.errors import LipreadError
from lipread.media.walking import find_files
from lipread.text.segments import Word

LRS2_LISTS = ("train", "val", "test")
# deep_avsr moves a hundredth of pretrain.txt into preval.txt.
LRS2_PRETRAIN_LISTS = ("pretrain", "preval")

_TEXT = re.compile(r"text:(.*)", re.IGNORECASE)


def read_lrs2(source: CorpusSource) -> Corpus:
    """List LRS2's clips, and find the lists that split them."""
    corpus = _read(source, "lrs2", {"main": "unlisted", "pretrain": "pretrain"})
    corpus.listed_clip, corpus.may_be_partial = _lrs2_clip, True
    main = next((entry for entry in corpus.entries if entry.split == "unlisted"), None)
    if main and not source.lists:
        corpus.lists = _lrs2_lists(main.footage.path.parents[2])
    return corpus


def read_lrs3(source: CorpusSource) -> Corpus:
    """List LRS3's clips, whose folders are its splits."""
    corpus = _read(
        source, "lrs3", {"pretrain": "pretrain", "trainval": "train", "val": "val", "test": "test"}
    )
    for entry in corpus.entries:
        entry.speaker = entry.footage.path.parent.name  # one talk, one speaker
    return corpus


def _read(source: CorpusSource, name: str, splits: dict[str, str]) -> Corpus:
    corpus = Corpus(name)
    for path in find_files(source.root, {".mp4"}):
        part, programme = path.parent.parent.name, path.parent.name
        if part in splits:
            clip_id = f"{part}/{programme}/{path.stem}"  # the parts reuse each other's numbers
            with corpus.skipping(clip_id):
                text, words = _read_transcript(path.with_suffix(".txt"))
                footage = VideoFile(path, source.cropped)
                corpus.entries.append(Entry(clip_id, text, footage, splits[part], words=words))
        else:
            corpus.name_unread([path], source.root, f"not in a folder inside {'/ or '.join(splits)}/")
    return corpus


def _lrs2_lists(home: Path) -> tuple[Path, ...]:
    for folder in (home, home.parent):
        if any((folder / f"{name}.txt").is_file() for name in LRS2_LISTS):
            paths = (folder / f"{name}.txt" for name in LRS2_LISTS + LRS2_PRETRAIN_LISTS)
            return tuple(path for path in paths if path.is_file())
    raise LipreadError(
        f"{home}: LRS2's train.txt, val.txt and test.txt are separate downloads; "
        "put them in this folder, or name theirs with --splits"
    )


def _lrs2_clip(split: str, name: str) -> str:
    if name.startswith(("main/", "pretrain/")):
        return name
    return f"{'pretrain' if split in LRS2_PRETRAIN_LISTS else 'main'}/{name}"


def _read_transcript(path: Path) -> tuple[str, tuple[Word, ...]]:
    lines = read_lines(path)
    text = next((spoken_text(found[1]) for found in map(_TEXT.match, lines) if found), "")
    if not text:
        raise LipreadError(f"{path}: no words on a line that starts with Text:")
    rows = [line.split() for line in lines]
    headers = (at for at, row in enumerate(rows) if " ".join(row[:3]).upper() == "WORD START END")
    words = []
    for row in rows[next(headers, len(rows)) + 1 :]:
        if row[:2] == ["FRAME", "X"]:
            break
        try:
            words.append(Word(row[0], float(row[1]), float(row[2])))
        except (ValueError, IndexError) as error:
            raise LipreadError(f"{path}: not a word and two times: {' '.join(row)[:100]}") from error
    return text, spoken_words(words, text)
