"""Many files, long files, several faces and live streams."""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import lipread
from benchmarks.harness import Bench, Call, Process, Row
from benchmarks.mediapipe_loop import PEERS
from benchmarks.videos import grid_clips, long_video
from lipread.files import whole_folder
from lipread.media.decode import Media
from lipread.media.encode import write_video


def command(name: str, *arguments: str | Path) -> Process:
    return Process(name, ["-m", "lipread", "transcribe", "-m", "grid", *arguments])


def api_loop(folder: str) -> Callable[[], str]:
    reader, paths = lipread.load("grid"), sorted(Path(folder).iterdir())
    return lambda: f"{sum(len(reader.transcribe(path).segments) for path in paths)} segments"


def stream_file(path: Path) -> None:
    """The file's frames stand in for a camera's, so decoding them is counted too."""
    stream = lipread.load("grid").stream()
    for frame in Media(path).frames(25, sound=False, threads=1):
        stream.push(frame.picture, frame.index / 25)


def short_files(bench: Bench, count: int) -> Path:
    folder = bench.cache / f"short-files-{count}"
    if not folder.exists():
        clips = grid_clips(bench, min(count, 500))
        with whole_folder(folder) as scratch:
            for number in range(count):
                shutil.copyfile(clips[number % len(clips)], scratch / f"{number:04}.mp4")
    return folder


def four_faces(bench: Bench) -> Path:
    """Thirty seconds in which all four speak at once, and the sound is the first one's."""
    path = bench.cache / "four-faces.mp4"
    if not path.exists():
        frames = list(Media(long_video(bench, 60, (360, 288), 25, clips=20)).frames(25, stop=30))

        def tiled(index: int) -> np.ndarray:
            tiles = [frames[(index + 150 * n) % len(frames)].picture.resized(360, 288) for n in range(4)]
            return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])

        write_video(path, map(tiled, range(len(frames))), 25, np.concatenate([each.sound for each in frames]))
    return path


def rows(bench: Bench) -> Iterator[Row]:
    count = 50 if bench.quick else 1000
    folder = short_files(bench, count)
    loop = Process("Face Mesh loop", ["-m", "benchmarks.mediapipe_loop", *sorted(folder.iterdir())], PEERS)
    yield Row(f"{count:,} files of 3 s", command("lipread transcribe", folder), [loop], repeats=1)
    yield Row(
        "50 files of 3 s, one after another through the API",
        Call("reader.transcribe", api_loop, {"folder": short_files(bench, 50)}),
        repeats=1,
    )
    yield Row("30 s of four faces, all speaking", command("lipread transcribe", four_faces(bench)))
    for minutes in (1, 2 if bench.quick else 60):
        path = long_video(bench, 60 * minutes, (360, 288), 25, clips=20)
        yield Row(f"A file of {minutes} min", command("lipread transcribe", path), repeats=1)
    for minutes in (1, 2 if bench.quick else 60):
        path = long_video(bench, 60 * minutes, (360, 288), 25, clips=20)
        title = f"A live stream of {minutes} min at 25 fps"
        yield Row(title, Process("Stream.push", ["-m", "benchmarks.reading", path]), cpu=True, repeats=1)


if __name__ == "__main__":
    stream_file(Path(sys.argv[1]))
