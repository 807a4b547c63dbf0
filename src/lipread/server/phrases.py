"""The routes that show and change the served phrase book."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from lipread.server.service import Served

router = APIRouter(prefix="/v1/phrases")

Text = Annotated[str, Query(description="The phrase, exactly as it is written.")]


class Phrase(BaseModel):
    phrase: str
    takes: int


class Book(BaseModel):
    phrases: list[Phrase]
    # After a take is added: another phrase that its phrase may be mistaken for.
    lookalike: str | None = None


@router.get("")
def list_phrases(service: Served) -> Book:
    """The enrolled phrases, and how many takes each has."""
    book, _ = service.store.current()
    return Book(phrases=[Phrase(phrase=text, takes=len(takes)) for text, takes in book.phrases.items()])


@router.post("")
def add_take(
    service: Served, phrase: Text, take: Annotated[str, Query(description="From a caption of /v1/live.")]
) -> Book:
    """Keep a recent live take, for a new or an enrolled phrase."""
    lookalike = service.store.keep(phrase, take)
    return Book(phrases=list_phrases(service).phrases, lookalike=lookalike)


@router.delete("")
def remove_phrase(
    service: Served,
    phrase: Text,
    take: Annotated[int | None, Query(description="Only this take; 1 is the oldest.")] = None,
) -> Book:
    """Remove a phrase, or one take of it."""
    service.store.remove(phrase, take)
    return list_phrases(service)
