"""Letting the stages of a pipeline run side by side."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def prefetch(items: Iterator[Item], batch: int) -> Generator[Item]:
    """Have a thread work one batch ahead. Closing the generator stops it."""

    def take() -> list[Item]:
        return list(islice(items, batch))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(take)
        while ready := coming.result():
            coming = pool.submit(take)
            yield from ready
