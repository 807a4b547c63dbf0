"""Any Whisper model in Transformers' form gets its graphs, made once and cached."""

import hashlib
import json
import logging
from pathlib import Path

from lipread.errors import ModelError
from lipread.recognisers.whisper.folder import CONVERSION, EMBEDDING_FILE, FILES
from lipread.zoo.cache import MANIFEST, cache_folder, find_fault, make_once, remove_stale

logger = logging.getLogger(__name__)

WHISPER_CONVERSION = f"whisper {CONVERSION}"


def with_graphs(name: str, source: Path) -> Path:
    """The converted folder of a Whisper model, which is `source` itself if that is a sound one."""
    if any((source / file).exists() for file in (EMBEDDING_FILE, MANIFEST)):
        # The weights of older conversions overflow on some processors, and give wrong words with no error.
        if not (fault := find_fault(source, WHISPER_CONVERSION)):
            return source
        if not (source / FILES[-1]).is_file():
            raise ModelError(f"{name}: {fault}; name the model that it was made from, such as whisper-base")
    if missing := [file for file in FILES if not (source / file).is_file()]:
        raise ModelError(f"{name}: a Whisper model needs {missing[0]}, which this one lacks")
    if not json.loads((source / "generation_config.json").read_bytes()).get("alignment_heads"):
        raise ModelError(f"{name}: names no alignment heads, so it cannot time its words")

    def make(work: Path, target: Path) -> None:
        from lipread.recognisers.whisper.graphs import convert

        logger.info("converting %s, which is done once", name)
        convert(source, target)

    stamps = [((source / file).resolve(), (source / file).stat().st_mtime_ns) for file in FILES]
    model, version = (
        hashlib.sha256(repr(each).encode()).hexdigest()[:12]
        for each in (source.resolve(), (CONVERSION, stamps))
    )
    folder = make_once(cache_folder() / f"whisper-{model}-{version}", "whisper", WHISPER_CONVERSION, make)
    # The second stands for conversions that were named without their model.
    for current in (folder, folder.with_name(f"whisper-{version}")):
        remove_stale(current)
    return folder
