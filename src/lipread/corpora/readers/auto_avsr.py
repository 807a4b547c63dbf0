"""The crops that auto_avsr's scripts write, listed in `labels/*.csv`."""

import csv
import re
from pathlib import Path

from lipread.corpora.corpus import Corpus, Entry, Source
from lipread.corpora.footage import VideoFile
from lipread.corpora.lists import read_lines
from lipread.corpora.speech import spoken_text
from lipread.corpora.splits import split_named
from lipread.errors import LipreadError
from lipread.files import read_text

_LIST = re.compile(r".+_([a-z]+)_transcript_lengths_seg\d+s(?:\.\d+\.\d+)?\.csv")
_VIDEO_TREE = re.compile(r"_video_(seg\d+s)")


def read(source: Source) -> Corpus:
    corpus = Corpus("auto-avsr")
    pieces = _read_pieces(source.root)
    named = ((_LIST.fullmatch(path.name), path) for path in sorted(source.root.glob("labels/*.csv")))
    lists = [(split_named(name[1]) or name[1], path) for name, path in named if name]
    seen = set()
    # Shards repeat the merged list, and a validation list is often a copy of the test list.
    for split, path in sorted(lists, key=lambda pair: (pair[0] != "test", pair[0] != "val")):
        for number, line in enumerate(read_lines(path), 1):
            with corpus.skipping(f"{path.name}:{number}"):
                entry = _entry(source.root, line, split, pieces)
                if entry.id not in seen:
                    seen.add(entry.id)
                    corpus.entries.append(entry)
    return corpus


def _entry(root: Path, line: str, split: str, pieces: dict[str, str]) -> Entry:
    row = [field.strip() for field in next(csv.reader([line[: csv.field_size_limit()]]))]
    if len(row) != 4:
        raise LipreadError(f"expected a dataset, a path, a frame count and token ids: {line[:100]}")
    dataset, relative, _, ids = row
    video = root / dataset / relative
    transcript = (root / dataset / _VIDEO_TREE.sub(r"_text_\1", relative)).with_suffix(".txt")
    if transcript.is_file():
        text = read_text(transcript)
    elif all(token in pieces for token in ids.split()):
        text = "".join(pieces[token] for token in ids.split()).replace("\N{LOWER ONE EIGHTH BLOCK}", " ")
    else:
        raise LipreadError(f"{transcript}: missing, and no *_units.txt in {root} spells out the token ids")
    if not (text := spoken_text(text)):
        raise LipreadError(f"{transcript}: no words")
    wav = video.with_suffix(".wav")
    footage = VideoFile(video, cropped=True, sound=wav if wav.is_file() else None)
    clip_id = f"{dataset}/{relative.partition('/')[2] or relative}".removesuffix(video.suffix)
    return Entry(clip_id, text, footage, split, speaker=video.parent.name)


def _read_pieces(root: Path) -> dict[str, str]:
    """The ids in the lists are those of this file, not SentencePiece's own."""
    paths = [*root.glob("*_units.txt"), *root.glob("labels/*_units.txt")]
    rows = (line.split() for line in read_lines(paths[0])) if paths else ()
    return {row[-1]: row[0] for row in rows}
