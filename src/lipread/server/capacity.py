"""Bounds on the work, the bytes and the waiting that clients can ask for."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import Request
from starlette.types import Message

from lipread.server.refusals import Refusal

Result = TypeVar("Result")


class Pool:
    """A fixed set of threads, and a number of places for the clients that use them or wait for them."""

    def __init__(self, threads: int, places: int, what: str) -> None:
        self._executor = ThreadPoolExecutor(threads)
        self._places, self._what = places, what
        self.taken = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self._places:
            raise Refusal(429, f"the server is busy with {self.taken} {self._what}; try again", "server_busy")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    def run(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._executor.submit(work, *arguments))

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


def limited(request: Request, max_bytes: int, idle_seconds: float) -> Request:
    """The same request, whose body is refused once it is too long or stalls."""
    received = 0

    def check(size: int) -> None:
        if size > max_bytes:
            raise Refusal(413, f"the request is larger than the limit of {max_bytes >> 20} MB", "too_large")

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(idle_seconds):
                message = await request.receive()
        except TimeoutError:
            raise Refusal(408, f"nothing arrived for {idle_seconds:g} seconds", "timeout") from None
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
