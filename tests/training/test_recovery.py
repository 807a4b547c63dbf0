import itertools
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
import torch
from support.toy_speech import HEARING

from lipread.errors import LipreadError
from lipread.training import speech_task
from lipread.training.run_folder import RunFolder

# Every source of chance at once.
EVENTFUL = [
    *HEARING,
    "objective.only_audio=0.3",
    "objective.mixup=0.2",
    "augment={flip=0.5, speed=[0.8, 1.2], splice=0.5, babble=0.5}",
    "optimiser.kind=muon",
    "curriculum.words=[1, 2]",
    "curriculum.schedule={kind='plateau', epochs=4, patience=1, floor=0.5}",
    "data.batch_frames=60",
]
EVERY_STEP = "machine.checkpoint_seconds=0"


def assert_same_outcome(run, other):
    for which in ("last", "best"):
        torch.testing.assert_close(run.load(which)[1]["model"], other.load(which)[1]["model"], rtol=0, atol=0)
    ours, theirs = (
        [
            {key: value for key, value in row.items() if "seconds" not in key}
            for row in each.load("last")[0].history
        ]
        for each in (run, other)
    )
    assert ours == theirs


@pytest.fixture(scope="module")
def unbroken(fit, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("unbroken") / "run", *EVENTFUL)


def test_a_run_killed_in_mid_curriculum_ends_as_an_unbroken_one(fit, unbroken, toy, tiny, tmp_path):
    run = RunFolder(tmp_path / "run")
    command = [sys.executable, "-m", "lipread", "train", tiny, "--data", toy.path, "-o", run.path]
    with subprocess.Popen([*command, *EVENTFUL, EVERY_STEP], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("2-word"))
        time.sleep(0.01)
        process.kill()
    assert 0 < run.load("last")[0].steps < unbroken.load("last")[0].steps
    assert_same_outcome(fit(run.path, *EVENTFUL), unbroken)
    assert not list(run.path.glob(".partial-*"))


def test_a_run_stopped_again_and_again_ends_as_an_unbroken_one(fit, unbroken, tmp_path):
    def stop_every_fifth_step(done, total):
        steps.append(done)
        if len(steps) % 5 == 0:
            raise KeyboardInterrupt

    steps, run = [], None
    while run is None:
        try:
            run = fit(tmp_path / "run", *EVENTFUL, on_step=stop_every_fifth_step)
        except KeyboardInterrupt:
            continue
    assert len(steps) == unbroken.load("last")[0].steps > 20
    assert_same_outcome(run, unbroken)


@pytest.mark.skipif(sys.platform != "linux", reason="workers start slowly where they cannot fork")
def test_loader_workers_do_not_change_the_outcome(fit, tmp_path):
    options = ["schedule.epochs=1", "augment.flip=0.5"]
    assert_same_outcome(fit(tmp_path / "a", *options), fit(tmp_path / "b", *options, "machine.workers=2"))


def test_another_command_does_not_resume_a_run(fit, unbroken):
    with pytest.raises(LipreadError, match=r"started with optimiser\.rate=0\.02"):
        fit(unbroken.path, *EVENTFUL, "optimiser.rate=0.5")


def test_two_runs_cannot_share_a_folder(fit, tmp_path):
    with RunFolder(tmp_path / "run").claimed(), pytest.raises(LipreadError, match="another process"):
        fit(tmp_path / "run")


def alter_loss(monkeypatch, change):
    real = speech_task.batch_loss
    monkeypatch.setattr(
        speech_task, "batch_loss", lambda model, batch, *rest: real(model, change(batch), *rest)
    )


def press_ctrl_c(monkeypatch, *steps):
    """While the loss of each of these steps is worked out."""
    counter = itertools.count(1)

    def press(batch):
        for _ in range(steps.count(next(counter))):
            signal.raise_signal(signal.SIGINT)
        return batch

    alter_loss(monkeypatch, press)


def test_ctrl_c_finishes_the_step_saves_it_and_says_how_to_go_on(cli, fit, toy, tiny, tmp_path, monkeypatch):
    press_ctrl_c(monkeypatch, 6)
    outcome = cli("train", tiny, "--data", toy.path, "-o", tmp_path / "run")
    assert outcome.status == 130
    assert f"step 6 is saved in {tmp_path / 'run' / 'last.pt'}. The same command resumes" in outcome.err
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_same_outcome(fit(tmp_path / "run"), fit(tmp_path / "unbroken"))


def test_a_second_ctrl_c_stops_at_once_and_saves_no_half_step(cli, toy, tiny, tmp_path, monkeypatch):
    press_ctrl_c(monkeypatch, 2, 2)
    assert "nothing was saved yet" in cli("train", tiny, "--data", toy.path, "-o", tmp_path / "run").err
    assert not list(tmp_path.glob("run/*.pt"))


@pytest.mark.parametrize("place", ["validation.Validation.run", "loop.Loop._save_if_best"])
def test_a_run_stopped_in_its_last_validation_ends_as_an_unbroken_one(fit, tmp_path, monkeypatch, place):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"lipread.training.{place}", Mock(side_effect=KeyboardInterrupt))
        fit(tmp_path / "run", "schedule.epochs=1")
    assert_same_outcome(*(fit(tmp_path / name, "schedule.epochs=1") for name in ("run", "unbroken")))


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_running_out_of_memory_for_the_optimisers_state_is_tried_again(fit, tmp_path, monkeypatch, precision):
    real, failures = torch.optim.AdamW._init_group, [torch.OutOfMemoryError()]

    def allocate(optimiser, group, *rest):
        if failures:
            optimiser.state[group["params"][0]]["step"] = torch.zeros(())
            raise failures.pop()
        return real(optimiser, group, *rest)

    monkeypatch.setattr(torch.optim.AdamW, "_init_group", allocate)
    progress, _ = fit(tmp_path / "run", f"machine.precision={precision}", "schedule.epochs=4").load("last")
    assert (progress.steps, progress.pass_frames, failures) == (16, 50, [])


def test_running_out_of_memory_lowers_the_budget_and_goes_on(fit, tmp_path, monkeypatch):
    fitted = []

    def small_memory(batch):
        if len(batch.lengths) > 2:
            torch.empty(1 << 60, dtype=torch.uint8)
        fitted.append(len(batch.lengths))
        return batch

    alter_loss(monkeypatch, small_memory)
    progress, _ = fit(tmp_path / "run").load("last")
    assert (progress.steps, progress.pass_frames, sum(fitted)) == (8, 50, 40)


def test_running_out_of_memory_on_one_clip_stops_with_a_reason(fit, tmp_path, monkeypatch):
    def no_memory(batch):
        raise torch.OutOfMemoryError("CUDA out of memory")

    alter_loss(monkeypatch, no_memory)
    with pytest.raises(LipreadError, match="out of memory on one clip of 20 frames"):
        fit(tmp_path / "run")


def test_a_step_that_is_not_finite_is_counted_and_leaves_no_trace(fit, tmp_path, monkeypatch):
    factors = iter([1, torch.nan, 1, torch.inf, 1, 1, 1, 1])
    alter_loss(monkeypatch, lambda batch: batch._replace(video=batch.video * next(factors)))
    progress, states = fit(tmp_path / "run").load("last")
    assert (progress.steps, progress.skipped_steps) == (8, 2)
    assert all(tensor.isfinite().all() for tensor in states["model"].values())


def test_a_run_of_such_steps_stops_with_a_reason(fit, tmp_path, monkeypatch):
    alter_loss(monkeypatch, lambda batch: batch._replace(video=batch.video * torch.nan))
    with pytest.raises(LipreadError, match="not finite for 20 steps in a row"):
        fit(tmp_path / "run", "schedule.epochs=9")


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_learns(fit, tmp_path, precision):
    rows = (
        fit(tmp_path / "run", f"machine.precision={precision}", "schedule.epochs=4").load("last")[0].history
    )
    assert 0 < rows[-1]["train loss"] < 0.8 * max(row["train loss"] for row in rows)
