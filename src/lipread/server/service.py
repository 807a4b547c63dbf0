"""What the routes share: the served models, the phrase book and the threads."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from lipread.errors import LipreadError
from lipread.pipeline.reader import Reader
from lipread.server.capacity import Pool
from lipread.server.phrase_store import PhraseStore
from lipread.server.refusals import Refusal
from lipread.server.settings import ServerSettings

FIRST_MODEL = "whisper-1"
PHRASES = "phrases"


class Service:
    def __init__(
        self, readers: Sequence[tuple[str, Reader]], store: PhraseStore, settings: ServerSettings
    ) -> None:
        self.readers, self.store, self.settings = dict(readers), store, settings
        if len(self.readers) < len(readers) or {FIRST_MODEL, PHRASES} & set(self.readers):
            raise LipreadError(
                f"each served model needs a name of its own, other than {FIRST_MODEL} and {PHRASES}; "
                "a folder is served under its last name"
            )
        self.files = Pool(settings.workers, settings.workers + settings.queue, "files")
        self.streams = Pool(settings.streams, settings.streams, "live streams")

    def reader(self, name: str) -> Reader:
        first = next(iter(self.readers.values()))
        known = {**self.readers, PHRASES: first.with_recogniser(self.store), FIRST_MODEL: first}
        if name not in known:
            raise Refusal(404, f"no such model here; use {', '.join(known)}", "model_not_found", "model")
        return known[name]

    def close(self) -> None:
        self.files.close()
        self.streams.close()


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
