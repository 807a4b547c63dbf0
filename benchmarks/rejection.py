"""What the default threshold keeps and refuses, from video files: `python -m benchmarks.rejection`.

GRID's sentences should be kept. MIRACL-VC1's speech, and GRID's played backwards or with its words
reordered, should give no text. `--tuning` takes clips on which no figure is reported.
"""

import argparse
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import lipread
from benchmarks.grid_entries import grid_entries
from benchmarks.harness import Bench
from lipread.corpora.corpus import Entry
from lipread.evaluation.altered import spoil
from lipread.evaluation.metrics import summarise
from lipread.evaluation.results import Result
from lipread.evaluation.samples import Sample
from lipread.face.settings import CropSettings
from lipread.media.decode import Media
from lipread.media.encode import write_video

JOINED_SECONDS = (3, 6, 10, 15, 20, 30)
JOINED_REPEATS = 4  # for each length and speaker


def pictures(path: Path, rate: int) -> list[np.ndarray]:
    shown = (frame.picture for frame in Media(path).frames(rate, sound=False, threads=1) if frame.picture)
    return [picture.resized(picture.width, picture.height) for picture in shown]


def spoilt(entry: Entry, folder: Path) -> Iterator[tuple[str, Path]]:
    paths = {kind: folder / kind / f"{entry.id}.mp4" for kind in ("reversed", "reordered")}
    if not paths["reversed"].exists():
        video = np.stack(pictures(entry.footage.path, 25))
        audio = entry.footage.read(CropSettings(), 25).audio
        for copy in spoil(
            Sample(video, audio), entry.words, 25, np.random.default_rng(zlib.crc32(entry.id.encode()))
        ):
            if copy.kind in paths and copy.text != entry.text:
                write_video(paths[copy.kind], copy.sample.video, 25, copy.sample.audio)
    yield from ((kind, path) for kind, path in paths.items() if path.exists())


def joined(takes: Sequence[Path], seconds: int, seed: int, path: Path) -> Path:
    if not path.exists():
        frames: list[np.ndarray] = []
        for index in np.random.default_rng([seconds, seed]).permutation(len(takes)):
            if len(frames) < seconds * 15:
                frames += pictures(takes[index], 15)
        write_video(path, frames[: seconds * 15], 15)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rejection", description=__doc__)
    parser.add_argument("--model", default="grid")
    parser.add_argument("--modality", default="video", choices=["auto", "video"])
    parser.add_argument("--tuning", action="store_true", help="GRID's val split and MIRACL-VC1's words")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="read only every Nth video")
    options, bench = parser.parse_args(), Bench()
    reader, folder = lipread.load(options.model, threads=1), bench.cache / "rejection"
    splits, texts = (["val"], "words") if options.tuning else (["test", "unseen"], "phrases")

    def read(path: Path) -> lipread.Transcript:
        return reader.transcribe(path, modality=options.modality)

    def report(title: str, paths: Sequence[Path]) -> None:
        transcripts = [read(path) for path in paths]
        with_text = sum(bool(each.text) for each in transcripts)
        warned = sum(bool(each.segments) and not each.text for each in transcripts)
        print(
            f"| {title} | {len(paths)} | {with_text} ({with_text / len(paths):.1%}) | {warned} |", flush=True
        )

    print("| Split | Clips | Kept | WER | Of the kept | Of the rest | Words' ECE | Words on time |")
    print("|---" * 8 + "|")
    entries = {split: grid_entries(bench, split)[:: options.every] for split in splits}
    for split, chosen in entries.items():
        scores = summarise(
            [Result.of(each.clip(0, False, (0, 0)), read(each.footage.path).segments) for each in chosen]
        )
        rates = [
            f"{scores[key]:.1%}" if key in scores else ""
            for key in ("kept", "wer", "error_kept", "error_unsure")
        ]
        print(
            "|",
            " | ".join([split, str(len(chosen)), *rates, f"{scores['ece']:.3f}", f"{scores['on_time']:.1%}"]),
            "|",
        )

    print("\n| Other speech | Videos | With any text | With only unsure segments |\n|---|---|---|---|")
    for split, chosen in entries.items():
        copies = [copy for entry in chosen for copy in spoilt(entry, folder)]
        for wanted in ("reversed", "reordered"):
            report(f"GRID {split}, {wanted}", [path for kind, path in copies if kind == wanted])
    speakers = {
        each.parent.name: sorted(each.glob("*/*.mp4"))
        for each in sorted(bench.shared.glob(f"data/phrases/*/{texts}"))
    }
    report(f"MIRACL-VC1 {texts}", [take for takes in speakers.values() for take in takes][:: options.every])
    plans = [
        (name, seconds, seed)
        for seed in range(JOINED_REPEATS)
        for name in speakers
        for seconds in JOINED_SECONDS
    ]
    videos = [
        joined(speakers[name], seconds, seed, folder / f"{name}-{texts}-{seconds}s-{seed}.mp4")
        for name, seconds, seed in plans[: max(1, len(plans) // options.every)]
    ]
    report(f"MIRACL-VC1 {texts}, joined to 3 to 30 s", videos)


if __name__ == "__main__":
    main()
