"""The application: its routes, its guard and the page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.responses import FileResponse

import lipread
from lipread.server import live, phrases, transcriptions
from lipread.server.guard import Guard
from lipread.server.refusals import Refusal, answer_errors
from lipread.server.service import Served, Service

_PAGE = Path(__file__).with_name("page")
_FILES = {
    **{path.name: path for path in _PAGE.iterdir()},
    "": _PAGE / "index.html",
    "docs": _PAGE / "docs.html",
    "sample.mp4": lipread.SAMPLE,
}
# Windows takes its table of types from the registry, where scripts are often plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

router = APIRouter()


@router.get("/health")
async def health(service: Served) -> dict[str, Any]:
    """Whether the server is up, and how many files and live streams it has in hand. Needs no token."""
    return {"status": "ok", "files": service.files.taken, "streams": service.streams.taken}


@router.get("/v1/models")
async def list_models(service: Served) -> dict[str, Any]:
    """The models that a request may name, besides `phrases` and `whisper-1`."""
    models = [
        {
            "id": name,
            "object": "model",
            "created": 0,
            "owned_by": "lipread",
            "domain": reader.recogniser.spec.domain,
        }
        for name, reader in service.readers.items()
    ]
    return {"object": "list", "data": models}


@router.get("/", include_in_schema=False)
@router.get("/{name}", include_in_schema=False)
async def page(name: str = "") -> FileResponse:
    if name not in _FILES:
        raise Refusal(404, "Not Found")
    return FileResponse(_FILES[name], media_type=_TYPES.get(_FILES[name].suffix))


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    # FastAPI's own documentation pages load their scripts from another site, so /docs is ours.
    app = FastAPI(
        title="lipread", version=version("lipread"), docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.state.service = service
    app.add_middleware(Guard, settings=service.settings)
    answer_errors(app)
    for routes in (transcriptions.router, live.router, phrases.router, router):
        app.include_router(routes)
    return app
