"""Runs in child processes, and prints one measurement as a last line of JSON."""

import importlib
import json
import resource
import subprocess
import sys
import time
from typing import Any


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_call(repeats: str, module: str, function: str, arguments: str) -> dict[str, Any]:
    work = getattr(importlib.import_module(module), function)(**json.loads(arguments))
    note = work()
    walls, cpus = [], []
    for _ in range(int(repeats)):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    return {"wall": min(walls), "cpu": min(cpus), "note": note if isinstance(note, str) else ""}


def time_process(*command: str) -> dict[str, Any]:
    """A child inherits its parent's peak memory, so this small process stands between it and the harness."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    if done.returncode:
        sys.exit(f"exit status {done.returncode}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"wall": wall, "cpu": cpu, "megabytes": peak / 1e6, "output": done.stdout}


if __name__ == "__main__":
    mode, *rest = sys.argv[1:]
    print("\n" + json.dumps(time_call(*rest) if mode == "call" else time_process(*rest)))
