"""What the default threshold keeps and refuses, from video files: `python -m benchmarks.rejection`.

GRID's sentences should be kept. Ordinary English, MIRACL-VC1's phrases, and GRID's sentences backwards,
reordered or with a word cut out should give no text. `--tuning` takes clips on which no figure is reported.
"""

import argparse
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, product
from pathlib import Path

import numpy as np

import lipread
from benchmarks.grid_entries import grid_entries
from benchmarks.harness import Bench
from lipread.corpora.corpus import Entry
from lipread.corpora.footage import read_sound
from lipread.errors import NoFaceError
from lipread.evaluation.altered import omit_word, spoil
from lipread.evaluation.metrics import summarise
from lipread.evaluation.results import Result
from lipread.evaluation.samples import Sample
from lipread.media.decode import Media
from lipread.media.encode import write_video

ROWS = ("kept", "english", "word-missing", "reversed", "reordered", "miracl")
JOINED_SECONDS = (3, 6, 10, 15, 20, 30)
JOINED_REPEATS = 4  # for each length and speaker

Read = Callable[[Path], Sequence[lipread.Segment]]


def pictures(path: Path, rate: int) -> list[np.ndarray]:
    shown = (frame.picture for frame in Media(path).frames(rate, sound=False, threads=1) if frame.picture)
    return [picture.resized(picture.width, picture.height) for picture in shown]


def spoilt(entry: Entry, kind: str, folder: Path) -> Iterator[Path]:
    """The clip's copy of this kind, unless it has none that says something else."""
    path = folder / kind / f"{entry.id}.mp4"
    if not path.exists():
        sample = Sample(np.stack(pictures(entry.footage.path, 25)), sound(entry.footage.path))
        rng = np.random.default_rng(zlib.crc32(entry.id.encode()))
        for copy in chain(spoil(sample, entry.words, 25, rng), omit_word(sample, entry.words, 25, rng)):
            if copy.kind == kind and copy.text != entry.text:
                write_video(path, copy.sample.video, 25, copy.sample.audio)
    if path.exists():
        yield path


def sound(path: Path) -> np.ndarray | None:
    return read_sound(path) if Media(path).has_audio else None


def joined(takes: Sequence[Path], seconds: int, seed: int, path: Path) -> Path:
    if not path.exists():
        frames: list[np.ndarray] = []
        for index in np.random.default_rng([seconds, seed]).permutation(len(takes)):
            if len(frames) < seconds * 15:
                frames += pictures(takes[index], 15)
        write_video(path, frames[: seconds * 15], 15)
    return path


def report_kept(read: Read, entries: dict[str, list[Entry]]) -> None:
    print("| Split | Clips | Kept | WER | Of the kept | Of the rest | Words' ECE | Words on time |")
    print("|---" * 8 + "|")
    for split, chosen in entries.items():
        scores = summarise(
            [Result.of(each.clip(0, False, (0, 0)), read(each.footage.path)) for each in chosen]
        )
        keys = ("kept", "wer", "error_kept", "error_unsure")
        rates = " | ".join(f"{scores[key]:.1%}" if key in scores else "" for key in keys)
        print(f"| {split} | {len(chosen)} | {rates} | {scores['ece']:.3f} | {scores['on_time']:.1%} |")


def miracl(bench: Bench, texts: str, every: int) -> Iterator[tuple[str, list[Path]]]:
    speakers = {
        each.parent.name: sorted(each.glob("*/*.mp4"))
        for each in sorted(bench.shared.glob(f"data/phrases/*/{texts}"))
    }
    yield f"MIRACL-VC1 {texts}", [take for takes in speakers.values() for take in takes][::every]
    plans = list(product(range(JOINED_REPEATS), speakers, JOINED_SECONDS))
    videos = [
        joined(speakers[name], seconds, seed, bench.cache / f"rejection/{name}-{texts}-{seconds}s-{seed}.mp4")
        for seed, name, seconds in plans[: max(1, len(plans) // every)]
    ]
    yield f"MIRACL-VC1 {texts}, joined to 3 to 30 s", videos


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rejection", description=__doc__)
    parser.add_argument("--model", default="grid")
    parser.add_argument("--modality", default="video", choices=["auto", "video"])
    parser.add_argument("--rows", nargs="+", default=ROWS, choices=ROWS)
    parser.add_argument("--tuning", action="store_true", help="only the clips that settings may be chosen on")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="read only every Nth video")
    options, bench = parser.parse_args(), Bench()
    reader = lipread.load(options.model, threads=1)
    splits = ["val"] if options.tuning else ["test", "unseen"]
    entries = {split: grid_entries(bench, split)[:: options.every] for split in splits}

    def read(path: Path) -> Sequence[lipread.Segment]:
        try:
            return reader.transcribe(path, modality=options.modality).segments
        except NoFaceError as error:
            print(error, file=sys.stderr)
            return []

    def groups(row: str) -> Iterator[tuple[str, list[Path]]]:
        if row == "english":
            for name in ["tune"] if options.tuning else ["test", "studio", "scenes"]:
                yield (
                    f"English, {name}",
                    sorted(bench.shared.glob(f"data/english/{name}/*.mp4"))[:: options.every],
                )
        elif row == "miracl":
            yield from miracl(bench, "words" if options.tuning else "phrases", options.every)
        else:
            for split, chosen in entries.items():
                copies = (spoilt(entry, row.replace("-", " "), bench.cache / "rejection") for entry in chosen)
                yield f"GRID {split}, {row}", list(chain.from_iterable(copies))

    if "kept" in options.rows:
        report_kept(read, entries)
    print("\n| Other speech | Videos | With any text | With only unsure segments |\n|---|---|---|---|")
    for title, paths in chain.from_iterable(groups(row) for row in options.rows if row != "kept"):
        transcripts = [read(path) for path in paths]
        with_text = sum(any(each.sure for each in found) for found in transcripts)
        warned = sum(map(bool, transcripts)) - with_text
        print(
            f"| {title} | {len(paths)} | {with_text} ({with_text / len(paths):.1%}) | {warned} |", flush=True
        )


if __name__ == "__main__":
    main()
