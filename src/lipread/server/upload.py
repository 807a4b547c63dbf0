"""An uploaded file: receiving it, and working on it in a thread for as long as its client waits."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import IO, Any, ClassVar, TypeVar, cast, get_origin

from fastapi import Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from lipread.errors import DownloadError, LipreadError, NoFaceError, describe_invalid
from lipread.server.capacity import inlined_schema, limited
from lipread.server.refusals import Refusal
from lipread.server.service import Service

_PIECE_BYTES = 1 << 18
_SUBTYPES = {"mkv": "matroska", "mov": "quicktime"}
_OPTIONS_AS_FIELDS = {
    "--cropped": "cropped=true",
    "--modality ": "modality=",
    "--modality": "modality",
    "--speakers ": "",
    "--language": "language",
    " -m ": " model=",
}


class FormFields(BaseModel):
    """What a form holds besides its file."""

    model_config = ConfigDict(extra="forbid")
    max_field_bytes: ClassVar[int] = 1 << 15


Fields = TypeVar("Fields", bound=FormFields)
Result = TypeVar("Result")


class Upload:
    """A client's file, and the work that is done on it.

    Its bytes stay in memory or in a temporary file that has no name, so none outlasts the server.
    """

    def __init__(self, file: UploadFile, service: Service, leaving: asyncio.Task[None]) -> None:
        # The client's name for it, which is used in messages and never as a path.
        self.name = (file.filename or "the upload")[:200]
        self._file = cast(IO[bytes], _NamedFile(file.file, self.name))
        self._service, self._leaving = service, leaving

    async def run(self, work: Callable[[IO[bytes]], Result]) -> Result:
        """What `work` makes of the file, on a worker thread. It is not started if the client has left."""
        future = self._service.files.submit(work, self._file)
        self._leaving.add_done_callback(lambda _: future.cancel())
        await asyncio.wait([result := asyncio.wrap_future(future)])
        if result.cancelled():
            raise ClientDisconnect
        try:
            return result.result()
        except DownloadError as error:
            raise Refusal(503, reworded(str(error)), "model_unavailable", "model") from error
        except LipreadError as error:
            code = "no_face" if isinstance(error, NoFaceError) else "unreadable_file"
            raise Refusal(400, reworded(str(error)), code, "file") from error

    def abandon(self) -> None:
        """Have the work stop at its next checkpoint, as if the client had left."""
        self._leaving.cancel()

    def checkpoint(self, reached_s: float = 0) -> None:
        """`work` calls this as it goes, and is stopped if it is no longer wanted or the file is too long."""
        if self._leaving.done():
            raise ClientDisconnect
        if reached_s > (limit := self._service.settings.max_minutes) * 60:
            raise Refusal(413, f"{self.name}: longer than the limit of {limit:g} minutes", "too_long", "file")


class _NamedFile:
    """Readers call a file object by its `name`, which a temporary file will not let be set."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self.name = file, name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._file, attribute)


def reworded(message: str) -> str:
    """In terms of a request's fields, and not of the command line's options."""
    for option, field in _OPTIONS_AS_FIELDS.items():
        message = message.replace(option, field)
    return message


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Report what goes wrong within as a fault of this field, and not of the file."""
    try:
        yield
    except LipreadError as error:
        raise Refusal(400, reworded(str(error)), "unsupported_value", field) from error


@asynccontextmanager
async def receive_upload(
    request: Request, service: Service, schema: type[Fields]
) -> AsyncIterator[tuple[Upload, Fields]]:
    """Take in a form with a file. FastAPI itself would take it all in before a place is found for it."""
    settings = service.settings
    with service.files.place():
        bounded = limited(request, settings.max_upload_megabytes << 20, settings.idle_seconds)
        async with bounded.form(max_files=1, max_fields=256, max_part_size=schema.max_field_bytes) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise Refusal(400, "send the file as the multipart field named file", "missing_file", "file")
            fields = _parse(form, schema)
            leaving = asyncio.create_task(_until_disconnect(request))
            upload = Upload(file, service, leaving)
            try:
                yield upload, fields
            finally:
                upload.abandon()


def video_response(file: IO[bytes], kind: str) -> StreamingResponse:
    """Send a video that was made from an upload, and close it."""

    def pieces() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while piece := file.read(_PIECE_BYTES):
                yield piece

    return StreamingResponse(pieces(), media_type=f"video/{_SUBTYPES.get(kind, kind)}")


def form_body(schema: type[FormFields], file_description: str) -> dict[str, Any]:
    """The OpenAPI description of a form that `receive_upload` takes."""
    form = inlined_schema(schema)
    file = {"type": "string", "format": "binary", "description": file_description}
    form |= {
        "properties": {"file": file, **form["properties"]},
        "required": ["file", *form.get("required", ())],
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


def _parse(form: FormData, schema: type[Fields]) -> Fields:
    """Clients send a list as `name[]` again and again, and an object as `name[key]`.

    A list that is sent once, under its bare name, is left as text for its field to split.
    """
    values: dict[str, Any] = {}
    for key, value in form.multi_items():
        name = key.partition("[")[0]
        is_list = name in schema.model_fields and get_origin(schema.model_fields[name].annotation) is list
        if is_list and (key != name or len(form.getlist(name)) > 1 or f"{name}[]" in form):
            values.setdefault(name, []).append(value)
        elif name != "file":
            values[name] = value
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            message = f"{name}: not a field that this server takes; /docs lists them"
            raise Refusal(400, message, "unknown_parameter", name) from error
        raise Refusal(400, describe_invalid(error), "invalid_value", name) from error


async def _until_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
