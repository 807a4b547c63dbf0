"""Word error rate on the same clips in other forms: `python -m benchmarks.reading_accuracy [FORM ...]`.

The sound is ignored. The forms are `clean` (the files as they are),
`dense` (with Face Mesh on every frame),
`rates` (other frame rates), `joined` (one long video) and `live` (that video as a stream, and each clip).
"""

import argparse
import time
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np

import lipread
from benchmarks.grid_entries import grid_entries
from benchmarks.harness import Bench
from lipread.corpora.corpus import Entry
from lipread.face.tracks import FaceTracks
from lipread.files import whole_file
from lipread.media.decode import Media
from lipread.text.scoring import score

FORMS = ("clean", "dense", "rates", "joined", "live")
RATES = (15, 24, 30, 50, 60)
SOURCE_RATE = 25


def pictures(entry: Entry) -> list[av.VideoFrame]:
    with av.open(entry.footage.path) as container:
        return [frame.reformat(360, 288, "yuv420p") for frame in container.decode(video=0)]


def encode(path: Path, frames: Iterable[av.VideoFrame], rate: int) -> None:
    with whole_file(path) as scratch, av.open(f"file:{scratch}", "w") as container:
        video = container.add_stream("libx264", rate, {"crf": "18", "preset": "ultrafast"})
        video.codec_context.width, video.codec_context.height, video.codec_context.thread_count = 360, 288, 1
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.pict_type = index, Fraction(1, rate), 0
            container.mux(video.encode(frame))
        container.mux(video.encode())


def at_rate(entry: Entry, rate: int, folder: Path) -> Path:
    """Frames are repeated or dropped, as FFmpeg's `fps` filter does."""
    path = folder / f"{rate}fps" / f"{entry.id}.mp4"
    if not path.exists():
        frames = pictures(entry)
        ticks = range(round(len(frames) * rate / SOURCE_RATE))
        encode(path, (frames[min(int((n + 0.5) * SOURCE_RATE / rate), len(frames) - 1)] for n in ticks), rate)
    return path


def joined(entries: Sequence[Entry], path: Path) -> Path:
    if not path.exists():
        encode(path, (frame for entry in entries for frame in pictures(entry)), SOURCE_RATE)
    return path


def streamed(reader: lipread.Reader, path: Path) -> Iterator[tuple[float, lipread.Segment]]:
    """Each final caption, and when it came: the picture's time plus the processor time of that push."""
    stream, now = reader.stream(), 0.0
    for frame in Media(path).frames(SOURCE_RATE, sound=False, threads=1):
        now, began = (frame.index + 1) / SOURCE_RATE, time.thread_time()
        captions = stream.push(frame.picture, frame.index / SOURCE_RATE)
        yield from ((now + time.thread_time() - began, each.segment) for each in captions if each.final)
    yield from ((now, each.segment) for each in stream.finish() if each.final)


def report(title: str, entries: Sequence[Entry], readings: Sequence[Sequence[lipread.Segment]]) -> None:
    def wer(sure_only: bool) -> float:
        texts = [" ".join(each.text for each in found if each.sure or not sure_only) for found in readings]
        return score([entry.text for entry in entries], texts).wer

    count = sum(map(len, readings))
    print(f"| {title} | {wer(False):.1%} | {wer(True):.1%} | {count} |", flush=True)


def by_clip(segments: Iterable[lipread.Segment], starts: Sequence[float]) -> list[list[lipread.Segment]]:
    readings: list[list[lipread.Segment]] = [[] for _ in starts]
    for segment in segments:
        readings[np.searchsorted(starts, (segment.start + segment.end) / 2) - 1].append(segment)
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading_accuracy", description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM", default=FORMS)
    parser.add_argument("--model", default="grid")
    parser.add_argument("--split", default="test", help="val, to try things out")
    options, bench = parser.parse_args(), Bench()
    if unknown := set(options.forms) - set(FORMS):
        parser.error(f"no form named {', '.join(unknown)}")
    entries, folder = grid_entries(bench, options.split), bench.cache / "forms"
    reader = lipread.load(options.model, threads=1)
    read = partial(reader.transcribe, modality="video")
    print(f"{len(entries)} clips\n\n| Form | WER | WER of the sure text | Segments |\n|---|---|---|---|")
    if {"clean", "dense"} & set(options.forms):
        usual = [read(entry.footage.path).segments for entry in entries]
        report("The clips", entries, usual)
    if "dense" in options.forms:
        with patch("lipread.face.mouths.FaceTracks", lambda rate, _, options: FaceTracks(rate, 1, options)):
            dense = [read(entry.footage.path).segments for entry in entries]
        texts = ([" ".join(each.text for each in found) for found in side] for side in (dense, usual))
        report(f"Face Mesh on every frame; {1 - score(*texts).wer:.1%} of its words are kept", entries, dense)
    for rate in RATES if "rates" in options.forms else ():
        report(f"{rate} fps", entries, [read(at_rate(entry, rate, folder)).segments for entry in entries])
    if not {"joined", "live"} & set(options.forms):
        return
    whole = joined(entries, folder / f"joined-{options.split}.mp4")
    starts = [0, *accumulate(len(pictures(entry)) / SOURCE_RATE for entry in entries)][:-1]
    if "joined" in options.forms:
        report("Joined into one video", entries, by_clip(read(whole).segments, starts))
    if "live" in options.forms:
        finals = [
            [each for _, each in streamed(reader, entry.footage.path) if each.text] for entry in entries
        ]
        report("Live, each clip", entries, finals)
        came = {segment: when for when, segment in streamed(reader, whole) if segment.text}
        readings = by_clip(came, starts)
        report("Live, joined", entries, readings)
        delays = [
            came[found[-1]] - start - entry.words[-1].end
            for entry, start, found in zip(entries, starts, readings, strict=True)
            if found and entry.words
        ]
        median, late = 1000 * np.percentile(delays, [50, 95])
        print(f"\nFrom the corpus's end of a sentence to its final caption, over {len(delays)} sentences:")
        print(f"{median:.0f} ms at the median, {late:.0f} ms at the 95th percentile")


if __name__ == "__main__":
    main()
