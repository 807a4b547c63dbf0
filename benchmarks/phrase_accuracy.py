"""How often own phrases are read rightly: `python -m benchmarks.phrase_accuracy [words] [phrases]`.

Each trial enrols some takes of every text, chosen at random, and reads all the other takes. It then
enrols only half of the texts, and reads everything again.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import lipread
from benchmarks.harness import Bench
from lipread.arrays import Floats
from lipread.phrases.book import PhraseBook, Take
from lipread.phrases.enrolment import read_take
from lipread.phrases.features import describe
from lipread.phrases.recogniser import PhraseRecogniser, spec_of
from lipread.recognisers.protocol import State, Utterance
from lipread.text.transcript import Segment

TRIALS = 30
COLUMNS = (
    "Right",
    "Right, in the best three",
    "Half enrolled: others accepted",
    "Half enrolled: right and accepted",
)


@dataclass(frozen=True, eq=False)
class Recording:
    text: str
    take: Take
    # What `transcribe` hands to a matcher. Anything but one stretch is an error.
    stretches: list[Floats]

    def read(self, matcher: PhraseRecogniser) -> Segment:
        return matcher.match(self.stretches[0]) if len(self.stretches) == 1 else Segment(0, 0, "", sure=False)


class Recorder:
    def __init__(self) -> None:
        self.spec, self.stretches = spec_of(PhraseBook()), []

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        self.stretches.append(describe(utterance.inputs(utterance.frames)[0]))
        return []


def record(reader: lipread.Reader, path: Path) -> Recording:
    recorder = Recorder()
    reader.with_recogniser(recorder).transcribe(path)
    return Recording(path.parent.name, read_take(path, PhraseBook()), recorder.stretches)


def trial(
    texts: list[list[Recording]], takes: int, random: np.random.Generator
) -> Iterator[tuple[int, bool]]:
    """Outcomes, each with the column that it counts in."""
    chosen = [list(random.choice(texts[at], takes, replace=False)) for at in random.permutation(len(texts))]
    for enrolled in (chosen, chosen[: len(chosen) // 2]):
        book = PhraseBook({group[0].text: [each.take for each in group] for group in enrolled})
        matcher, used = PhraseRecogniser(book), {each for group in enrolled for each in group}
        for each in (each for group in texts for each in group if each not in used):
            found = each.read(matcher)
            if enrolled is chosen:
                yield 0, found.text == each.text
                yield 1, any(candidate.phrase == each.text for candidate in found.candidates)
            elif each.text in book.phrases:
                yield 3, found.sure and found.text == each.text
            else:
                yield 2, found.sure


def main(kinds: list[str]) -> None:
    reader = lipread.load(threads=1)
    print(f"| Speaker | Texts | Takes | {' | '.join(COLUMNS)} |\n{'|---' * (3 + len(COLUMNS))}|")
    for kind in kinds:
        for folder in sorted((Bench().shared / "data/phrases").glob(f"*/{kind}")):
            texts = [
                [record(reader, path) for path in sorted(text.glob("*.mp4"))]
                for text in sorted(folder.iterdir())
            ]
            for takes in (1, 3):
                random, outcomes = np.random.default_rng(takes), defaultdict(list)
                for _ in range(TRIALS):
                    for column, outcome in trial(texts, takes, random):
                        outcomes[column].append(outcome)
                shares = " | ".join(f"{np.mean(outcomes[column]):.1%}" for column in range(len(COLUMNS)))
                print(f"| {folder.parent.name} | {kind} | {takes} | {shares} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["words", "phrases"])
