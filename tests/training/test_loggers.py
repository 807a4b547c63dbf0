"""The loggers that have a service, with their real packages and no network."""

import json
import os
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from lipread.training.run_folder import RunFolder

# Weights & Biases' monitor of the machine may ask a cloud's metadata service about it.
LOGGERS = "logger=['mlflow', 'comet', {kind='wandb', settings={x_disable_stats=true, x_disable_meta=true}}]"
OFFLINE = {"WANDB_MODE": "offline", "COMET_START_ONLINE": "0"}


@pytest.fixture(scope="module")
def logged(tiny, toy, tmp_path_factory):
    """A run that was resumed once, and its validation losses by step. The packages hook their process."""
    home = tmp_path_factory.mktemp("loggers")
    run = RunFolder(home / "my run 100%")
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MLFLOW", "WANDB", "COMET", "XDG"))
    }
    for epochs in (1, 2):
        command = ["train", tiny, "--data", toy.path, "-o", run.path, LOGGERS, f"schedule.epochs={epochs}"]
        done = subprocess.run(
            [sys.executable, "-m", "lipread", *command],
            cwd=home,
            env=own | OFFLINE | {"HOME": str(home)},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
    return run.path, {row["step"]: row["val loss"] for row in run.load("last")[0].history}


def test_mlflow_keeps_a_database_in_the_run(logged):
    folder, losses = logged
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        assert dict(database.execute("select step, value from metrics where key = 'val/loss'")) == losses
        assert {*database.execute("select name, status from runs")} == {(folder.name, "FINISHED")}


def test_comet_keeps_an_archive_in_the_run(logged):
    folder, losses = logged
    archives = map(zipfile.ZipFile, folder.glob("comet/*.zip"))
    messages = [
        json.loads(line)["payload"] for each in archives for line in each.read("messages.json").splitlines()
    ]
    metrics = [each["metric"] for each in messages if each.get("metric")]
    assert {
        each["step"]: each["metricValue"] for each in metrics if each["metricName"] == "val/loss"
    } == losses


def test_weights_and_biases_keeps_a_record_under_the_runs_id(logged):
    folder, losses = logged
    records = list(folder.glob("wandb/offline-run-*/*.wandb"))
    assert {path.stem for path in records} == {f"run-{RunFolder(folder).read_info().id}"}
    written = b"".join(path.read_bytes() for path in records)
    assert all(repr(loss).encode() in written for loss in losses.values())
