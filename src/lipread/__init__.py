"""Turn video of a talking face into text.

>>> import lipread
>>> lipread.load("grid").transcribe(lipread.SAMPLE).text
'set green with m four please'
"""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from lipread.errors import LipreadError

if TYPE_CHECKING:
    from lipread.pipeline.frame_outputs import Embedding
    from lipread.pipeline.options import PipelineOptions
    from lipread.pipeline.reader import Reader
    from lipread.pipeline.stream import Stream
    from lipread.pipeline.transcriber import Caption
    from lipread.text.segments import Candidate, Segment, Word
    from lipread.text.transcript import Transcript
    from lipread.zoo.loading import load

__all__ = [
    "SAMPLE",
    "Candidate",
    "Caption",
    "Embedding",
    "LipreadError",
    "PipelineOptions",
    "Reader",
    "Segment",
    "Stream",
    "Transcript",
    "Word",
    "load",
]

# These libraries report on their users unless told not to before they start. Child processes inherit this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.3.0"

# Three seconds of a drawn face with synthetic speech.
SAMPLE = Path(__file__).with_name("bundled") / "sample.mp4"

# Each name is imported on first use: training needs no video decoder, and `--help` needs nothing.
_HOMES = {
    "load": "zoo.loading",
    "Embedding": "pipeline.frame_outputs",
    "PipelineOptions": "pipeline.options",
    "Reader": "pipeline.reader",
    "Caption": "pipeline.transcriber",
    "Stream": "pipeline.stream",
    **dict.fromkeys(["Candidate", "Segment", "Word"], "text.segments"),
    "Transcript": "text.transcript",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
