"""Letting the stages of a pipeline run side by side."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def prefetch(
    items: Iterator[Item], batch: int, size: Callable[[Item], float], ahead: int = 1
) -> Generator[Item]:
    """Have a thread keep `ahead` batches ready, whose items' sizes add up to `batch`. Closing stops it."""

    def take() -> list[Item]:
        taken, total = [], 0.0
        for item in items:
            taken.append(item)
            if (total := total + size(item)) >= batch:
                break
        return taken

    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(take) for _ in range(ahead))
        while ready := coming.popleft().result():
            coming.append(pool.submit(take))
            yield from ready
    finally:
        pool.shutdown(cancel_futures=True)
