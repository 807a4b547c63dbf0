"""Every error leaves the server in the shape that OpenAI's clients expect."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lipread.errors import LipreadError

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ErrorDetail(BaseModel):
    """What went wrong. param names the field at fault, if one is."""

    message: str
    type: str
    param: str | None
    code: str | None


class Error(BaseModel):
    """The body of every refusal."""

    error: ErrorDetail


class Refusal(Exception):
    """A request that is answered with an error."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """The refusal that stands for any exception."""
        match error:
            case Refusal():
                return error
            case LipreadError():
                return cls(400, str(error))
            case HTTPException():
                return cls(error.status_code, error.detail)
            case RequestValidationError():
                first = error.errors()[0]
                name = ".".join(part for part in first["loc"][1:] if isinstance(part, str)) or first["loc"][0]
                return cls(400, f"{name}: {first['msg']}", param=name)
            # Older releases of Starlette let this through.
            case FormParserError():
                return cls(400, "the form cannot be parsed")
            case ClientDisconnect():
                return cls(400, "the client went away")
            case OSError(strerror=str(cause)):
                return cls(500, f"the server could not use its disk: {cause}")
        return cls(500, "the server failed; its log says why")

    def body(self) -> dict[str, Any]:
        """Its `Error`, as JSON."""
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return Error(
            error=ErrorDetail(message=str(self), type=kind, param=self.param, code=self.code)
        ).model_dump()

    def response(self) -> JSONResponse:
        """Its answer over HTTP."""
        return JSONResponse(self.body(), self.status, _HEADERS.get(self.status))


def answer_errors(app: FastAPI) -> None:
    """Have the application answer every exception as a refusal."""

    async def answer(request: Request, error: Exception) -> JSONResponse:
        return Refusal.of(error).response()

    foreseen = Refusal, LipreadError, HTTPException, RequestValidationError, ClientDisconnect, OSError
    for kind in (*foreseen, FormParserError, Exception):
        app.add_exception_handler(kind, answer)
