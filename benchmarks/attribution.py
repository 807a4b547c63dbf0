"""Whose words they are: `python -m benchmarks.attribution SHARED [tune|test] [--cache FOLDER]`."""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path

from benchmarks import english, programmes
from benchmarks.programmes import RATE, Programme
from lipread.files import read_text
from lipread.text.segments import Segment
from lipread.zoo.loading import SPEECH_MODEL, load_recogniser

# Each programme, with the segments that the pipeline gave.
Results = Sequence[tuple[Programme, Sequence[Segment]]]
Row = tuple[str, Iterator[Programme], Callable[[Results], str]]


def pairs(programme: Programme, segments: Sequence[Segment]) -> Counter[tuple[object, object]]:
    """How many words there are of each true and credited speaker. A voice with no face is a string."""
    return Counter(
        (truth, f"voice {segment.voice}" if segment.face is None else segment.face)
        for segment in segments
        for word in segment.words
        if (truth := programme.truth[min(int((word.start + word.end) / 2 * RATE), len(programme.truth) - 1)])
        is not None
    )


def right_speaker(results: Results) -> str:
    """A face must have its own number. Voices are paired with the true ones in the way that fits best."""
    right = total = 0
    for counts in (pairs(*each) for each in results):
        true, found = (list({key[side] for key in counts if isinstance(key[side], str)}) for side in (0, 1))
        orders = permutations(found + [None] * len(true), len(true))
        right += max(sum(counts[pair] for pair in zip(true, order, strict=True)) for order in orders)
        right += sum(count for (truth, credited), count in counts.items() if truth == credited)
        total += counts.total()
    return f"{right / total:.1%} of {total} words to the right speaker"


def share(name: str, holds: Callable[[Segment], bool], results: Results) -> str:
    words = [holds(segment) for _, segments in results for segment in segments for _ in segment.words]
    return f"{sum(words) / len(words):.1%} of {len(words)} words {name}"


def one_speaker(results: Results) -> str:
    speakers = [{(each.face, each.voice) for each in segments if each.words} for _, segments in results]
    faces = sum(len({face for face, _ in each} - {None}) == 1 for each in speakers)
    alone = sum(len(each) == 1 for each in speakers)
    return f"of {len(results)}, {faces} have one face number and {alone} one speaker"


def word_errors(clips: Sequence[english.Clip], results: Results) -> str:
    every, credited = (
        english.errors(
            clips,
            [
                " ".join(s.text for s in segments if s.sure and s.face not in dropped)
                for _, segments in results
            ],
        ).rate
        for dropped in ((), (None,))
    )
    return f"WER {every:.1%} of all words, {credited:.1%} of a face's"


def with_turns(meeting: Programme, path: Path) -> Programme:
    """With the truth wherever just one person speaks."""
    speakers: list[set[str]] = [set() for _ in meeting.frames]
    for fields in map(str.split, read_text(path.with_name("speakers.rttm")).splitlines()):
        if fields[1] == path.stem:
            start, length = float(fields[3]), float(fields[4])
            for each in speakers[round(start * RATE) : round((start + length) * RATE)]:
                each.add(fields[7])
    meeting.truth = [min(each) if len(each) == 1 else None for each in speakers]
    return meeting


def rows(shared: Path, split: str, load: Callable[[Path], Programme]) -> list[Row]:
    vlogs = [load(path) for path in sorted((shared / "data/vlogs" / split).glob("*.mp4"))]
    asked, alone = (
        [each for each in english.clips(shared, split) if each.off_screen == flag] for flag in (True, False)
    )
    testimony = [load(clip.path) for clip in alone]
    meetings = sorted((shared / "data/meetings").glob("trn*" if split == "tune" else "dev*"))
    to_a_face = partial(share, "to a face", lambda segment: segment.face is not None)
    overlap = partial(share, "marked as overlap", lambda segment: segment.overlap)

    def each(
        build: Callable[..., Programme], clips: list[Programme], step: int = 1, **options: object
    ) -> Iterator[Programme]:
        return (build(clips, number, **options) for number in range(0, len(clips), step))

    def also(*scores: Callable[[Results], str]) -> Callable[[Results], str]:
        return lambda results: "; ".join(score(results) for score in scores)

    return [
        ("Turns with cutaways", each(programmes.cutaways, vlogs), right_speaker),
        ("Questions from off screen", each(programmes.interview, vlogs, 2), right_speaker),
        ("Shots with new face numbers", each(programmes.shots, vlogs, 2), right_speaker),
        (
            "Nine tiles, all moving",
            each(programmes.tiles, vlogs, 2, count=9, listeners="talking"),
            also(right_speaker, overlap),
        ),
        (
            "Nine tiles, listeners fidgeting",
            each(programmes.tiles, vlogs, 2, count=9, listeners="fidgeting"),
            right_speaker,
        ),
        (
            "Nine tiles, listeners still",
            each(programmes.tiles, vlogs, 2, count=9, listeners="still"),
            right_speaker,
        ),
        ("Testimony side by side", each(programmes.side_by_side, testimony), also(right_speaker, overlap)),
        ("A third's sound, testimony", each(programmes.side_by_side, testimony, third=True), to_a_face),
        ("A third's sound, vlogs", each(programmes.side_by_side, vlogs, third=True), to_a_face),
        ("Two heard at once", each(programmes.at_once, vlogs, 2), overlap),
        ("Meetings", (with_turns(load(path), path) for path in meetings), right_speaker),
        ("Speech off screen", (load(clip.path) for clip in asked), partial(word_errors, asked)),
        ("One person", iter(vlogs + testimony), also(one_speaker, to_a_face)),
        ("One person, sound only", (clip.unseen() for clip in vlogs + testimony), one_speaker),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/vlogs, english and meetings")
    parser.add_argument("split", nargs="?", default="test", choices=["tune", "test"])
    parser.add_argument("--cache", type=Path, help="a folder that keeps each clip's mouths and words")
    parser.add_argument("--rows", default="", help="a pattern for the names of the rows to give")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        studio = programmes.Studio(load_recogniser(SPEECH_MODEL, threads=1), arguments.cache or Path(scratch))
        for name, built, score in rows(arguments.shared, arguments.split, studio.clip):
            if re.search(arguments.rows, name):
                print(f"{name}: {score([(each, studio.play(each)) for each in built])}", flush=True)


if __name__ == "__main__":
    main()
