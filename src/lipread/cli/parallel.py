"""Reading several files at once."""

import multiprocessing
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from lipread.cli.console import show_log
from lipread.cli.reading import Request
from lipread.errors import LipreadError
from lipread.loading import find_model
from lipread.pipeline.reader import Progress, Reader
from lipread.text.transcript import Transcript

Item = TypeVar("Item")
Outcomes = Generator[Future[Transcript]]

# Threads start at once and share one model, but face tracking makes them queue for the interpreter.
# Processes repay their start from this many files, if the model is small enough for each to hold it.
MANY_FILES = 40
_SMALL_MODEL_BYTES = 64 << 20


def read_all(
    request: Request, reader: Reader, paths: Sequence[Path], workers: int, show: Progress
) -> Outcomes:
    """Each file's outcome, in order. Progress is counted in files. Closing this stops the files under way."""
    if workers > 1 and len(paths) >= MANY_FILES and _is_light(request):
        return _in_processes(request, paths, workers, show)
    return _in_threads(partial(_read, request, reader), paths, workers, show)


def _is_light(request: Request) -> bool:
    if request.phrases is not None:
        return True
    size = sum(file.stat().st_size for file in find_model(request.model, weights=False).glob("*.onnx"))
    return request.device == "cpu" and request.options.lm is None and size < _SMALL_MODEL_BYTES


def _read(request: Request, reader: Reader, path: Path, progress: Progress | None = None) -> Transcript:
    if path.is_dir():
        raise LipreadError(f"{path}: there is no video in this folder")
    return reader.transcribe(
        path, modality=request.modality, face=request.face, cropped=request.cropped, progress=progress
    )


class _Cancelled(Exception):
    pass


def _in_threads(
    read: Callable[[Path, Progress], Transcript], paths: Sequence[Path], workers: int, show: Progress
) -> Outcomes:
    cancelled, lock = threading.Event(), threading.Lock()
    shares = [0.0] * len(paths)

    def advance(number: int, done: float, total: float | None) -> None:
        if cancelled.is_set():
            raise _Cancelled
        with lock:
            shares[number] = min(done / total, 1) if total else 0
            show(sum(shares), len(paths) if total or len(paths) > 1 else None)

    def work(number: int) -> Transcript:
        try:
            return read(paths[number], partial(advance, number))
        finally:
            advance(number, 1, 1)

    pool = ThreadPoolExecutor(workers)
    try:
        yield from _in_order(pool, work, range(len(paths)), workers)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _in_processes(request: Request, paths: Sequence[Path], workers: int, show: Progress) -> Outcomes:
    from lipread.workers import local_pool

    others = set(multiprocessing.active_children())
    with local_pool(workers) as pool:
        assert pool.executor is not None
        try:
            for done, outcome in enumerate(
                _in_order(pool.executor, partial(_work, request), paths, workers), 1
            ):
                if isinstance(error := outcome.exception(), BrokenExecutor):
                    raise error
                show(done, len(paths))
                yield outcome
        except BrokenExecutor as error:
            raise LipreadError(
                "a worker died, perhaps for want of memory; try again with fewer --threads"
            ) from error
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


def _work(request: Request, path: Path) -> Transcript:
    return _read(request, _start_worker(request), path)


@cache
def _start_worker(request: Request) -> Reader:
    show_log()
    return request.load()


def _in_order(
    pool: Executor, work: Callable[[Item], Transcript], items: Iterable[Item], workers: int
) -> Outcomes:
    """The workers run ahead of a slow file, but not without limit."""
    waiting: deque[Future[Transcript]] = deque()
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > 16 * workers:
            yield waiting.popleft()
    yield from waiting
