"""What a model folder says about itself, in `model.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from lipread.errors import ModelError
from lipread.face.settings import CropSettings
from lipread.files import StrPath, write_text
from lipread.search.settings import SearchSettings
from lipread.settings import Settings, read_versioned

FORMAT_VERSION = 1
INFO_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"

Part = Literal["video", "audio", "fusion", "backend"]


class GraphInfo(Settings):
    """One ONNX file of a part. Each feeds the next."""

    # Run on this many frames at a time, which keeps memory flat. 0 is the whole clip at once.
    chunk: NonNegativeInt = 0
    # How many more frames it takes than it gives.
    context: NonNegativeInt = 0
    int8: bool = False


class ModelInfo(Settings):
    """All that is needed to run a model and to read its outputs, besides its graphs."""

    format_version: int = FORMAT_VERSION
    name: str
    # `lipread.models.Architecture` as plain data, normalisation included. Only PyTorch code reads it.
    architecture: dict[str, Any]
    streams: tuple[Literal["video", "audio"], ...]
    head: Literal["ctc", "classes", "attention"]
    causal: bool = False
    # The model cannot run on one of its two streams alone.
    needs_both: bool = False
    word_boundaries: bool = False
    graphs: dict[Part, tuple[GraphInfo, ...]] = {}
    # For a classifier, the tokens are the class names. Otherwise token 0 is the CTC blank.
    token_kind: Literal["characters", "words", "pieces", "classes"]
    tokens: tuple[str, ...]
    # What starts and ends a sentence for an attention decoder.
    end_token: NonNegativeInt = 0
    # A pretrained video trunk with nothing after it: something to train from, not to read with.
    front_end_only: bool = False
    crop: CropSettings = CropSettings()
    frame_rate: PositiveInt = 25
    grammar: str | None = None
    search: SearchSettings = SearchSettings()
    domain: str = ""
    licence: str = ""
    notes: str = ""
    scores: dict[str, float] = {}


def graph_file(part: Part, index: int) -> str:
    """The name of one of a part's ONNX files."""
    return f"{part}-{index}.onnx"


def read_info(folder: StrPath) -> ModelInfo:
    """What a model folder says about itself."""
    path = Path(folder, INFO_FILE)
    if not path.is_file():
        raise ModelError(f"{folder}: not a model folder (it has no {INFO_FILE})")
    return read_versioned(path, ModelInfo, FORMAT_VERSION, ModelError)


def write_info(folder: Path, info: ModelInfo) -> None:
    """Write a model folder's `model.json`."""
    write_text(folder / INFO_FILE, info.model_dump_json(indent=2) + "\n")
