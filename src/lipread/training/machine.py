"""Devices, processes and precision, through Lightning Fabric."""

import atexit
import ctypes
import logging
import os
import platform
import time

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments.cluster_environment import ClusterEnvironment
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment

from lipread.errors import LipreadError
from lipread.training.recipe import Machine

MAX_DEFAULT_WORKERS = 8
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
EXIT_GRACE_S = 1.0


def launch(machine: Machine) -> Fabric:
    """Join the processes that `torchrun` or Slurm started, or start one for each device."""
    if machine.device == "cuda" and not torch.cuda.is_available():
        raise LipreadError("machine.device is cuda, but PyTorch finds no CUDA device")
    if machine.threads:
        torch.set_num_threads(machine.threads)
    cuda = machine.device != "cpu" and torch.cuda.is_available()
    environment, nodes, devices = _cluster(machine.devices or (torch.cuda.device_count() if cuda else 1))
    if cuda and devices > torch.cuda.device_count():
        seen = torch.cuda.device_count()
        if isinstance(environment, SLURMEnvironment):
            raise LipreadError(
                f"each task must see all {devices} GPUs of its node, and this one sees {seen}; "
                f"give srun --gpus-per-node={devices} in place of --gpus-per-task or --gpu-bind"
            )
        raise LipreadError(f"{devices} devices were asked for, and there are {seen}")
    for chatty in ("lightning.fabric", "lightning.pytorch"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    if not cuda:
        keep_freed_memory()
    fabric = Fabric(
        accelerator="cuda" if cuda else "cpu",
        strategy="ddp" if nodes * devices > 1 else "auto",
        devices=devices,
        num_nodes=nodes,
        plugins=environment,
    )
    fabric.launch()
    if fabric.world_size > 1:
        # A thread of Gloo's that frees its last tensor after Python has begun to exit aborts the process.
        atexit.register(time.sleep, EXIT_GRACE_S)
    return fabric


def keep_freed_memory() -> None:
    """Stop the allocator from returning memory.

    glibc hands each large tensor back to the system, and faulting it in again can double a CPU's step.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, -1)
        libc.mallopt(M_MMAP_MAX, 0)


def working_precision(machine: Machine, device: torch.device) -> torch.dtype:
    """The precision to train in: the recipe's, or the quickest that the device has natively."""
    if machine.precision != "auto":
        precision: torch.dtype = getattr(torch, machine.precision)
        return precision
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def compile_parts(model: torch.nn.Module) -> None:
    """Run each part of a model through `torch.compile`.

    In place, so that the weights keep their names. The losses, whose shapes never repeat, stay eager.
    """
    torch.backends.cudnn.benchmark = True
    for part in model.children():
        part.compile()


def loader_workers(machine: Machine, device: torch.device) -> int:
    """How many processes prepare batches for each device."""
    if machine.workers is not None:
        return machine.workers
    if device.type == "cpu":
        return 0
    return min(MAX_DEFAULT_WORKERS, (os.cpu_count() or 1) // torch.cuda.device_count())


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means that a batch was too large."""
    # The CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


def _cluster(devices: int) -> tuple[ClusterEnvironment, int, int]:
    """Who starts the processes, the number of machines, and the number of processes on each."""
    if TorchElasticEnvironment.detect():
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        return TorchElasticEnvironment(), int(os.environ["WORLD_SIZE"]) // local, local
    # Only srun sets the step's variables: a batch script's own shell is one process.
    if (tasks := int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise LipreadError(
                "under Slurm, ask for one task for each device: give srun --ntasks-per-node=N, "
                "and for GPUs --gpus-per-node=N, not --gpus-per-task"
            )
        nodes = int(os.environ["SLURM_STEP_NUM_NODES"])
        return SLURMEnvironment(auto_requeue=False), nodes, tasks // nodes
    return LightningEnvironment(), 1, devices
