"""Mouth crops from short files: alone, and as part of `prepare`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench, Call, Row
from benchmarks.mediapipe_loop import PEERS, face_mesh_loop


def read_clips(paths: list[str]) -> Callable[[], str]:
    from lipread.face.clip import read_clip
    from lipread.face.settings import CropSettings

    def work() -> str:
        clips = (read_clip(Path(path), CropSettings(), 25, sound=False) for path in paths)
        return f"{sum(round(len(clip.video) * clip.seen) for clip in clips)} frames with a face"

    return work


def prepare_clips(root: str, paths: list[str]) -> Callable[[], str]:
    from lipread.corpora.catalogue import read_corpus
    from lipread.corpora.prepare import prepare

    corpus = read_corpus("grid", Path(root))
    corpus = replace(corpus, entries=[entry for entry in corpus.entries if str(entry.footage.path) in paths])

    def work() -> str:
        with TemporaryDirectory() as scratch:
            return f"{prepare(corpus, Path(scratch, 'data'), workers=1).clips} clips, with sound, stored"

    return work


def rows(bench: Bench) -> Iterator[Row]:
    root = bench.shared / "data/grid"
    paths = sorted((root / "s1").iterdir())[:: 150 if bench.quick else 30]
    baseline = Call("Face Mesh loop", face_mesh_loop, {"paths": paths}, PEERS)
    yield Row(
        f"Mouth crops from {len(paths)} GRID clips",
        Call("read_clip", read_clips, {"paths": paths}),
        [baseline],
        cpu=True,
    )
    yield Row(
        f"Preparing those {len(paths)} clips",
        Call("prepare", prepare_clips, {"root": root, "paths": paths}),
        [baseline],
        cpu=True,
    )
