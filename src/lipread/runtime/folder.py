"""What a model folder says about itself, in `model.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt, ValidationError

from lipread.errors import ModelError, describe_invalid
from lipread.face.settings import CropSettings
from lipread.files import read_text
from lipread.settings import Settings

FORMAT_VERSION = 1
INFO_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"


class ModelInfo(Settings):
    format_version: int = FORMAT_VERSION
    name: str
    # `lipread.models.Architecture` as plain data, normalisation included. Only PyTorch code reads it.
    architecture: dict[str, Any]
    streams: tuple[Literal["video", "audio"], ...]
    head: Literal["ctc", "classes", "attention"]
    causal: bool = False
    # For a classifier, the tokens are the class names. Otherwise token 0 is the CTC blank.
    token_kind: Literal["characters", "words", "pieces", "classes"]
    tokens: tuple[str, ...]
    crop: CropSettings = CropSettings()
    frame_rate: PositiveInt = 25
    grammar: str | None = None
    domain: str = ""
    licence: str = ""
    scores: dict[str, float] = {}


def read_info(folder: Path) -> ModelInfo:
    path = folder / INFO_FILE
    if not path.is_file():
        raise ModelError(f"{folder}: not a model folder (it has no {INFO_FILE})")
    try:
        return ModelInfo.model_validate_json(read_text(path))
    except ValidationError as error:
        raise ModelError(f"{path}: {describe_invalid(error)}") from error
