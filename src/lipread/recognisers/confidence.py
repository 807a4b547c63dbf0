"""The calibration in a model folder: how evidence becomes confidence, and how much of it is enough."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FiniteFloat, model_validator

from lipread.errors import ModelError
from lipread.files import write_text
from lipread.recognisers.confidence_features import ConfidenceFeatures
from lipread.search.settings import GapCosts
from lipread.settings import Settings, read_versioned
from lipread.text.segments import Streams

FORMAT_VERSION = 1
CALIBRATION_FILE = "calibration.json"

SearchKind = Literal["grammar", "free"]
# The weights of a gap and of slow speech, until they have been fitted.
_GAPS_WEIGHT, _SLOWNESS_WEIGHT = -6.0, -2.0


class Logistic(Settings):
    """A logistic regression on named evidence."""

    bias: FiniteFloat = 0.0
    weights: dict[str, FiniteFloat]

    def log_odds(self, features: Mapping[str, float]) -> float:
        return self.bias + sum(self.weights.get(name, 0.0) * value for name, value in features.items())


class Scale(Settings):
    """The calibration of one kind of search on one modality."""

    sentence: Logistic
    # Besides its own evidence, a word is given its sentence's log-odds, as `sentence`.
    word: Logistic
    threshold: float = Field(ge=0, le=1)
    delay: FiniteFloat = 0.0  # seconds by which the model sees words late
    # Under a grammar.
    gaps: GapCosts = GapCosts()

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: Any) -> Any:
        """Earlier calibrations hold checks on whole sentences, whose work the search's gaps now do."""
        if not isinstance(stored, dict) or "gaps" in stored or not isinstance(stored.get("sentence"), dict):
            return stored
        sentence, slowed = stored["sentence"], "slowed" in (stored.get("checks") or ())
        if isinstance(weights := sentence.get("weights"), dict):
            sentence = sentence | {
                "weights": {"gaps": _GAPS_WEIGHT, "slowness": _SLOWNESS_WEIGHT * slowed} | weights
            }
        return {key: stored[key] for key in stored.keys() - {"checks", "usual"}} | {"sentence": sentence}

    def judge(self, evidence: ConfidenceFeatures) -> tuple[float, list[float]]:
        """The confidence of a sentence, and of each of its words."""
        odds = self.sentence.log_odds(evidence.sentence)
        words = [self.word.log_odds({**word, "sentence": odds}) for word in evidence.words]
        return sigmoid(odds), [sigmoid(word) for word in words]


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
                "unknown": 0.0,
                "gaps": _GAPS_WEIGHT,
                "slowness": 0.0,
                "margin": 0.0,
                "mean_margin": 0.0,
            },
        ),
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
    """A model folder's `calibration.json`."""

    format_version: int = FORMAT_VERSION
    source: str = ""  # what it was fitted on
    scales: dict[Streams, dict[SearchKind, Scale]] = {}


def read_calibration(folder: Path) -> Calibration:
    """A folder's calibration. It has no scales if the model has not been calibrated."""
    path = folder / CALIBRATION_FILE
    return read_versioned(path, Calibration, FORMAT_VERSION, ModelError) if path.is_file() else Calibration()


def write_calibration(folder: Path, calibration: Calibration) -> None:
    """Store a calibration in a model's folder."""
    write_text(folder / CALIBRATION_FILE, calibration.model_dump_json(indent=2) + "\n")


def sigmoid(log_odds: float) -> float:
    """The probability of these log-odds."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
