"""Two real processes on loopback."""

import os
import socket
import subprocess
import sys

import pytest
import torch

from lipread.errors import LipreadError
from lipread.training.machine import launch
from lipread.training.recipe import Machine
from lipread.training.run_folder import RunFolder

# The real command, but the second process is short of memory and each leaves its last weights behind.
WORKER = """
import sys, torch
from lipread.cli import main
from lipread.training import loop, speech_task

real_loss, real_run = speech_task.batch_loss, loop.Loop.run

def loss(model, batch, *rest):
    if torch.distributed.get_rank() == 1 and len(batch.lengths) > 2:
        raise torch.OutOfMemoryError
    return real_loss(model, batch, *rest)

def run(self):
    progress = real_run(self)
    torch.save((self.model.state_dict(), progress.history), f"rank{self.fabric.global_rank}.pt")
    return progress

speech_task.batch_loss, loop.Loop.run, loop.draw_curves = loss, run, lambda *_: None
main(sys.argv[1:])
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def under_torchrun(arguments, port):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    return [([*launcher, f"--master-port={port}", *arguments], {})]


def as_srun_would(arguments, port):
    """One task on each of two machines."""
    job = {"SLURM_JOB_NAME": "test", "SLURM_JOB_ID": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    job["SLURM_NTASKS_PER_NODE"] = "1"
    job |= dict.fromkeys(["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES"], "2")
    return [(arguments, job | {"SLURM_PROCID": n, "SLURM_NODEID": n, "SLURM_LOCALID": "0"}) for n in "01"]


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.parametrize("start", [under_torchrun, as_srun_would])
def test_two_processes_share_the_batches_and_keep_the_same_weights(toy, tiny, tmp_path, start):
    (tmp_path / "worker.py").write_text(WORKER)
    arguments = ["worker.py", "train", tiny, "--data", toy.path, "-o", "run", "curriculum.words=[1]"]
    common = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen([sys.executable, *command], cwd=tmp_path, env=common | variables)
        for command, variables in start(arguments, free_port())
    ]
    try:
        assert not any(process.wait(timeout=300) for process in processes)
    finally:
        for process in processes:
            process.terminate()
    (first, rows), (second, their_rows) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, RunFolder(tmp_path / "run").load("last")[1]["model"], rtol=0, atol=0)
    assert [row["val loss"] for row in rows] == [row["val loss"] for row in their_rows]
    # Alone, a process takes four steps in an epoch of the main stage.
    assert rows[-1]["step"] - rows[-2]["step"] == 2
    assert rows[-1]["train loss"] < rows[-2]["train loss"]


def test_slurms_one_gpu_for_each_task_is_refused_with_the_remedy(monkeypatch):
    job = {"STEP_NUM_TASKS": "8", "STEP_NUM_NODES": "2", "NTASKS_PER_NODE": "4", "NTASKS": "8"}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(LipreadError, match="--gpus-per-node=4 in place of --gpus-per-task"):
        launch(Machine())
