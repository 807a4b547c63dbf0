"""The calibration in a model folder: how evidence becomes confidence, and how much of it is enough."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, FiniteFloat

from lipread.errors import ModelError
from lipread.files import write_text
from lipread.recognisers.confidence_features import ConfidenceFeatures
from lipread.settings import Settings, read_versioned
from lipread.text.segments import Streams

FORMAT_VERSION = 1
CALIBRATION_FILE = "calibration.json"

SearchKind = Literal["grammar", "free"]
Fault = Literal["word missing", "word barred", "slowed"]


class Logistic(Settings):
    bias: FiniteFloat = 0.0
    weights: dict[str, FiniteFloat]

    def log_odds(self, features: Mapping[str, float]) -> float:
        return self.bias + sum(self.weights.get(name, 0.0) * value for name, value in features.items())


class Scale(Settings):
    """The calibration of one kind of search on one modality."""

    sentence: Logistic
    # A grammar makes whole sentences of these faults too. Each check gives the odds that one is absent.
    checks: dict[Fault, Logistic] = {}
    # For the checks: each word's usual margin and log duration. The empty word stands for the others.
    usual: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}
    # Besides its own evidence, a word is given its sentence's log-odds, as `sentence`.
    word: Logistic
    threshold: float = Field(ge=0, le=1)
    delay: FiniteFloat = 0.0  # seconds by which the model sees words late

    def judge(self, evidence: ConfidenceFeatures) -> tuple[float, list[float]]:
        """The confidence of a sentence, and of each of its words."""
        odds = self.sentence.log_odds(evidence.sentence)
        words = [self.word.log_odds({**word, "sentence": odds}) for word in evidence.words]
        confidence = sigmoid(odds)
        features = compare_with_usual(evidence, self.usual)
        for check in self.checks.values():
            # However good the rest of it is, a sentence that fails one stays below the threshold.
            if (chance := sigmoid(check.log_odds(features))) < 0.5:
                confidence = min(confidence, 2 * chance * self.threshold)
        return confidence, [sigmoid(word) for word in words]


def compare_with_usual(
    evidence: ConfidenceFeatures, usual: Mapping[str, tuple[float, float]]
) -> dict[str, float]:
    """The sentence's evidence, and how its words fall short of their usual margins and durations."""
    if not usual:
        return evidence.sentence
    margins, durations = np.array([usual.get(text, usual.get("", (0, 0))) for text in evidence.texts]).T
    lost = margins - [word["margin"] for word in evidence.words]
    stretch = ([word["duration"] for word in evidence.words] - durations) / math.log(2)
    return evidence.sentence | {
        "lost_margin": lost.max(),
        # One word that is read as two leaves both of them short.
        "pair_haste": np.convolve(stretch.mean() - stretch, [1, 1]).max(),
        "slowness": np.average(stretch, weights=np.exp(durations)),
    }


# Until a model is calibrated, only a hopeless reading is unsure. These also say which evidence a fit may use.
_WORD = Logistic(weights={"posterior": 1.0, "clarity": 0.0, "sentence": 0.0})
UNCALIBRATED: dict[SearchKind, Scale] = {
    "grammar": Scale(
        sentence=Logistic(
            bias=4,
            weights={
                "gap": -2,
                "disagreement": -1,
                "weakest": 0.3,
                "clarity": 0.5,
                "pause": -1.5,
                "surroundings": -1.0,
                "margin": 0.0,
                "mean_margin": 0.0,
            },
        ),
        checks={"word missing": Logistic(bias=2, weights={"margin": 1.0})},
        word=Logistic(weights=_WORD.weights | {"margin": 0.0}),
        threshold=0.1,
    ),
    "free": Scale(
        sentence=Logistic(weights={"clarity": 1.0, "weakest": 0.0, "posterior": 0.0}),
        word=_WORD,
        threshold=0.1,
    ),
}


class Calibration(Settings):
    format_version: int = FORMAT_VERSION
    source: str = ""  # what it was fitted on
    scales: dict[Streams, dict[SearchKind, Scale]] = {}


def read_calibration(folder: Path) -> Calibration:
    """It has no scales if the model has not been calibrated."""
    path = folder / CALIBRATION_FILE
    return read_versioned(path, Calibration, FORMAT_VERSION, ModelError) if path.is_file() else Calibration()


def write_calibration(folder: Path, calibration: Calibration) -> None:
    write_text(folder / CALIBRATION_FILE, calibration.model_dump_json(indent=2) + "\n")


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
