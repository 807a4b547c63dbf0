"""`-m grid` under `transcribe` and the commands that search a file, from the process's start to its exit."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import english
from benchmarks.grid_entries import grid_entries
from benchmarks.harness import Bench, Process, Row
from benchmarks.mediapipe_loop import PEERS
from benchmarks.videos import CLIP_SECONDS, grid_clips, long_video

_SENTENCES = 20
_DECODE_ONLY = """
import sys, av
with av.open(sys.argv[1]) as container:
    container.streams.video[0].thread_type = "AUTO"
    for frame in container.decode(video=0):
        pass
"""


_LIPS_ONLY = ("--modality", "video")


def command(name: str, *arguments: str | Path) -> Process:
    return Process(f"lipread {name}", ["-m", "lipread", name, "-m", "grid", *arguments])


def face_mesh(*paths: Path) -> Process:
    return Process("Face Mesh loop", ["-m", "benchmarks.mediapipe_loop", *paths], PEERS)


def search_rows(bench: Bench, video: Path, seconds: int) -> Iterator[Row]:
    """`video` says the first clips' sentences over and over."""
    texts = {each.footage.path: each.text for each in grid_entries(bench, "train")}
    sentences = [texts[path] for path in grid_clips(bench, _SENTENCES)]
    script = bench.cache / f"script-{seconds}s.txt"
    script.write_text("\n".join(sentences * (seconds // CLIP_SECONDS // _SENTENCES)), encoding="utf-8")
    for name, *arguments in (("align", script), ("find", sentences[0]), ("rank", *sentences[:5])):
        yield Row(
            f"{name} on those {seconds} s", command(name, video, *arguments), [command("transcribe", video)]
        )
    yield Row(
        f"embed on those {seconds} s, which reads the lips only",
        command("embed", video, "-o", bench.cache / "embedded.npz", "--overwrite"),
        [command("transcribe", video, *_LIPS_ONLY)],
    )


def rows(bench: Bench) -> Iterator[Row]:
    yield Row(
        "One 3 s clip from a cold start",
        command("transcribe", grid_clips(bench, 1)[0]),
        [Process("import torch", ["-c", "import torch"])],
        repeats=5,
    )
    seconds = 60 if bench.quick else 240
    small = long_video(bench, seconds, (360, 288), 25, _SENTENCES)
    for title, options in (("Lips and sound", ()), ("Lips only", _LIPS_ONLY)):
        ours = command("transcribe", small, *options)
        yield Row(f"{title}, on {seconds} s of 360x288 at 25 fps", ours, [face_mesh(small)])
    yield from search_rows(bench, small, seconds)
    clips = [clip.path for clip in english.clips(bench.shared, "test", "vlogs")][:: 6 if bench.quick else 1]
    yield Row(
        f"Lips only, on {len(clips)} clips of vlogs/test",
        command("transcribe", *clips, *_LIPS_ONLY),
        [face_mesh(*clips)],
    )
    for name, size, length, clips in (("1080p", (1920, 1080), seconds, 4), ("4K", (3840, 2160), 60, 2)):
        large = long_video(bench, length, size, 30, clips)
        yield Row(
            f"{length} s of {name} at 30 fps",
            command("transcribe", large),
            [Process("PyAV decoding the picture", ["-c", _DECODE_ONLY, large])],
        )
