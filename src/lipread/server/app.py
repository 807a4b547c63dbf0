"""The application: its routes, its guard and the page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

import lipread
from lipread.server import live, models, phrases, previews, subtitles, transcriptions
from lipread.server.guard import Guard
from lipread.server.refusals import Error, Refusal, answer_errors
from lipread.server.service import Served, Service
from lipread.server.settings import ServerSettings

_PAGE = Path(__file__).with_name("page")
_FILES = {
    **{path.name: path for path in _PAGE.iterdir()},
    "": _PAGE / "index.html",
    "docs": _PAGE / "docs.html",
    "sample.mp4": lipread.SAMPLE,
}
# Windows takes its table of types from the registry, where scripts are often plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# This only describes the token. The guard checks it.
_TOKEN = HTTPBearer(
    scheme_name="token",
    description="If the server was started with --token, every route under /v1 needs it, "
    "in the header Authorization: Bearer TOKEN.",
    auto_error=False,
)

router = APIRouter()


class Health(BaseModel):
    """The answer to a health check."""

    status: Literal["ok"] = "ok"
    files: int = Field(description="Arriving, waiting or being read.")
    streams: int


@router.get("/health")
async def health(service: Served) -> Health:
    """Whether the server is up, and how many files and live streams it has in hand. Needs no token."""
    return Health(files=service.files.taken, streams=service.streams.taken)


@router.get("/", include_in_schema=False)
@router.get("/{name}", include_in_schema=False)
async def page(name: str = "") -> FileResponse:
    """One of the page's own files."""
    if name not in _FILES:
        raise Refusal(404, "Not Found")
    return FileResponse(_FILES[name], media_type=_TYPES.get(_FILES[name].suffix))


def create_app(service: Service) -> FastAPI:
    """The application that serves these models."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    # FastAPI's own documentation pages load their scripts from another site, so /docs is ours.
    app = FastAPI(
        title="lipread",
        version=version("lipread"),
        description=_limits(service.settings),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.service = service
    app.add_middleware(Guard, settings=service.settings)
    if origins := service.settings.allowed_origins:
        # Outside the guard, since a browser's preflight has no token, and a refusal must be readable too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", transcriptions.ADVICE_HEADER],
        )
    answer_errors(app)
    for module in (transcriptions, subtitles, previews, models, phrases):
        app.include_router(module.router, dependencies=[Depends(_TOKEN)], responses={"4XX": {"model": Error}})
    app.include_router(live.router)
    app.include_router(router)
    return app


def _limits(settings: ServerSettings) -> str:
    return (
        f"A file may be up to {settings.max_upload_megabytes} MB and {settings.max_minutes:g} minutes long. "
        f"This server reads {settings.workers} at once, and lets {settings.queue} more arrive or wait. "
        f"It takes {settings.streams} live streams at once. "
        f"A client that sends nothing for {settings.idle_seconds:g} seconds loses its place."
    )
