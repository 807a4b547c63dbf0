"""The folder of a training run: what it is, how far it has got, and its checkpoints."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from filelock import FileLock, Timeout

from lipread.errors import LipreadError
from lipread.files import StrPath, split_name, whole_file, write_text
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import stored_architecture
from lipread.runtime.folder import ModelInfo
from lipread.runtime.runs import RUN_FILE, is_run
from lipread.settings import Settings, check_version, read_versioned
from lipread.training.provenance import Ancestor, Provenance
from lipread.training.stored_recipes import upgrade_run_recipe

FORMAT_VERSION = 1
LOCK_FILE = ".lock"

Which = Literal["best", "last"]


class RunInfo(Settings):
    """A run's `run.json`."""

    format_version: int = FORMAT_VERSION
    # What loggers know the run by.
    id: str = ""
    recipe: dict[str, Any]
    # What an export will say about itself.
    model: dict[str, Any] = {}
    data: tuple[str, ...]
    data_names: tuple[str, ...] = ()
    # These identify the clips, wherever they have been moved: by their text and lengths, and by their
    # content. Runs of the first release have only the digest.
    data_digest: str
    data_fingerprints: tuple[str, ...] = ()
    init: tuple[str, ...] = ()
    # Earlier runs have none: see `lineage`.
    provenance: Provenance | None = None

    @property
    def corpus_names(self) -> tuple[str, ...]:
        """In the order of `data`. Earlier runs stored none, and a corpus is by default its folder's."""
        return self.data_names or tuple(Path(path).name for path in self.data)

    @property
    def lineage(self) -> Provenance:
        """The provenance or, for a run that recorded none, just the names that were given to `--init`."""
        named = tuple(Ancestor(name=split_name(each)[1]) for each in self.init)
        return self.provenance or Provenance(ancestors=named)


@dataclass
class Progress:
    """How far a run has got.

    `epoch` and `stage_steps` count within the stage, and `batch` within the epoch.
    """

    stage: int = 0
    epoch: int = 0
    batch: int = 0
    stage_steps: int = 0
    steps: int = 0
    skipped_steps: int = 0
    skips_in_a_row: int = 0
    loss_sum: float = 0.0
    loss_count: int = 0
    # The frames that fit in memory at once, if that is less than a batch.
    pass_frames: int | None = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    # One row for each validation.
    history: list[dict[str, Any]] = field(default_factory=list)

    def count_step(self, loss: float | None) -> None:
        """A step that was skipped has no loss."""
        self.batch += 1
        self.stage_steps += 1
        self.steps += 1
        if loss is None:
            self.skipped_steps += 1
            self.skips_in_a_row += 1
        else:
            self.loss_sum += loss
            self.loss_count += 1
            self.skips_in_a_row = 0

    def record(self, stage: str, rate: float, scores: dict[str, float]) -> dict[str, Any]:
        """Add a row, which has the mean training loss since the one before."""
        row = {"stage": stage, "epoch": self.epoch, "step": self.steps, "skipped steps": self.skipped_steps}
        row |= {"seconds": round(self.seconds, 1), "CPU seconds": round(self.cpu_seconds, 1), "rate": rate}
        row |= {"train loss": self.loss_sum / max(self.loss_count, 1), **scores}
        self.loss_sum, self.loss_count = 0.0, 0
        self.history.append(row)
        return row

    def rows_of(self, stage: str) -> list[dict[str, Any]]:
        return [row for row in self.history if row["stage"] == stage]


class RunFolder:
    """Reads and writes the files of one run."""

    def __init__(self, path: StrPath) -> None:
        self.path, self.features = Path(path), Path(path, "features")

    @property
    def started(self) -> bool:
        return is_run(self.path)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and sweep up after one that was killed."""
        if not self.started and self.path.exists() and any(self.path.glob("[!.]*")):
            raise LipreadError(f"{self.path}: already exists and is not a training run; choose another name")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / LOCK_FILE)
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise LipreadError(f"{self.path}: another process is training in this folder") from error
        try:
            for scrap in (*self.path.glob(".partial-*"), *self.features.rglob(".partial-*")):
                if scrap.is_file():  # a folder is an export's, which may be under way
                    scrap.unlink()
            yield
        finally:
            lock.release()

    def write_info(self, info: RunInfo) -> None:
        write_text(self.path / RUN_FILE, info.model_dump_json(indent=2) + "\n")

    def read_info(self) -> RunInfo:
        path = self.path / RUN_FILE
        if not self.started:
            raise LipreadError(f"{self.path}: not a training run (it has no {RUN_FILE})")
        info = read_versioned(path, RunInfo, FORMAT_VERSION)
        return info.model_copy(update={"recipe": upgrade_run_recipe(info.recipe)})

    def checkpoint(self, which: Which) -> Path:
        return self.path / f"{which}.pt"

    def save(self, which: Which, progress: Progress, **states: Any) -> None:
        with whole_file(self.checkpoint(which)) as scratch, scratch.open("wb") as file:
            torch.save({"format_version": FORMAT_VERSION, "progress": asdict(progress), **states}, file)
            file.flush()
            os.fsync(file.fileno())

    def load(self, which: Which) -> tuple[Progress, dict[str, Any]]:
        """Only tensors and plain values are read, so a checkpoint can run no code."""
        path = self.checkpoint(which)
        if not path.is_file():
            raise LipreadError(f"{self.path}: this run has no {which} checkpoint yet")
        try:
            states = torch.load(path, map_location="cpu", weights_only=True)
            check_version(states["format_version"], FORMAT_VERSION, path)
            return Progress(**states["progress"]), states
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError) as error:
            raise LipreadError(f"{path}: damaged, or not a lipread checkpoint") from error

    def load_model(self, which: Which) -> tuple[SpeechModel, ModelInfo]:
        started = self.read_info()
        if started.recipe.get("language_model"):
            raise LipreadError(f"{self.path}: trains a language model, which reads no clips")
        if started.recipe.get("synchrony"):
            raise LipreadError(f"{self.path}: trains a synchrony model, which reads no words")
        info = ModelInfo.model_validate(started.model)
        model = SpeechModel(stored_architecture(info, self.path), len(info.tokens))
        model.load_state_dict(self.load(which)[1]["model"])
        return model.eval(), info
