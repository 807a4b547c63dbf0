"""An uploaded file: receiving it, working on it in a thread, and deleting it whatever happens."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, get_origin

from fastapi import Request
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from lipread.errors import DownloadError, LipreadError, NoFaceError, describe_invalid
from lipread.server.capacity import limited
from lipread.server.refusals import Refusal
from lipread.server.service import Service

_OPTIONS_AS_FIELDS = {
    "--cropped": "cropped=true",
    "--modality ": "modality=",
    "--modality": "modality",
    "--language": "language",
    "-m grid": "model=grid",
}


class FormFields(BaseModel):
    """What a form holds besides its file."""

    model_config = ConfigDict(extra="forbid")


Fields = TypeVar("Fields", bound=FormFields)
Result = TypeVar("Result")


class Upload:
    def __init__(self, file: UploadFile, service: Service, leaving: asyncio.Task[None]) -> None:
        # The client's name for it, which is used in messages and never as a path.
        self.name = (file.filename or "the upload")[:200]
        self._file, self._service, self._leaving = file, service, leaving
        descriptor, name = tempfile.mkstemp(prefix="lipread-")
        os.close(descriptor)
        self._path = Path(name)

    async def run(self, work: Callable[[Path], Result]) -> Result:
        """What `work` makes of the file. If the client leaves first, this does not wait for the thread."""
        result: asyncio.Future[Result] = self._service.files.run(self._work, work)
        try:
            await asyncio.wait([result, self._leaving], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise ClientDisconnect
            return result.result()
        finally:
            result.cancel()

    def checkpoint(self, reached_s: float = 0) -> None:
        """`work` calls this as it goes, and is stopped if it is no longer wanted or the file is too long."""
        if self._leaving.done():
            raise ClientDisconnect
        if reached_s > (limit := self._service.settings.max_minutes) * 60:
            raise Refusal(413, f"{self.name}: longer than the limit of {limit:g} minutes", "too_long", "file")

    def reworded(self, message: str) -> str:
        """In terms of the request, and not of the command line or the server's disk."""
        for option, field in _OPTIONS_AS_FIELDS.items():
            message = message.replace(option, field)
        return message.replace(str(self._path), self.name)

    def delete(self) -> None:
        # Windows refuses while the file is open, and the thread then deletes it when it has stopped.
        with suppress(OSError):
            self._path.unlink()

    def _work(self, work: Callable[[Path], Result]) -> Result:
        try:
            # This mode never makes a file, so one that was deleted stays deleted.
            with self._path.open("r+b") as copy:
                shutil.copyfileobj(self._file.file, copy)
            return work(self._path)
        except DownloadError as error:
            raise Refusal(503, self.reworded(str(error)), "model_unavailable", "model") from error
        except LipreadError as error:
            code = "no_face" if isinstance(error, NoFaceError) else "unreadable_file"
            raise Refusal(400, self.reworded(str(error)), code, "file") from error
        finally:
            self.delete()


@asynccontextmanager
async def receive_upload(
    request: Request, service: Service, schema: type[Fields]
) -> AsyncIterator[tuple[Upload, Fields]]:
    """The form is parsed here, because FastAPI would take it all in before a place is found for it."""
    settings = service.settings
    with service.files.place():
        bounded = limited(request, settings.max_upload_megabytes << 20, settings.idle_seconds)
        async with bounded.form(max_files=1, max_fields=64, max_part_size=1 << 15) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise Refusal(400, "send the file as the multipart field named file", "missing_file", "file")
            fields = _parse(form, schema)
            leaving = asyncio.create_task(_until_disconnect(request))
            upload = Upload(file, service, leaving)
            try:
                yield upload, fields
            finally:
                leaving.cancel()
                upload.delete()


def form_body(schema: type[FormFields], file_description: str) -> dict[str, Any]:
    """The OpenAPI description of a form that `receive_upload` takes."""
    form = schema.model_json_schema()
    file = {"type": "string", "format": "binary", "description": file_description}
    form |= {"properties": {"file": file, **form["properties"]}, "required": ["file"]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


def _parse(form: FormData, schema: type[Fields]) -> Fields:
    """Clients send a list as `name[]` again and again, and an object as `name[key]`."""
    values: dict[str, Any] = {}
    for key, value in form.multi_items():
        name = key.partition("[")[0]
        if name in schema.model_fields and get_origin(schema.model_fields[name].annotation) is list:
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
        raise Refusal(400, describe_invalid(error), param=name) from error


async def _until_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
