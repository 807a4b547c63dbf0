"""Telling a training run's folder from a model's, with no PyTorch."""

from pathlib import Path

RUN_FILE = "run.json"


def is_run(folder: Path) -> bool:
    """Whether a folder holds a training run."""
    return (folder / RUN_FILE).is_file()
