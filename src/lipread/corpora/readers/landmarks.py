"""Lip landmarks with word times, and no pictures: one `.npz` file for each speaker."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipread.arrays import Floats
from lipread.corpora.corpus import ClipStreams, Corpus, CorpusSource, Entry, LeftOut
from lipread.corpora.readers import grid
from lipread.errors import LipreadError
from lipread.face.lip_shape import MEASURES, POINTS, lip_shapes
from lipread.face.settings import CropSettings
from lipread.media.walking import find_files
from lipread.text.segments import Word

FRAME_RATE = 25
PAUSES = ("sp", "sil")
# The files hold the measures as whole numbers.
MEASURE_SCALE = 4000


class LandmarkClip(NamedTuple):
    """One clip's timed words, and its landmarks for each frame."""

    words: tuple[Word, ...]
    points: Floats
    measures: Floats


@dataclass(frozen=True)
class LandmarkFile:
    """One clip in a speaker's file of landmarks."""

    path: Path
    clip: str

    def read(self, crop: CropSettings, frame_rate: int) -> ClipStreams:
        if frame_rate != FRAME_RATE:
            raise LipreadError(f"{self.path}: landmarks have {FRAME_RATE} frames a second, not {frame_rate}")
        sentence = _sentences(self.path)[self.clip]
        if not sentence.points.any():
            raise LeftOut(f"{self.path}: {self.clip} has no landmarks")
        return ClipStreams.of_landmarks(lip_shapes(sentence.points, sentence.measures))


def read(source: CorpusSource, grammar: str | None = None) -> Corpus:
    """List clips of landmarks. A file's folder under the root names its split, and the file its speaker."""
    corpus = Corpus("landmarks", grammar=grammar, frame_rate=FRAME_RATE, landmarks=True)
    for path in find_files(source.root, {".npz"}):
        place = path.relative_to(source.root)
        split = place.parts[0] if len(place.parts) > 1 else ""
        with corpus.skipping(place.as_posix()):
            for clip, (words, _, _) in _sentences(path).items():
                text, footage = " ".join(word.word for word in words), LandmarkFile(path, clip)
                corpus.entries.append(Entry(f"{path.stem}/{clip}", text, footage, split, path.stem, words))
    return corpus


def read_grid(source: CorpusSource) -> Corpus:
    """List clips of landmarks that keep to GRID's grammar."""
    return read(source, grid.GRAMMAR)


def _sentences(path: Path) -> dict[str, LandmarkClip]:
    return _load(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _load(path: Path, modified_ns: int) -> dict[str, LandmarkClip]:
    """A speaker's clips are read one after another, so the last file is kept."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            names, words, rows, counts = (
                arrays[key].tolist() for key in ("clip", "word", "word_clip", "word_frames")
            )
            points, measures = (arrays[key].astype(np.float32) for key in ("points", "measures"))
        frames = sum(counts)
        if points.shape != (frames, len(POINTS), 2) or measures.shape != (frames, MEASURES):
            raise ValueError(f"its words take {frames} frames, which does not fit its points and measures")
        if rows != sorted(rows) or min(rows + counts) < 0 or len(set(names)) < len(names):
            raise ValueError("its clips must have different names, and their words must be in order")
        spoken: dict[str, list[tuple[str, int]]] = {}
        for word, row, count in zip(words, rows, counts, strict=True):
            spoken.setdefault(str(names[row]), []).append((str(word), count))
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise LipreadError(f"{path}: not a file of lip landmarks: {error}") from error
    sentences, first = {}, 0
    for name, said in spoken.items():
        edges = np.cumsum([0, *(count for _, count in said)]).tolist()
        timed = tuple(
            Word(word, start / FRAME_RATE, stop / FRAME_RATE)
            for (word, _), start, stop in zip(said, edges, edges[1:], strict=False)
            if word not in PAUSES
        )
        own = slice(first, first := first + edges[-1])
        sentences[name] = LandmarkClip(timed, points[own], measures[own] / MEASURE_SCALE)
    return sentences
