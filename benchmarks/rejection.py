"""What the default threshold keeps and refuses, from video files: `python -m benchmarks.rejection`.

GRID's sentences should be shown, and a word that was cut out of one should not. Ordinary English,
MIRACL-VC1's phrases, and GRID's sentences backwards or reordered should give no text. `--tuning` takes
clips on which no figure is reported.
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
from lipread.text.scoring import score

ROWS = ("shown", "15-fps", "word-missing", "english", "reversed", "reordered", "miracl")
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


def at_15_fps(entry: Entry, folder: Path) -> Path:
    path = folder / "15 fps" / f"{entry.id}.mp4"
    if not path.exists():
        write_video(path, pictures(entry.footage.path, 15), 15, sound(entry.footage.path))
    return path


def report_shown(title: str, entries: Sequence[Entry], readings: Sequence[Sequence[lipread.Segment]]) -> None:
    pairs = zip(entries, readings, strict=True)
    scores = summarise([Result.of(each.clip(0, False, (0, 0)), found) for each, found in pairs])
    texts = [lipread.Transcript(tuple(found)).text for found in readings]
    print(
        f"{title}: {len(entries)} clips, {scores['wer']:.1%} WER for every guess and "
        f"{score([each.text for each in entries], texts).wer:.1%} for the text shown. {scores['kept']:.1%} "
        f"are sure. Words' calibration error {scores['ece']:.3f}, {scores['on_time']:.1%} on time",
        flush=True,
    )


def report_missing(read: Read, split: str, entries: Sequence[Entry], folder: Path) -> None:
    shown = [
        (len(lipread.Transcript(tuple(read(path))).text.split()), len(entry.words))
        for entry in entries
        for path in spoilt(entry, "word missing", folder)
    ]
    filled, gapped = sum(count >= whole for count, whole in shown), sum(0 < n < whole for n, whole in shown)
    print(
        f"{split}, a word cut out: {len(shown)} clips, {filled} shown with one made up, {gapped} with a gap"
    )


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
    cache = bench.cache / "rejection"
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
            reported = ["english/test", "english/studio", "english/scenes", "vlogs/test"]
            for name in ["english/tune", "vlogs/tune"] if options.tuning else reported:
                yield name, sorted(bench.shared.glob(f"data/{name}/*.mp4"))[:: options.every]
        elif row == "miracl":
            yield from miracl(bench, "words" if options.tuning else "phrases", options.every)
        elif row in ("reversed", "reordered"):
            for split, chosen in entries.items():
                copies = (spoilt(entry, row, cache) for entry in chosen)
                yield f"GRID {split}, {row}", list(chain.from_iterable(copies))

    for split, chosen in entries.items():
        if "shown" in options.rows:
            report_shown(split, chosen, [read(each.footage.path) for each in chosen])
        if "15-fps" in options.rows:
            report_shown(f"{split} at 15 fps", chosen, [read(at_15_fps(each, cache)) for each in chosen])
        if "word-missing" in options.rows:
            report_missing(read, split, chosen, cache)
    print("\n| Other speech | Videos | With any text | With only unsure segments |\n|---|---|---|---|")
    for title, paths in chain.from_iterable(groups(row) for row in options.rows):
        transcripts = [read(path) for path in paths]
        with_text = sum(any(each.sure for each in found) for found in transcripts)
        warned = sum(map(bool, transcripts)) - with_text
        print(
            f"| {title} | {len(paths)} | {with_text} ({with_text / len(paths):.1%}) | {warned} |", flush=True
        )


if __name__ == "__main__":
    main()
