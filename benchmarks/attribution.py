"""Whose words they are, on ordinary English: `python -m benchmarks.attribution SHARED [SPLIT...]`.

Each clip is read as it is. Those with no speech off screen are also put side by side with another, and
their sound is given to two others. A shorter picture is looped, so that both people talk throughout.
"""

import argparse
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import english
from lipread.arrays import Pixels
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.media.clock import Frame
from lipread.media.decode import Media
from lipread.media.picture import ArrayPicture
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.selection import select_streams
from lipread.pipeline.transcriber import Transcriber
from lipread.recognisers.protocol import Recogniser, State, Utterance
from lipread.text.segments import Segment
from lipread.zoo.loading import SPEECH_MODEL, load_recogniser

RATE, LAG_FRAMES = 25, 5
PANEL_WIDTH, PANEL_HEIGHT = 640, 480


class Remembering:
    """A recogniser that reads each sound once, as every picture gets the same words."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.spec, self._recogniser = recogniser.spec, recogniser
        self._read: dict[bytes, list[Segment]] = {}

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        _, sound = utterance.inputs(utterance.frames)
        assert sound is not None
        if (key := hashlib.sha256(sound.tobytes()).digest()) not in self._read:
            self._read[key] = self._recogniser.recognise(utterance, state)
        return self._read[key]


def track(recogniser: Recogniser, frames: Iterable[Frame]) -> list[MouthFrame]:
    return list(MouthTracker(recogniser.spec.crop, RATE).track(frames))


def transcribe(recogniser: Recogniser, frames: Iterable[MouthFrame]) -> list[Segment]:
    selection = select_streams(recogniser, "auto", None, "clip", picture=True, sound=True)
    transcriber = Transcriber(replace(selection, language="en"), PipelineOptions(), None, live=False)
    captions = [caption for frame in frames for caption in transcriber.push(frame)] + transcriber.finish()
    return [caption.segment for caption in captions if caption.segment.sure]


def panels(path: Path) -> Iterator[Pixels]:
    """The clip's pictures, fitted into a panel, for ever."""
    for each in cycle([path]):
        for frame in Media(each).frames(RATE, sound=False, threads=1):
            panel = np.zeros((PANEL_HEIGHT, PANEL_WIDTH, 3), np.uint8)
            if picture := frame.picture:
                scale = min(PANEL_WIDTH / picture.width, PANEL_HEIGHT / picture.height)
                width, height = round(picture.width * scale), round(picture.height * scale)
                panel[:height, :width] = picture.resized(width, height)
            yield panel


def side_by_side(recogniser: Recogniser, left: Path, right: Path, count: int) -> list[MouthFrame]:
    pictures = islice(zip(panels(left), panels(right), strict=True), count)
    return track(recogniser, (Frame(n, ArrayPicture(np.hstack(pair))) for n, pair in enumerate(pictures)))


def words_by_side(
    recogniser: Recogniser, seen: Sequence[MouthFrame], heard: Sequence[MouthFrame], lag: int = 0
) -> list[int]:
    """How many words go to the left, to the right and to nobody, with the sound `lag` frames late."""
    frames = [
        replace(frame, mouths=seen[min(max(frame.index + lag, 0), len(seen) - 1)].mouths) for frame in heard
    ]
    counts = [0, 0, 0]
    for segment in transcribe(recogniser, frames):
        shown = [frame for frame in frames if segment.face in frame.mouths]
        for word in segment.words:
            nearest = min(shown, key=lambda frame: abs(frame.index - word.start * RATE), default=None)
            on_right = nearest and segment.face is not None and nearest.mouths[segment.face].x > PANEL_WIDTH
            counts[2 if nearest is None else int(bool(on_right))] += 1
    return counts


def report_clips(recogniser: Recogniser, tracked: dict[english.Clip, list[MouthFrame]]) -> None:
    segments = {clip: transcribe(recogniser, frames) for clip, frames in tracked.items()}
    for off_screen, name in ((True, "with speech off screen"), (False, "without")):
        if chosen := [clip for clip in tracked if clip.off_screen == off_screen]:
            every, credited = (
                english.errors(
                    chosen,
                    [" ".join(s.text for s in segments[clip] if s.face not in dropped) for clip in chosen],
                ).rate
                for dropped in ((), (None,))
            )
            print(f"  {len(chosen)} clips {name}: WER {every:.1%} of all words, {credited:.1%} of a face's")


def report_pairs(recogniser: Recogniser, tracked: dict[english.Clip, list[MouthFrame]]) -> None:
    clips = [clip for clip in tracked if not clip.off_screen]
    results: dict[str, list[list[int]]] = {"in step": [], "200 ms out": [], "a third's sound": []}
    for number, clip in enumerate(clips):
        other, third = (clips[(number + step) % len(clips)] for step in (1, len(clips) // 2))
        # The speaker is on each side in turn, and the sound is late twice and then early twice.
        order, lag = (-1) ** number, LAG_FRAMES * (-1) ** (number // 2)
        left, right = (clip.path, other.path)[::order]
        seen = side_by_side(recogniser, left, right, max(len(tracked[clip]), len(tracked[third])))
        for name, heard, late in zip(results, (clip, clip, third), (0, lag, 0), strict=True):
            *sides, nobody = words_by_side(recogniser, seen, tracked[heard], late)
            results[name].append([*sides[::order], nobody])
    for name, counts in results.items():
        first, second, nobody = np.sum(counts, 0) / np.sum(counts)
        shares = f"{first:.1%} to the speaker, {second:.1%} to the other"
        if name == "a third's sound":
            shares = f"{first + second:.1%} to either"
        print(f"  side by side, {name}: of {np.sum(counts)} words, {shares}, {nobody:.1%} to nobody")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/english")
    parser.add_argument("splits", nargs="*", default=["test", "studio"])
    arguments = parser.parse_args()
    recogniser = Remembering(load_recogniser(SPEECH_MODEL, threads=1))
    for split in arguments.splits:
        print(split, flush=True)
        clips = english.clips(arguments.shared, split)
        tracked = {clip: track(recogniser, Media(clip.path).frames(RATE, threads=1)) for clip in clips}
        report_clips(recogniser, tracked)
        report_pairs(recogniser, tracked)


if __name__ == "__main__":
    main()
