"""Opening ONNX files."""

from functools import cache
from pathlib import Path
from typing import TypeAlias

import onnxruntime

from lipread.errors import ModelError
from lipread.runtime.workers import usable_cores

Session: TypeAlias = onnxruntime.InferenceSession

# For a program that started ONNX Runtime before it imported lipread, and for Windows' own tracing.
onnxruntime.disable_telemetry_events()


def default_threads() -> int:
    """The cores that this process may use, up to the number that a clip can keep busy."""
    return min(usable_cores(), 8)


@cache
def _share_arena() -> None:
    """An arena for each session would keep its own peak for good, and leave large blocks half used."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(
        memory, onnxruntime.OrtArenaCfg({"max_dead_bytes_per_chunk": 4096})
    )


def open_session(path: Path, threads: int | None = None) -> Session:
    """Open an ONNX file on the CPU, in the memory that all sessions share."""
    _share_arena()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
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
