"""Typed records that are read from files: their base, and the JSON of those whose format has a version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from lipread.errors import LipreadError, describe_invalid
from lipread.files import MAX_TEXT_BYTES, StrPath, read_bytes

Record = TypeVar("Record", bound=BaseModel)


class Settings(BaseModel):
    """The base of every record. It is immutable, and strict about keys so that no mistyped one is ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class _Versioned(BaseModel):
    format_version: int = 0


def check_version(
    version: int, newest: int, source: StrPath, error_type: type[LipreadError] = LipreadError
) -> None:
    """Refuse a stored format that is newer than this release reads."""
    if version > newest:
        raise error_type(f"{source}: format {version} is from a newer lipread; upgrade lipread to read it")


def parse_versioned(
    data: bytes,
    kind: type[Record],
    newest: int,
    source: StrPath,
    error_type: type[LipreadError] = LipreadError,
) -> Record:
    """Parse a stored record.

    The version is looked at first, because a newer format may have keys that this one would refuse.
    """
    try:
        text = data.decode(json.detect_encoding(data))
        check_version(_Versioned.model_validate_json(text).format_version, newest, source, error_type)
        return kind.model_validate_json(text)
    except UnicodeError as error:
        raise error_type(f"{source}: not text in an encoding that is read; save it again as UTF-8") from error
    except ValidationError as error:
        raise error_type(f"{source}: {describe_invalid(error)}") from error


def read_versioned(
    path: Path,
    kind: type[Record],
    newest: int,
    error_type: type[LipreadError] = LipreadError,
    max_bytes: int = MAX_TEXT_BYTES,
) -> Record:
    """Read a stored record from its file."""
    return parse_versioned(read_bytes(path, max_bytes), kind, newest, path, error_type)
