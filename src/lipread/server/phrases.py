"""The routes that show and change the served phrase book."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from lipread.errors import LipreadError
from lipread.phrases.book import PhraseBook
from lipread.phrases.enrolment import find_doubts
from lipread.server.capacity import json_body, limited, receive_json
from lipread.server.phrase_store import PhraseStore, TakeName, Undo, add_once, checked_take, merge
from lipread.server.refusals import Refusal
from lipread.server.service import Served
from lipread.server.upload import FormFields, form_body, receive_upload

router = APIRouter(prefix="/v1/phrases")

Text = Annotated[str, Query(description="The phrase.")]
_MAX_TAKE_BYTES = 4 << 20
_BINARY = {"schema": {"type": "string", "format": "binary"}}


class Phrase(BaseModel):
    phrase: str
    takes: int


class Book(BaseModel):
    phrases: list[Phrase]
    takes: list[TakeName] = Field(description="Every take, oldest first within its phrase.")
    frame_rate: int = Field(description="Of the takes.")


class ChangedBook(Book):
    undo: Undo = Field(description="Post it to /v1/phrases/undo to reverse this change.")
    doubt: str | None = Field(None, description="After a take is added: why it may be a bad one.")
    lookalike: str | None = Field(
        None, description="After a take is added: a phrase that looks like its own."
    )


def _listing(store: PhraseStore) -> Book:
    book = store.book()
    return Book(
        phrases=[Phrase(phrase=text, takes=len(takes)) for text, takes in book.phrases.items()],
        takes=[TakeName(phrase=text, id=take.id) for text, takes in book.phrases.items() for take in takes],
        frame_rate=book.frame_rate,
    )


def _changed(
    store: PhraseStore, undo: Undo, lookalike: str | None = None, doubt: str | None = None
) -> ChangedBook:
    return ChangedBook(**dict(_listing(store)), undo=undo, lookalike=lookalike, doubt=doubt)


@router.get("")
def list_phrases(service: Served) -> Book:
    """The enrolled phrases and their takes."""
    return _listing(service.store)


@router.post("", openapi_extra={"requestBody": {"content": {"image/jpeg": _BINARY}}})
async def add_take(
    request: Request,
    service: Served,
    phrase: Text,
    take: Annotated[str, Query(description="A recent caption's take, if its image is not the body.")] = "",
) -> ChangedBook:
    """Keep a take from /v1/live, for a new or an enrolled phrase."""
    store = service.store
    image = await limited(request, _MAX_TAKE_BYTES, service.settings.idle_seconds).body()

    def keep() -> ChangedBook:
        kept = checked_take(image, store.book()) if image else store.held(take)
        undo = store.change(lambda book: add_once(book, phrase, kept))
        recogniser, stored = store.recogniser(), store.book().spelling(phrase)
        lookalike = recogniser.lookalike(stored) if recogniser and stored in recogniser.phrases else None
        return _changed(store, undo, lookalike, find_doubts(store.book(), [(stored, kept)]).get(kept))

    return await run_in_threadpool(keep)


@router.patch("")
def rename_phrase(
    service: Served, phrase: Text, to: Annotated[str, Query(description="Its new wording.")]
) -> ChangedBook:
    """Reword a phrase, keeping its takes."""
    return _changed(service.store, service.store.change(lambda book: book.rename(phrase, to)))


@router.delete("")
def remove_phrase(
    service: Served,
    phrase: Text,
    take_id: Annotated[str | None, Query(description="Only the take with this id.")] = None,
    take: Annotated[int | None, Query(description="Only the take in this place; 1 is the oldest.")] = None,
) -> ChangedBook:
    """Remove a phrase, or one take of it."""
    if take is not None and take_id is not None:
        raise Refusal(400, "give take or take_id, not both", param="take")

    def remove(book: PhraseBook) -> None:
        if take_id is not None and all(each.id != take_id for each in book.phrases.get(phrase, ())):
            raise Refusal(404, "that take was already removed or moved", "take_not_found", "take_id")
        book.remove(phrase, take if take_id is None else take_id)

    return _changed(service.store, service.store.change(remove))


@router.post("/undo", openapi_extra=json_body(Undo))
async def undo_change(request: Request, service: Served) -> ChangedBook:
    """Reverse a change, given the `undo` of its answer."""
    store, settings = service.store, service.settings
    undo = await receive_json(request, Undo, settings.max_upload_megabytes << 20, settings.idle_seconds)
    return await run_in_threadpool(lambda: _changed(store, store.change(undo.apply)))


@router.get(
    "/takes/{take_id}", response_class=Response, responses={200: {"content": {"image/jpeg": _BINARY}}}
)
def get_take(service: Served, take_id: str) -> Response:
    """A take's square mouth crops, one above another."""
    for takes in service.store.book().phrases.values():
        for take in takes:
            if take.id == take_id:
                return Response(take.jpeg, media_type="image/jpeg")
    raise Refusal(404, "the book has no such take", "take_not_found", "take_id")


@router.get("/book", response_class=Response, responses={200: {"content": {"application/zip": _BINARY}}})
def download_book(service: Served) -> Response:
    """The book's file, as `lipread phrases` reads it."""
    if not service.store.book().phrases:
        raise Refusal(404, "the phrase book is empty", "empty_book")
    return Response(service.store.path.read_bytes(), media_type="application/zip")


@router.post("/book", openapi_extra=form_body(FormFields, "A phrase book."))
async def load_book(request: Request, service: Served) -> ChangedBook:
    """Add the phrases and takes of a book to this one. Nothing is replaced."""
    store = service.store
    async with receive_upload(request, service, FormFields) as (upload, _):
        other = await upload.run(_read_book)
    return await run_in_threadpool(lambda: _changed(store, store.change(lambda book: merge(book, other))))


def _read_book(file: IO[bytes]) -> PhraseBook:
    with TemporaryDirectory(prefix="lipread-") as folder:
        with (path := Path(folder, "book")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            return PhraseBook.read(path)
        except LipreadError as error:
            raise LipreadError(str(error).replace(str(path), file.name)) from error
