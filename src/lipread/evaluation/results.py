"""An evaluation as it is saved: every hypothesis, from which all the scores follow."""

import csv
from collections.abc import Sequence
from pathlib import Path

from lipread.corpora.prepared import Clip
from lipread.files import whole_file, write_text
from lipread.settings import Settings, read_versioned
from lipread.text.formats import spreadsheet_text
from lipread.text.scoring import matches
from lipread.text.segments import Segment

FORMAT_VERSION = 1
RESULTS_FILE = "evaluation.json"
HYPOTHESES_FILE = "hypotheses.tsv"
MAX_RESULTS_BYTES = 512 << 20


class ReadWord(Settings):
    """A word of a hypothesis, with what is needed to score its confidence and its time."""

    probability: float
    correct: bool
    # Whether a correct word's midpoint is inside the corpus's times for it. None if it has none.
    on_time: bool | None = None


class Result(Settings):
    """What a model made of one clip, beside the truth."""

    clip: str
    speaker: str
    reference: str
    hypothesis: str  # every guess, sure or not
    confidence: float  # of the least sure segment
    kept: bool  # there is text, and all of it is sure
    words: tuple[ReadWord, ...] = ()
    candidates: tuple[str, ...] = ()  # a classifier's best five
    seconds: float | None = None  # the clip's duration, which earlier evaluations lack

    @classmethod
    def of(cls, clip: Clip, segments: Sequence[Segment], seconds: float | None = None) -> "Result":
        read = [word for segment in segments for word in segment.words]
        candidates = tuple(each.phrase for segment in segments for each in segment.candidates)
        timed = () if candidates else clip.words
        said = [clip.text] if candidates else [word.word for word in timed] or clip.text.split()
        correct = matches(said, [word.word for word in read])
        words = []
        for index, word in enumerate(read):
            truth = timed[correct[index]] if timed and index in correct else None
            on_time = None if truth is None else truth.start <= (word.start + word.end) / 2 <= truth.end
            words.append(
                ReadWord(probability=round(word.probability, 4), correct=index in correct, on_time=on_time)
            )
        return cls(
            clip=clip.id,
            speaker=clip.speaker,
            reference=clip.text,
            hypothesis=" ".join(segment.text for segment in segments if segment.text),
            confidence=round(min((segment.confidence for segment in segments), default=0.0), 4),
            kept=bool(segments) and all(segment.sure for segment in segments),
            words=tuple(words),
            candidates=candidates,
            seconds=seconds,
        )


class Trial(Settings):
    """A split, read in one modality under one condition."""

    condition: str
    modality: str
    snr: float | None = None
    scores: dict[str, float]
    results: tuple[Result, ...]


class Evaluation(Settings):
    """The `evaluation.json` that `evaluate` writes and `compare` reads."""

    format_version: int = FORMAT_VERSION
    model: str
    split: str
    search: str
    noise_split: str | None = None
    classes: tuple[str, ...] = ()  # empty unless the model is a classifier
    trials: tuple[Trial, ...]

    @property
    def conditions(self) -> dict[str, dict[str, Trial]]:
        """The trials by condition, and then by modality."""
        table: dict[str, dict[str, Trial]] = {}
        for trial in self.trials:
            table.setdefault(trial.condition, {})[trial.modality] = trial
        return table

    def save(self, folder: Path) -> None:
        write_text(folder / RESULTS_FILE, self.model_dump_json() + "\n")
        with (
            whole_file(folder / HYPOTHESES_FILE) as path,
            path.open("w", encoding="utf-8", newline="") as file,
        ):
            table = csv.writer(file, delimiter="\t", lineterminator="\n")
            table.writerow(["clip", "condition", "modality", "reference", "hypothesis", "confidence", "kept"])
            for trial in self.trials:
                for each in trial.results:
                    clip, said, read = map(spreadsheet_text, (each.clip, each.reference, each.hypothesis))
                    table.writerow(
                        [clip, trial.condition, trial.modality, said, read, each.confidence, each.kept]
                    )

    @classmethod
    def read(cls, place: Path) -> "Evaluation":
        """From the folder that it was saved in, or from the JSON file there."""
        path = place / RESULTS_FILE if place.is_dir() else place
        return read_versioned(path, cls, FORMAT_VERSION, max_bytes=MAX_RESULTS_BYTES)
