"""Reading many files at once: on threads, in processes or on a Dask cluster."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TypeVar

from lipread.cli.console import interruptible, progress, report, say, show_log
from lipread.cli.inputs import InputFile
from lipread.cli.origins import Origin, read_origins, record_origin
from lipread.cli.reading import Request
from lipread.errors import DownloadError, LipreadError
from lipread.files import check_output
from lipread.pipeline.reader import FileOptions, Reader
from lipread.pipeline.transcription import Progress
from lipread.runtime.onnx_session import default_threads
from lipread.runtime.workers import cluster_pool, local_pool, thread_pool
from lipread.zoo.loading import model_bytes
from lipread.zoo.releases import watching_downloads

Result = TypeVar("Result")
# Reads one file. It must be a module's function, or a partial of one, to be sent to a worker.
Task = Callable[[Reader, Path, FileOptions], Result]

# Threads start at once and share one model, but face tracking makes them queue for the interpreter.
# Processes repay their start from this many files, if the model is small enough for each to hold it.
MANY_FILES = 40
SMALL_MODEL_BYTES = 300_000_000


def read_all(
    request: Request,
    task: Task[Result],
    inputs: Sequence[InputFile],
    outputs: Sequence[Path | None],
    deliver: Callable[[Result, Path, Path | None], None],
    *,
    overwrite: bool,
    scheduler: str | None,
) -> bool:
    """Read each input whose output is free, and `deliver` its result with its input and its output.

    An input that fails is named, and the others are still done. Returns whether none failed.
    """
    wanted, failed = _unwritten(inputs, outputs, overwrite)
    cores = request.threads or default_threads()
    workers = max(min(cores, len(wanted)), 1)
    request = replace(request, threads=1 if scheduler else cores // workers)
    paths = {number: inputs[number].path for number in wanted}
    with (
        interruptible(),
        progress("reading") as show,
        closing(_results(request, task, paths, workers, scheduler, show)) as results,
    ):
        for number, result in results if any(outputs) else _in_order(results, wanted):
            try:
                if isinstance(result, Exception):
                    raise result
                deliver(result, inputs[number].path, outputs[number])
                if (output := outputs[number]) is not None:
                    record_origin(output, inputs[number].path, create=len(inputs) > 1 or inputs[0].in_folder)
            except DownloadError:
                raise  # no fault of this file, and the next would meet it too
            except (LipreadError, OSError) as error:
                report(error)
                failed = True
    return not failed


def _unwritten(
    inputs: Sequence[InputFile], outputs: Sequence[Path | None], overwrite: bool
) -> tuple[list[int], bool]:
    """The inputs to do, and whether any was refused. To find a folder partly done is to resume it."""
    wanted, refused, origins = [], False, cache(read_origins)
    for number, (file, output) in enumerate(zip(inputs, outputs, strict=True)):
        try:
            if output is not None:
                check_output(output, overwrite)
            wanted.append(number)
        except LipreadError as error:
            assert output is not None
            origin = origins(output.parent).get(output.name)
            if origin and origin.fingerprint != Origin.of(file.path).fingerprint:
                report(LipreadError(f"{file.path}: changed since {output} was written; add --overwrite"))
            elif file.in_folder and output.is_file():
                say(f"{output}: already there, and kept; --overwrite would replace it")
                continue
            else:
                report(error)
            refused = True
    return wanted, refused


def _results(
    request: Request,
    task: Task[Result],
    paths: dict[int, Path],
    workers: int,
    scheduler: str | None,
    show: Progress,
) -> Generator[tuple[int, Result | Exception]]:
    """As they finish. Closing this stops the files under way."""
    if not paths:
        return
    reader = request.load()
    many = workers > 1 and len(paths) >= MANY_FILES
    if scheduler or (many and request.device == "cpu" and model_bytes(request.model) <= SMALL_MODEL_BYTES):
        if scheduler:
            request, paths = request.anywhere(), {number: path.absolute() for number, path in paths.items()}
        with cluster_pool(scheduler) if scheduler else local_pool(workers) as pool:
            for done, result in enumerate(pool.map(partial(_work, request, task), paths.items()), 1):
                show(done, len(paths))
                yield result
        return
    meter = _Meter(len(paths), show)
    with thread_pool(workers) as pool:
        work = partial(_read_metered, request, task, reader, meter)
        try:
            yield from pool.map(work, paths.items())
        finally:
            meter.cancelled = True


class _Cancelled(Exception):
    pass


class _Meter:
    """Adds up the progress of files that threads are reading. Here too they learn that they should stop."""

    def __init__(self, files: int, show: Progress) -> None:
        self.cancelled, self._files, self._show = False, files, show
        self._shares: dict[int, float] = {}
        self._total, self._lock = 0.0, threading.Lock()

    def stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise _Cancelled

    def advance(self, number: int, done: float, total: float | None) -> None:
        self.stop_if_cancelled()
        with self._lock:
            share = min(done / total, 1) if total else 0
            self._total += share - self._shares.get(number, 0)
            self._shares[number] = share
            self._show(self._total, self._files if total or self._files > 1 else None)


def _read(
    request: Request,
    task: Task[Result],
    reader: Reader,
    numbered: tuple[int, Path],
    advance: Progress | None = None,
) -> tuple[int, Result | Exception]:
    number, path = numbered
    try:
        if path.is_dir():
            raise LipreadError(f"{path}: there is nothing to read in this folder")
        return number, task(reader, path, request.file_options(advance))
    except (LipreadError, OSError) as error:
        return number, error


def _read_metered(
    request: Request, task: Task[Result], reader: Reader, meter: _Meter, numbered: tuple[int, Path]
) -> tuple[int, Result | Exception]:
    with watching_downloads(lambda name, done, size: meter.stop_if_cancelled()):
        result = _read(request, task, reader, numbered, partial(meter.advance, numbered[0]))
    meter.advance(numbered[0], 1, 1)
    return result


def _work(request: Request, task: Task[Result], numbered: tuple[int, Path]) -> tuple[int, Result | Exception]:
    return _read(request, task, _worker_reader(request), numbered)


@lru_cache(maxsize=1)
def _worker_reader(request: Request) -> Reader:
    show_log()
    return request.load()


def _in_order(results: Iterator[tuple[int, Result]], numbers: Sequence[int]) -> Iterator[tuple[int, Result]]:
    early: dict[int, Result] = {}
    for number in numbers:
        while number not in early:
            early.update([next(results)])
        yield number, early.pop(number)
