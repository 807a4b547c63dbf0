"""What a transcription request may say. Each field is honoured or refused, but for OpenAI's hints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from lipread.errors import LipreadError
from lipread.runtime.network import Modality
from lipread.server.service import FIRST_MODEL
from lipread.server.upload import FormFields, reworded
from lipread.text.languages import language_tag
from lipread.text.names import parse_names

_HINT = "One of OpenAI's hints. It changes nothing."
_INCLUDED_IN = {
    "logprobs": ("json", "verbose_json", "diarized_json"),
    "mouths": ("verbose_json",),
    "subtitles": ("verbose_json",),
}


class TranscriptionFields(FormFields):
    """The form of a transcription or a translation, besides its file."""

    model: str = Field(FIRST_MODEL, description="One that /v1/models lists.")
    response_format: Literal["json", "text", "verbose_json", "diarized_json", "srt", "vtt"] = "json"
    stream: bool = Field(False, description="Answer with server-sent events, as the file is read.")
    language: str | None = Field(None, description="Such as fr or zh-TW. The default is to detect it.")
    languages: list[str] = Field([], description="Instead of language: all that may be spoken.")
    modality: Modality = Field("auto", description="auto reads every stream that the file and model have.")
    face: int | None = Field(None, ge=0, description="Read only this face, counted from 0.")
    cropped: bool = Field(False, description="The picture shows only a mouth.")
    min_confidence: float | None = Field(None, ge=0, le=1, description="Below this, a segment is unsure.")
    speakers: list[Annotated[str, Field(max_length=60)]] = Field(
        [], description="Names for speaker 0, speaker 1 and so on. As one text: Ann,Bob or 0=Ann,3=Bob."
    )
    include: list[Literal["logprobs", "mouths", "subtitles"]] = Field(
        [], description="Keys to add. mouths and subtitles need verbose_json."
    )
    prompt: str = Field("", description="Names and jargon for Whisper to expect.")
    keywords: list[str] = Field([], description="More of them, which are added to the prompt.")
    temperature: float = Field(0, description=_HINT)
    chunking_strategy: str = Field("", description=_HINT)
    timestamp_granularities: list[Literal["word", "segment"]] = Field(
        [], description="Both are always given."
    )

    @property
    def tags(self) -> list[str]:
        """The languages that may be spoken. With none, any may be."""
        return [self.language] if self.language else self.languages

    @property
    def expected_words(self) -> str:
        """The prompt, with the keywords."""
        return ", ".join(filter(None, [self.prompt, *self.keywords]))

    @field_validator("languages", "keywords", "include", "timestamp_granularities", mode="before")
    @classmethod
    def _split(cls, given: str | list[str]) -> list[str]:
        return list(filter(None, map(str.strip, given.split(",")))) if isinstance(given, str) else given

    @field_validator("speakers", mode="before")
    @classmethod
    def _split_names(cls, given: str | list[str]) -> list[str]:
        with _as_invalid():
            return parse_names(given) if isinstance(given, str) else given

    @field_validator("language")
    @classmethod
    def _is_known(cls, language: str | None) -> str | None:
        with _as_invalid():
            return language_tag(language) if language else None

    @field_validator("languages")
    @classmethod
    def _are_known(cls, languages: list[str], info: ValidationInfo) -> list[str]:
        if languages and info.data.get("language"):
            raise ValueError("give either language or languages")
        with _as_invalid():
            return list(dict.fromkeys(map(language_tag, languages)))

    @field_validator("stream")
    @classmethod
    def _can_be_streamed(cls, stream: bool, info: ValidationInfo) -> bool:
        if stream and (response_format := info.data.get("response_format")) in ("srt", "vtt"):
            raise ValueError(
                f"{response_format} cannot be streamed; ask for json, diarized_json or verbose_json"
            )
        return stream

    @field_validator("include")
    @classmethod
    def _has_a_place(cls, include: list[str], info: ValidationInfo) -> list[str]:
        for key in include:
            if info.data.get("response_format") not in _INCLUDED_IN[key]:
                raise ValueError(f"{key} needs the response_format {' or '.join(_INCLUDED_IN[key])}")
        return include


@contextmanager
def _as_invalid() -> Iterator[None]:
    try:
        yield
    except LipreadError as error:
        raise ValueError(reworded(str(error))) from error
