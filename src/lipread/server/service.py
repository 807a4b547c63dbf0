"""What the routes share: the served models, the phrase book and the threads."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from lipread.errors import LipreadError
from lipread.pipeline.reader import Reader
from lipread.server.capacity import Pool
from lipread.server.phrase_store import PhraseStore
from lipread.server.recording import BookRecogniser
from lipread.server.refusals import Refusal
from lipread.server.settings import ServerSettings

FIRST_MODEL = "whisper-1"
# The names that OpenAI's clients send. Each stands for the first served model.
ALIASES = (
    FIRST_MODEL,
    "gpt-transcribe",
    "gpt-4o-transcribe",
    "gpt-4o-transcribe-diarize",
    "gpt-4o-mini-transcribe",
    "gpt-4o-mini-transcribe-2025-12-15",
)
PHRASES = "phrases"


class Service:
    """The state of one server."""

    def __init__(
        self, readers: Sequence[tuple[str, Reader]], store: PhraseStore, settings: ServerSettings
    ) -> None:
        self.readers, self.store, self.settings = dict(readers), store, settings
        if len(self.readers) < len(readers) or {*ALIASES, PHRASES} & set(self.readers):
            raise LipreadError(
                f"each served model needs a name of its own, other than {PHRASES} and OpenAI's names; "
                "a folder is served under its last name"
            )
        # A reader that chooses between two models also serves each under its own name.
        for _, reader in readers:
            for part in reader.recogniser.spec.parts or ():
                self.readers.setdefault(part.spec.name, reader.with_recogniser(part))
        self.files = Pool(settings.workers, settings.workers + settings.queue, "files")
        self.streams = Pool(settings.streams, settings.streams, "live streams")

    @property
    def names(self) -> list[str]:
        """Every name that a request may give as its model."""
        return [*self.readers, PHRASES, *ALIASES]

    def reader(self, name: str, min_confidence: float | None = None) -> Reader:
        """The reader that a request names."""
        if name not in self.names:
            served = ", ".join([*self.readers, PHRASES])
            raise Refusal(404, f"no such model here; use {served}", "model_not_found", "model")
        first = next(iter(self.readers.values()))
        if name == PHRASES:
            return first.with_recogniser(BookRecogniser(self.store), min_confidence)
        reader = self.readers.get(name, first)
        return reader.with_recogniser(reader.recogniser, min_confidence)

    def close(self) -> None:
        """Drop the work that is waiting."""
        self.files.close()
        self.streams.close()


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
