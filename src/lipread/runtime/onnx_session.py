"""Opening ONNX files."""

import os
from pathlib import Path
from typing import TypeAlias

import onnxruntime

from lipread.errors import ModelError

Session: TypeAlias = onnxruntime.InferenceSession

# For a program that started ONNX Runtime before it imported lipread, and for Windows' own tracing.
onnxruntime.disable_telemetry_events()


def default_threads() -> int:
    """The cores that this process may use, up to the number that a clip can keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


def open_session(path: Path, threads: int | None = None) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or default_threads()
    # Idle threads that spin would take the cores from decoding and face tracking.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Patterns are planned for each input length, and nearly every clip has a new one.
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    try:
        return Session(path, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no base class of their own.
        raise ModelError(f"{path}: missing, or not a usable ONNX file; export or fetch it again") from error
