"""Sending a run's figures to TensorBoard, Weights & Biases and the like, through Lightning's loggers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from lightning.fabric.loggers.logger import Logger
from pydantic import BeforeValidator, ConfigDict

from lipread.errors import LipreadError
from lipread.settings import Settings

# Unless the user has said otherwise, a logger reports nothing to its makers.
_NO_TELEMETRY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    "COMET_ERROR_TRACKING_ENABLE": "false",
}


class LoggerSettings(Settings):
    """A Lightning logger that a recipe names. Other keys are arguments of Lightning's class for that kind."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["tensorboard", "wandb", "mlflow", "comet", "csv"]

    def build(self, run: Path, run_id: str) -> Logger:
        """Where the service can, a run that is resumed goes on under the same id."""
        for variable, value in _NO_TELEMETRY.items():
            os.environ.setdefault(variable, value)
        from lightning.pytorch import loggers

        name, folder = run.resolve().name, str(run / self.kind)
        # MLflow refuses the store of plain files that Lightning would choose.
        database = f"sqlite:///{quote((run.resolve() / 'mlflow.db').as_posix(), safe='/:')}"
        mlflow = {"tracking_uri": os.environ.get("MLFLOW_TRACKING_URI") or database, "run_name": name}
        # Comet's details of the environment include all that a cloud's metadata service will tell it.
        comet = {
            "name": name,
            "experiment_key": run_id,
            "offline_directory": folder,
            "log_env_details": False,
        }
        kinds: dict[str, tuple[type[Logger], str, dict[str, Any]]] = {
            "tensorboard": (
                loggers.TensorBoardLogger,
                "tensorboard",
                {"save_dir": folder, "name": "", "version": "", "default_hp_metric": False},
            ),
            "wandb": (loggers.WandbLogger, "wandb", {"save_dir": str(run), "name": name, "id": run_id}),
            "mlflow": (loggers.MLFlowLogger, "mlflow", mlflow),
            "comet": (loggers.CometLogger, "comet-ml", comet),
            "csv": (loggers.CSVLogger, "", {"save_dir": folder, "name": ""}),
        }
        logger, package, defaults = kinds[self.kind]
        try:
            built = logger(**defaults | (self.model_extra or {}))
            # Some connect only when they are first used.
            getattr(built, "experiment", None)
        except ModuleNotFoundError as error:
            raise LipreadError(f"logger: {self.kind} is not installed; run pip install {package}") from error
        except Exception as error:  # each service has errors of its own
            raise LipreadError(f"logger: {self.kind}: {' '.join(str(error).split())}") from error
        return built


def _as_tables(value: Any) -> Any:
    """One logger or several, each as its kind alone or as a table."""
    if isinstance(value, str):
        value = [] if value.lower() == "none" else [kind.strip() for kind in value.strip("[]").split(",")]
    listed = value if isinstance(value, list | tuple) else [value]
    return [{"kind": each} if isinstance(each, str) else each for each in listed]


LoggerList = Annotated[tuple[LoggerSettings, ...], BeforeValidator(_as_tables)]


@contextmanager
def logging_to(loggers: Sequence[Logger], hyperparameters: dict[str, Any]) -> Iterator[None]:
    """Open and close a run's loggers."""
    status = "failed"
    try:
        for logger in loggers:
            with suppress(NotImplementedError):
                logger.log_hyperparams(hyperparameters)
        yield
        status = "success"
    finally:
        for logger in loggers:
            logger.finalize(status)


def log_figures(loggers: Sequence[Logger], figures: Mapping[str, float], step: int) -> None:
    """Send figures to the loggers. `val WER` becomes `val/WER`, which dashboards group by its first part."""
    for logger in loggers:
        logger.log_metrics({name.replace(" ", "/"): value for name, value in figures.items()}, step)
