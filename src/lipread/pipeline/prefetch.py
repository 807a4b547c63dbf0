"""Letting the stages of a pipeline run side by side."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def prefetch(
    items: Iterator[Item], batch: int, size: Callable[[Item], float] = lambda item: 1
) -> Generator[Item]:
    """Have a thread work one batch ahead, whose items' sizes add up to `batch`. Closing stops it."""

    def take() -> list[Item]:
        taken, total = [], 0.0
        for item in items:
            taken.append(item)
            if (total := total + size(item)) >= batch:
                break
        return taken

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(take)
        while ready := coming.result():
            coming = pool.submit(take)
            yield from ready
