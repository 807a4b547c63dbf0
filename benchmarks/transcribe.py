"""`lipread transcribe` at its defaults, from the start of the process to its exit."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import english
from benchmarks.harness import Bench, Process, Row
from benchmarks.mediapipe_loop import PEERS
from benchmarks.videos import grid_clips, long_video

_DECODE_ONLY = """
import sys, av
with av.open(sys.argv[1]) as container:
    container.streams.video[0].thread_type = "AUTO"
    for frame in container.decode(video=0):
        pass
"""


def transcribe(path: Path) -> Process:
    return Process("lipread transcribe", ["-m", "lipread", "transcribe", "-m", "grid", path])


def rows(bench: Bench) -> Iterator[Row]:
    yield Row(
        "One 3 s clip from a cold start",
        transcribe(grid_clips(bench, 1)[0]),
        [Process("import torch", ["-c", "import torch"])],
        repeats=5,
    )
    seconds = 60 if bench.quick else 240
    small = long_video(bench, seconds, (360, 288), 25, clips=20)
    yield Row(
        f"{seconds} s of 360x288 at 25 fps",
        transcribe(small),
        [Process("Face Mesh loop", ["-m", "benchmarks.mediapipe_loop", small], PEERS)],
    )
    # No face is found in the first clip, which the command reports as an error.
    clips = [clip.path for clip in english.clips(bench.shared, "test")][1 :: 6 if bench.quick else 1]
    yield Row(
        f"Lips only, on {len(clips)} clips of english/test",
        Process("lipread transcribe", [*transcribe(clips[0]).arguments, *clips[1:], "--modality", "video"]),
        [Process("Face Mesh loop", ["-m", "benchmarks.mediapipe_loop", *clips], PEERS)],
    )
    for name, size, length, clips in (("1080p", (1920, 1080), seconds, 4), ("4K", (3840, 2160), 60, 2)):
        large = long_video(bench, length, size, 30, clips)
        yield Row(
            f"{length} s of {name} at 30 fps",
            transcribe(large),
            [Process("PyAV decoding the picture", ["-c", _DECODE_ONLY, large])],
        )
