"""LRW-1000, or CAS-VSR-W1k (Yang and others, 2019): lists of words, and a folder of mouths for each shot."""

import math
from pathlib import Path
from typing import NamedTuple

from lipread.corpora.corpus import Corpus, CorpusSource, Entry
from lipread.corpora.lists import read_table
from lipread.corpora.pictures import ShotFrames
from lipread.errors import LipreadError

FRAME_RATE = 25
WINDOW_FRAMES = 40
MAX_WORD_SECONDS = 60
LISTS = {"train": "trn_1000.txt", "val": "val_1000.txt", "test": "tst_1000.txt"}
FRAME_ROOTS = ("images/images", "lip_images/lip_images", "images", "lip_images")
SOUND_ROOTS = ("audio/audio", "audio")


class _Timed(NamedTuple):
    """Two lists spell the same time differently, so rows are matched by this and not by their text."""

    shot: str
    start: float
    end: float


def read(source: CorpusSource) -> Corpus:
    """List a clip round each word of LRW-1000's lists."""
    corpus = Corpus("lrw1000")
    frames = _first_folder(source.root, FRAME_ROOTS)
    lists = {split: path for split, name in LISTS.items() if (path := source.root / "info" / name).is_file()}
    if not lists or not frames:
        raise LipreadError(
            f"{source.root}: not LRW-1000, which has info/trn_1000.txt and images/ or lip_images/"
        )
    sounds = _sound_files(source.root)
    for split, path in lists.items():
        for number, row in enumerate(read_table(path, 5), 1):
            with corpus.skipping(f"{path.name}:{number}"):
                fields, word = _parse(row, 5, path)
                clip_id = f"{split}/{word.shot}/{number}"
                # Spellings that sound alike are one class. The case is kept: one class is the letter C.
                corpus.entries.append(_entry(clip_id, fields[2], split, word, frames, sounds.get(word)))
    corpus.classes = tuple(sorted({entry.text for entry in corpus.entries}))
    return corpus


def _first_folder(root: Path, names: tuple[str, ...]) -> Path | None:
    return next((root / name for name in names if (root / name).is_dir()), None)


def _parse(fields: list[str], count: int, path: Path) -> tuple[list[str], _Timed]:
    try:
        word = _Timed(fields[0], *map(float, fields[count - 2 :]))
        if all(fields) and word.start >= 0 and 0 <= word.end - word.start <= MAX_WORD_SECONDS:
            return fields, word
    except (ValueError, TypeError):
        pass
    line = ",".join(fields)
    raise LipreadError(f"{path}: expected {count} fields that end in a word's start and end: {line[:100]}")


def _sound_files(root: Path) -> dict[_Timed, Path]:
    path, folder = root / "info" / "all_audio_video.txt", _first_folder(root, SOUND_ROOTS)
    if not folder or not path.is_file():
        return {}
    rows = (_parse(row, 6, path) for row in read_table(path, 6))
    return {word: folder / f"{fields[1]}.wav" for fields, word in rows}


def _entry(clip_id: str, pinyin: str, split: str, word: _Timed, frames: Path, sound: Path | None) -> Entry:
    """A window centred on the word. It is shorter at the start of a shot, and longer for a long word."""
    begin = math.floor(word.start * FRAME_RATE + 1e-6)
    end = max(math.floor(word.end * FRAME_RATE + 1e-6), begin + 1)  # some rows have no duration
    margin = max(WINDOW_FRAMES - (end - begin), 0)
    first, stop = max(begin - margin // 2, 0), end + margin - margin // 2
    boundary = (begin - first) / FRAME_RATE, (end - first) / FRAME_RATE
    middle = (word.start + word.end) / 2 - first / FRAME_RATE
    footage = ShotFrames(
        frames / word.shot, range(first + 1, stop + 1), FRAME_RATE, boundary[0], sound, middle
    )
    return Entry(clip_id, pinyin, footage, split, boundary=boundary)
