"""Bounds on the work, the bytes and the waiting that clients can ask for."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.types import Message

from lipread.errors import describe_invalid
from lipread.server.refusals import Refusal

Result = TypeVar("Result")
Body = TypeVar("Body", bound=BaseModel)


class Pool:
    """A fixed set of threads, and a number of places for the clients that use them or wait for them."""

    def __init__(self, threads: int, places: int, what: str) -> None:
        self._executor = ThreadPoolExecutor(threads)
        self._places, self._what = places, what
        self.taken = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold one of the places, or refuse the client if none is free."""
        if self.taken >= self._places:
            raise Refusal(429, f"the server is busy with {self.taken} {self._what}; try again", "server_busy")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    def submit(self, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Start work when a thread is free."""
        return self._executor.submit(work, *arguments)

    def run(self, work: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
        """The same, to be awaited."""
        return asyncio.wrap_future(self.submit(work, *arguments))

    def close(self) -> None:
        """Drop the work that is waiting."""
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


async def receive_json(request: Request, schema: type[Body], max_bytes: int, idle_seconds: float) -> Body:
    """Take in a JSON body. FastAPI itself would take one of any length."""
    try:
        return schema.model_validate_json(await limited(request, max_bytes, idle_seconds).body())
    except ValidationError as error:
        raise Refusal(400, describe_invalid(error)) from error


def json_body(schema: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI description of a body that `receive_json` takes."""
    content = {"application/json": {"schema": inlined_schema(schema)}}
    return {"requestBody": {"required": True, "content": content}}


def inlined_schema(schema: type[BaseModel]) -> dict[str, Any]:
    """A model's JSON schema with its parts in place, since FastAPI does not know of them."""
    described = schema.model_json_schema()
    parts = described.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            named = parts[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
            return {key: inlined(value) for key, value in named.items()}
        return list(map(inlined, node)) if isinstance(node, list) else node

    return dict(inlined(described))
