"""One way to spread work, over this machine's cores or over a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from lipread.errors import LipreadError, needs_extra

log = logging.getLogger(__name__)

Argument = TypeVar("Argument")
Result = TypeVar("Result")

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Pool:
    """Workers that take jobs. The function that opens one also stops the jobs that are left in it."""

    executor: Executor | None  # without one, the work is done in this thread
    size: Callable[[], int]  # a cluster may grow as it works
    deaths: type[Exception] = BrokenExecutor

    def map(self, work: Callable[[Argument], Result], jobs: Iterable[Argument]) -> Iterator[Result]:
        """Results as they finish. Only a few jobs are in flight, however many there are."""
        if self.executor is None:
            yield from map(work, jobs)
            return
        waiting = iter(jobs)
        running: set[Future[Result]] = set()
        try:
            while True:
                room = max(3 * max(self.size(), 1) - len(running), 0)
                running.update(self.executor.submit(work, job) for job in islice(waiting, room))
                if not running:
                    return
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in finished)
        except self.deaths as error:
            raise LipreadError(
                "a worker died, perhaps for want of memory; run the same command again, with fewer workers"
            ) from error


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_pool(workers: int) -> Iterator[Pool]:
    """A pool of threads. A lone worker is this thread, so that Ctrl-C stops it wherever it is."""
    executor = ThreadPoolExecutor(workers)
    try:
        yield Pool(executor if workers > 1 else None, lambda: workers)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def local_pool(workers: int) -> Iterator[Pool]:
    """A pool of processes on this machine. A lone worker is this thread."""
    if workers == 1:
        yield Pool(None, lambda: 1)
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as executor:
        try:
            yield Pool(executor, lambda: workers)
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    """A pool of the workers of the Dask scheduler at this address."""
    with needs_extra("cluster", "preparing on a cluster"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LipreadError(f"{address}: no Dask scheduler answers there ({error})") from error
    with client:
        if not client.nthreads():
            log.info("waiting for workers to join %s", address)
        executor = client.get_executor(pure=False)
        try:
            yield Pool(executor, lambda: sum(client.nthreads().values()), KilledWorker)
        finally:
            executor.shutdown(wait=False)


def _start_worker() -> None:
    import cv2

    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
