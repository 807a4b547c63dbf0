"""The crops that auto_avsr's scripts write, listed in `labels/*.csv`."""

import re
from dataclasses import replace
from pathlib import Path

from lipread.corpora.corpus import Corpus, CorpusSource, Entry
from lipread.corpora.footage import VideoFile
from lipread.corpora.lists import read_lines, read_table
from lipread.corpora.speech import spoken_text
from lipread.corpora.splits import split_in
from lipread.errors import LipreadError
from lipread.files import read_text
from lipread.media.walking import VIDEO_SUFFIXES, find_files

_OWN_SPLIT = re.compile(r"_([a-z]+)_transcript_lengths")
_VIDEO_TREE = re.compile(r"_video_(seg\d+s)")


def read(source: CorpusSource) -> Corpus:
    """List the clips that the label files name."""
    root, corpus = source.root, Corpus("auto-avsr")
    pieces, listed = _read_pieces(root), set()
    for path in find_files(root / "labels", {".csv"}):
        for number, row in enumerate(read_table(path, 3), 1):
            with corpus.skipping(f"{path.name}:{number}"):
                if len(row) < 3 or not Path(row[1]).suffix:
                    raise LipreadError(
                        f"expected a dataset, a path, a frame count and token ids: {row}"[:200]
                    )
                relative = row[1].replace("\\", "/")
                listed.add(root / row[0] / relative)
                entry = _entry(root, row[0], relative, " ".join(row[3:]), pieces)
                corpus.entries.append(replace(entry, split=_split(path.stem, row[0])))
    # The project's own instructions validate on the test list, and people copy it for that.
    tests = {entry.id for entry in corpus.entries if entry.split == "test"}
    corpus.entries = [entry for entry in corpus.entries if entry.split != "val" or entry.id not in tests]
    unlisted = (path for path in find_files(root, VIDEO_SUFFIXES) if path not in listed)
    corpus.name_unread(unlisted, root, "not in any labels/*.csv")
    return corpus


def _split(name: str, dataset: str) -> str:
    """Lists are called `<dataset>_<split>_transcript_lengths...`, give or take any part of that."""
    rest = name.removeprefix(dataset) if name.startswith(f"{dataset}_") else name
    own = _OWN_SPLIT.match(rest)
    return split_in(rest) or (own[1] if own else "")


def _entry(root: Path, dataset: str, relative: str, ids: str, pieces: dict[str, str]) -> Entry:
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
    tree, _, rest = relative.partition("/")
    clip_id = f"{dataset}/{rest if rest and _VIDEO_TREE.search(tree) else relative}".removesuffix(
        video.suffix
    )
    return Entry(clip_id, text, footage, speaker=video.parent.name)


def _read_pieces(root: Path) -> dict[str, str]:
    """The ids in the lists are those of this file, not SentencePiece's own."""
    paths = [*root.glob("*_units.txt"), *root.glob("labels/*_units.txt")]
    rows = (line.split() for line in read_lines(paths[0])) if paths else ()
    return {row[-1]: row[0] for row in rows}
