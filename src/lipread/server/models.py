"""`/v1/models`: every name that a request may give, and what it reads."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from lipread.server.service import ALIASES, Served

router = APIRouter(prefix="/v1/models")


class Slot(BaseModel):
    """One place in a set sentence."""

    choices: list[str]
    optional: bool = False


class Model(BaseModel):
    """A served model, and what it reads."""

    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "lipread"
    alias_of: str | None = Field(description="The model that this is another name for.")
    lips_model: str | None = Field(description="What reads the lips, if anything does.")
    speech_model: str | None = Field(description="What reads a file instead, if its sound holds speech.")
    domain: str = Field(description="What it can read, in a few words.")
    languages: list[str] = Field(description="The ISO 639 codes that a request may give as its language.")
    sentences: list[list[Slot]] = Field(
        description="If it reads only set sentences: their patterns, each taking one choice from every slot."
    )


class ModelList(BaseModel):
    """The served models."""

    object: Literal["list"] = "list"
    data: list[Model]


@router.get("")
def list_models(service: Served) -> ModelList:
    """Every name that a request may give as its model."""
    return ModelList(data=[get_model(service, name) for name in service.names])


@router.get("/{model:path}")
def get_model(service: Served, model: str) -> Model:
    """One model, and what it reads."""
    spec = service.reader(model).recogniser.spec
    lips = spec.parts.lips.spec if spec.parts else spec
    return Model(
        id=model,
        alias_of=service.names[0] if model in ALIASES else None,
        lips_model=lips.name if "video" in lips.streams and not lips.needs_both else None,
        speech_model=spec.parts.speech.spec.name if spec.parts else None,
        domain=lips.domain,
        languages=list(spec.languages),
        sentences=[
            [Slot(choices=list(map(" ".join, slot.alternatives)), optional=slot.optional) for slot in pattern]
            for pattern in (lips.sentences.patterns if lips.sentences else ())
        ],
    )
