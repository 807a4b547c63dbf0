"""Reading the JSON that describes a stored thing, whose format has a version."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lipread.errors import LipreadError, describe_invalid
from lipread.files import MAX_TEXT_BYTES, read_text

Record = TypeVar("Record", bound=BaseModel)


class _Versioned(BaseModel):
    format_version: int = 0


def check_version(
    version: int, newest: int, path: Path, error_type: type[LipreadError] = LipreadError
) -> None:
    if version > newest:
        raise error_type(f"{path}: format {version} is newer than this lipread reads; upgrade lipread")


def read_versioned(
    path: Path,
    kind: type[Record],
    newest: int,
    error_type: type[LipreadError] = LipreadError,
    max_bytes: int = MAX_TEXT_BYTES,
) -> Record:
    """The version is looked at first, because a newer format may have keys that this one would refuse."""
    text = read_text(path, max_bytes)
    try:
        check_version(_Versioned.model_validate_json(text).format_version, newest, path, error_type)
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise error_type(f"{path}: {describe_invalid(error)}") from error
