"""Letting the stages of a pipeline run side by side."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetch(items: Iterator[Item], batch: int) -> Generator[Item]:
    """Have a thread work one batch ahead. Closing the generator stops it."""

    def take() -> list[Item]:
        return list(islice(items, batch))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(take)
        while ready := coming.result():
            coming = pool.submit(take)
            yield from ready


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Future[Result]]:
    """Work on several items at once, but never far ahead of the caller."""
    pool = ThreadPoolExecutor(workers)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 8 * workers:
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
