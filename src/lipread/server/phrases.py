"""The routes that show and change the served phrase book."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Base64Bytes, BaseModel, Field

from lipread.errors import LipreadError
from lipread.phrases.book import PhraseBook, PhraseExistsError, UnreadableBookError, clean_phrase
from lipread.phrases.enrolment import find_doubts
from lipread.server.capacity import json_body, limited, receive_json
from lipread.server.phrase_store import PhraseStore, TakeName, Undo, add_once, checked_take
from lipread.server.refusals import Refusal
from lipread.server.service import Served
from lipread.server.upload import FormFields, form_body, receive_upload

router = APIRouter(prefix="/v1/phrases")

Text = Annotated[str, Query(description="The phrase.")]
_MAX_TAKE_BYTES = 4 << 20
_BINARY = {"schema": {"type": "string", "format": "binary"}}


class Phrase(BaseModel):
    """A phrase, and its number of takes."""

    phrase: str
    takes: int


class Removed(BaseModel):
    """Takes of one phrase that went to the bin together."""

    phrase: str
    ids: list[str]


class Book(BaseModel):
    """What the book holds."""

    phrases: list[Phrase]
    takes: list[TakeName] = Field(description="Every take, oldest first within its phrase.")
    bin: list[Removed] = Field(description="What was removed, oldest first.")
    frame_rate: int = Field(description="Of the takes.")


class ChangedBook(Book):
    """What the book holds after a change."""

    undo: Undo = Field(description="Post it to /v1/phrases/undo to reverse this change.")
    doubt: str | None = Field(None, description="After a take is added: why it may be a bad one.")
    resembles: str | None = Field(None, description="The phrase that a doubted take seems to be, if any.")
    lookalike: str | None = Field(
        None, description="After a take is added: a phrase that looks like its own."
    )
    kept_aside: str | None = Field(
        None, description="After a book is loaded over a damaged one: the name that that file now has."
    )


class UnsavedTake(BaseModel):
    """A take that a client holds."""

    phrase: str
    image: Base64Bytes = Field(description="As in its caption.")


class Unsaved(BaseModel):
    """Takes that a client holds, because the book would not take them."""

    takes: list[UnsavedTake] = Field(max_length=500)


def _listing(store: PhraseStore) -> Book:
    book = store.book()
    return Book(
        phrases=[Phrase(phrase=text, takes=len(takes)) for text, takes in book.phrases.items()],
        takes=[TakeName(phrase=text, id=take.id) for text, takes in book.phrases.items() for take in takes],
        bin=[Removed(phrase=text, ids=[take.id for take in takes]) for text, takes in book.bin],
        frame_rate=book.frame_rate,
    )


def _changed(store: PhraseStore, undo: Undo, **remarks: str | None) -> ChangedBook:
    return ChangedBook.model_validate({**dict(_listing(store)), **remarks, "undo": undo})


@router.get("")
def list_phrases(service: Served) -> Book:
    """The enrolled phrases, their takes, and the bin."""
    return _listing(service.store)


@router.post("", openapi_extra={"requestBody": {"content": {"image/jpeg": _BINARY}}})
async def add_take(
    request: Request,
    service: Served,
    phrase: Text,
    take: Annotated[str, Query(description="A recent caption's take, if its image is not the body.")] = "",
    beside: Annotated[str, Query(description="An older take of the phrase, in case it was reworded.")] = "",
) -> ChangedBook:
    """Keep a take from /v1/live, for a new or an enrolled phrase. Sent twice, it is kept once."""
    store = service.store
    image = await limited(request, _MAX_TAKE_BYTES, service.settings.idle_seconds).body()

    def keep() -> ChangedBook:
        kept = checked_take(image, store.book()) if image else store.held(take)
        store.change(lambda book: add_once(book, phrase, kept, beside))
        book, recogniser = store.book(), store.recogniser()
        stored = book.phrase_of(kept) or phrase
        lookalike = recogniser.lookalike(stored) if recogniser and stored in recogniser.phrases else None
        doubt, resembles = find_doubts(book, [(stored, kept)]).get(kept, (None, None))
        # The answer to a second try is that of the first, which may have been lost.
        undo = Undo(remove=[TakeName(phrase=stored, id=kept.id)], restore=[])
        return _changed(store, undo, lookalike=lookalike, doubt=doubt, resembles=resembles)

    return await run_in_threadpool(keep)


@router.patch("")
def rename_phrase(
    service: Served,
    phrase: Text,
    to: Annotated[str, Query(description="Its new wording.")],
    merge: Annotated[bool, Query(description="If the book has that wording, add the takes to it.")] = False,
) -> ChangedBook:
    """Reword a phrase, keeping its takes."""
    try:
        return _changed(
            service.store, service.store.change(lambda book: book.rename(phrase, to, merge=merge))
        )
    except PhraseExistsError as error:
        raise Refusal(400, str(error), "phrase_exists", "to") from error


@router.delete("")
def remove_phrase(
    service: Served,
    phrase: Text,
    take_id: Annotated[str | None, Query(description="Only the take with this id.")] = None,
    take: Annotated[int | None, Query(description="Only the take in this place; 1 is the oldest.")] = None,
) -> ChangedBook:
    """Move a phrase, or one take of it, to the bin."""
    if take is not None and take_id is not None:
        raise Refusal(400, "give take or take_id, not both", param="take")

    def remove(book: PhraseBook) -> None:
        if take_id is not None and all(each.id != take_id for each in book.phrases.get(phrase, ())):
            raise Refusal(404, "that take was already removed or moved", "take_not_found", "take_id")
        book.remove(phrase, take if take_id is None else take_id)

    return _changed(service.store, service.store.change(remove))


@router.post("/restore")
def restore_takes(
    service: Served, take_id: Annotated[list[str], Query(description="A take in the bin. May be repeated.")]
) -> ChangedBook:
    """Bring takes back from the bin."""

    def restore(book: PhraseBook) -> None:
        for each in take_id:
            book.restore(each)

    return _changed(service.store, service.store.change(restore))


@router.delete("/bin")
def empty_bin(service: Served) -> Book:
    """Delete all that is in the bin, for good."""
    service.store.change(lambda book: book.bin.clear())
    return _listing(service.store)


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
    if (found := service.store.book().find(take_id)) is None:
        raise Refusal(404, "the book has no such take", "take_not_found", "take_id")
    return Response(found[1].jpeg, media_type="image/jpeg")


@router.get("/book", response_class=Response, responses={200: {"content": {"application/zip": _BINARY}}})
def download_book(service: Served) -> Response:
    """The book's file, as `lipread phrases` reads it."""
    return _file_of(service.store.book())


@router.post(
    "/copy",
    response_class=Response,
    responses={200: {"content": {"application/zip": _BINARY}}},
    openapi_extra=json_body(Unsaved),
)
async def copy_book(request: Request, service: Served) -> Response:
    """The book's file with more takes in it. Any that do not fit are in its bin. The book is not changed."""
    settings = service.settings
    unsaved = await receive_json(request, Unsaved, settings.max_upload_megabytes << 20, settings.idle_seconds)

    def copy() -> Response:
        book = service.store.book().without(())
        for each in unsaved.takes:
            phrase, take = clean_phrase(each.phrase), checked_take(each.image, book)
            try:
                add_once(book, phrase, take)
            except LipreadError:
                book.discard(phrase, [take])
        return _file_of(book)

    return await run_in_threadpool(copy)


def _file_of(book: PhraseBook) -> Response:
    if not book.phrases and not book.bin:
        raise Refusal(404, "the phrase book is empty", "empty_book")
    book.pack(file := io.BytesIO())
    return Response(file.getvalue(), media_type="application/zip")


@router.post("/book", openapi_extra=form_body(FormFields, "A phrase book."))
async def load_book(request: Request, service: Served) -> ChangedBook:
    """Add the phrases and takes of a book to this one. If this one is damaged, its file is kept aside."""
    store = service.store
    async with receive_upload(request, service, FormFields) as (upload, _):
        other = await upload.run(_read_book)
    undo, kept_aside = await run_in_threadpool(store.load, other)
    return await run_in_threadpool(lambda: _changed(store, undo, kept_aside=kept_aside))


def _read_book(file: IO[bytes]) -> PhraseBook:
    with TemporaryDirectory(prefix="lipread-") as folder:
        with (path := Path(folder, "book")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            return PhraseBook.read(path)
        except UnreadableBookError as error:
            raise LipreadError(f"{file.name}: {error.cause}") from error
