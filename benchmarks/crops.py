"""Mouth crops from short files, as `prepare` cuts them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, Call, Row
from benchmarks.mediapipe_loop import PEERS, face_mesh_loop


def read_clips(paths: list[str]) -> Callable[[], str]:
    from lipread.face.clip import read_clip
    from lipread.face.settings import CropSettings

    def work() -> str:
        clips = (read_clip(Path(path), CropSettings(), 25, sound=False) for path in paths)
        return f"{sum(round(len(clip.video) * clip.seen) for clip in clips)} frames with a face"

    return work


def rows(bench: Bench) -> Iterator[Row]:
    for suffix, codec in [("mpg", "MPEG-1"), ("mp4", "H.264")]:
        paths = sorted((bench.shared / "data/grid/s1").glob(f"*.{suffix}"))[: 3 if bench.quick else 10]
        yield Row(
            f"Mouth crops from {len(paths)} GRID clips in {codec}",
            Call("lipread", read_clips, {"paths": paths}),
            [Call("Face Mesh loop", face_mesh_loop, {"paths": paths}, PEERS)],
            cpu=True,
        )
