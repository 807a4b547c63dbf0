"""The base of every typed record that is read from a file."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable, and strict about keys so that a mistyped one is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
