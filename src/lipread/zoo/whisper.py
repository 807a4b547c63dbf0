"""Any Whisper model in Transformers' form gets its graphs, made once and cached."""

import hashlib
import json
import logging
from pathlib import Path

from lipread.errors import ModelError
from lipread.recognisers.whisper.folder import CONVERSION, EMBEDDING_FILE, FILES
from lipread.zoo.downloads import cache_folder, make_once

logger = logging.getLogger(__name__)


def with_graphs(name: str, source: Path) -> Path:
    """`source` itself, if it has been converted."""
    if (source / EMBEDDING_FILE).is_file():
        return source
    if missing := [file for file in FILES if not (source / file).is_file()]:
        raise ModelError(f"{name}: a Whisper model needs {missing[0]}, which this one lacks")
    if not json.loads((source / "generation_config.json").read_bytes()).get("alignment_heads"):
        raise ModelError(f"{name}: names no alignment heads, so it cannot time its words")

    def make(work: Path, target: Path) -> None:
        from lipread.recognisers.whisper.graphs import convert

        logger.info("converting %s, which is done once", name)
        convert(source, target)

    stamps = [((source / file).resolve(), (source / file).stat().st_mtime_ns) for file in FILES]
    digest = hashlib.sha256(repr((CONVERSION, stamps)).encode()).hexdigest()
    return make_once(cache_folder() / f"whisper-{digest[:12]}", "whisper", make)
