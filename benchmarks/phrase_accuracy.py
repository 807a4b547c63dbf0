"""How often own phrases are read rightly: `python -m benchmarks.phrase_accuracy [words] [phrases]`.

Each trial enrols some takes of every text, chosen at random, and reads all the other takes. It then
enrols only half of the texts, and reads the other half as other speech. Takes are always enrolled as they
were filmed. The even-numbered ones are also read under each condition, from a video that is changed and
encoded again.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import cv2
import numpy as np

import lipread
from benchmarks.harness import Bench
from lipread.arrays import Pixels
from lipread.errors import MediaError, NoFaceError
from lipread.media.encode import write_video
from lipread.phrases.book import PhraseBook, Take
from lipread.phrases.enrolment import add_takes, find_doubts, read_take
from lipread.phrases.features import Features
from lipread.phrases.recogniser import PhraseRecogniser, spec_of
from lipread.recognisers.protocol import State, Utterance
from lipread.text.segments import Segment

TRIALS = 20
FILMED_RATE = 15
COLUMNS = ("Right", "Right and accepted", "Wrong and accepted", "Other speech accepted")


@dataclass(frozen=True)
class Condition:
    mirrored: bool = False
    darker: bool = False
    frame_rate: int = FILMED_RATE
    speed: float = 1.0
    tilt_degrees: float = 0.0
    side_light: bool = False

    def film(self, frames: list[Pixels], path: Path) -> None:
        step = self.speed * FILMED_RATE / self.frame_rate
        chosen = np.arange(0.49, len(frames), step).astype(int)
        write_video(path, (self._change(frames[at]) for at in chosen), self.frame_rate)

    def _change(self, pixels: Pixels) -> Pixels:
        if self.mirrored:
            pixels = cv2.flip(pixels, 1)
        if self.tilt_degrees:
            height, width = pixels.shape[:2]
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), self.tilt_degrees, 1)
            pixels = cv2.warpAffine(pixels, turn, (width, height))
        if self.side_light:
            gain = np.interp(np.linspace(0, 1, pixels.shape[1]), (0.35, 0.65), (0.4, 1.2))
            pixels = (pixels * gain[:, None]).clip(0, 255).astype(np.uint8)
        if self.darker:
            # Mid grey falls from 128 to 45, and shadows fall further.
            pixels = cv2.LUT(pixels, (110 * np.linspace(0, 1, 256) ** 1.3).round().astype(np.uint8))
        return pixels


PLAIN = "as filmed"
CONDITIONS = {
    "darker": Condition(darker=True),
    "10 fps": Condition(frame_rate=10),
    "1.4 times as fast": Condition(speed=1.4),
    "mirrored, tilted, lit from one side": Condition(mirrored=True, tilt_degrees=12, side_light=True),
}


@dataclass(frozen=True, eq=False)
class Recording:
    text: str
    take: Take | None
    # For each condition, the crops of each utterance that `transcribe` hands to a recogniser.
    utterances: dict[str, list[Pixels]]

    @cached_property
    def _features(self) -> dict[str, Features]:
        return {name: Features.of(found[0]) for name, found in self.utterances.items() if len(found) == 1}

    def read(self, matcher: PhraseRecogniser, condition: str) -> Segment:
        """Anything but one utterance is a miss."""
        features = self._features.get(condition)
        return Segment(0, 0, "", sure=False) if features is None else matcher.match(features)


class Recorder:
    def __init__(self) -> None:
        self.spec, self.utterances = spec_of(PhraseBook()), []

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        self.utterances.append(utterance.inputs(utterance.frames)[0])
        return []


def utterances_of(path: Path) -> list[Pixels]:
    recorder = Recorder()
    try:
        lipread.Reader(recorder, threads=1).transcribe(path)
    except NoFaceError:
        return []
    return recorder.utterances


def record(path: Path) -> Recording:
    utterances = {PLAIN: utterances_of(path)}
    if int(path.stem) % 2 == 0:
        utterances[f"{PLAIN}, even takes"] = utterances[PLAIN]
        with av.open(path) as video, tempfile.TemporaryDirectory() as scratch:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
            for name, condition in CONDITIONS.items():
                condition.film(frames, changed := Path(scratch, "changed.mp4"))
                utterances[name] = utterances_of(changed)
    try:
        return Recording(path.parent.name, read_take(path, PhraseBook()), utterances)
    except MediaError as error:
        print(f"Read, but never enrolled: {error}")
        return Recording(path.parent.name, None, utterances)


def trial(
    texts: list[list[Recording]], takes: int, random: np.random.Generator
) -> Iterator[tuple[str, str, bool]]:
    """Outcomes, each after its condition and column."""
    usable = [[each for each in group if each.take] for group in texts]
    chosen = [list(random.choice(usable[at], takes, replace=False)) for at in random.permutation(len(texts))]
    for enrolled in (chosen, chosen[: len(chosen) // 2]):
        book = PhraseBook({group[0].text: [each.take for each in group] for group in enrolled})
        matcher, used = PhraseRecogniser(book), {each for group in enrolled for each in group}
        for each in (each for group in texts for each in group if each not in used):
            if enrolled is not chosen and each.text in book.phrases:
                continue
            for condition in each.utterances if takes > 1 else [PLAIN]:
                found = each.read(matcher, condition)
                right = found.text == each.text
                if enrolled is chosen:
                    yield condition, "Right", right
                    yield condition, "Right and accepted", right and found.sure
                    yield condition, "Wrong and accepted", not right and found.sure
                else:
                    yield condition, "Other speech accepted", found.sure


def print_refusals(speaker: str, texts: list[list[Recording]]) -> None:
    """How many good takes are refused when all are enrolled at once, or doubted when added one by one."""
    recordings = [each for group in texts for each in group]
    takes = [(each.text, each.take) for each in recordings if each.take]
    book, doubted = PhraseBook(), 0
    for phrase, take in takes:
        book.add(phrase, take)
        doubted += len(find_doubts(book, [(phrase, take)]))
    print(
        f"{speaker}: of {len(recordings)} videos, {len(recordings) - len(takes)} give no take, "
        f"{len(add_takes(PhraseBook(), takes))} are refused at once, and {doubted} are doubted one by one"
    )


def print_table(speakers: dict[str, list[list[Recording]]], trials: int = TRIALS) -> None:
    """Each cell has a figure for each speaker."""
    print(f"| Takes | Read ({', '.join(speakers)}) | {' | '.join(COLUMNS)} |\n{'|---' * (2 + len(COLUMNS))}|")
    for takes in (1, 3):
        outcomes = defaultdict(list)
        for speaker, texts in speakers.items():
            random = np.random.default_rng(takes)
            for _ in range(trials):
                for condition, column, outcome in trial(texts, takes, random):
                    outcomes[condition, column, speaker].append(outcome)
        for condition in dict.fromkeys(key[0] for key in outcomes):
            cells = (
                ", ".join(f"{100 * np.mean(outcomes[condition, column, each]):.1f}" for each in speakers)
                for column in COLUMNS
            )
            print(f"| {takes} | {condition} | {' | '.join(cells)} |", flush=True)


def main(kinds: list[str]) -> None:
    for kind in kinds:
        print(f"\nPer cent of the {kind}\n")
        speakers = {
            folder.parent.name: [
                [record(path) for path in sorted(text.glob("*.mp4"))] for text in sorted(folder.iterdir())
            ]
            for folder in sorted((Bench().shared / "data/phrases").glob(f"*/{kind}"))
        }
        print_table(speakers)
        for speaker, texts in speakers.items():
            print_refusals(speaker, texts)


if __name__ == "__main__":
    main(sys.argv[1:] or ["words", "phrases"])
