"""Which input each output was made from, so that a later run never takes it for another input's.

A hidden file beside the outputs has a line of JSON for each. It only grows, so runs can share a folder.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

RECORD = ".lipread-origins"
FORMAT = 1
_SAMPLE_BYTES = 1 << 16


class Origin(NamedTuple):
    """Recognises an input again: by its place if it was edited, and by its fingerprint if it was moved."""

    place: str
    fingerprint: str

    @classmethod
    def of(cls, path: Path) -> "Origin":
        """A file's origin. Only its start, middle and end are read, so that resuming stays quick."""
        digest = hashlib.sha256()
        with suppress(OSError):  # whoever reads it will name the cause
            if path.is_file():  # a pipe can be read only once
                with path.open("rb") as file:
                    size = file.seek(0, os.SEEK_END)
                    for start in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
                        file.seek(start)
                        digest.update(b"%d " % size + file.read(_SAMPLE_BYTES))
        return cls(str(Path(os.path.realpath(path.parent), path.name)), digest.hexdigest()[:32])


def read_origins(folder: Path) -> dict[str, Origin]:
    """The origin of each recorded output in a folder, by its name, with the latest last."""
    origins: dict[str, Origin] = {}
    for line in (folder / RECORD).read_bytes().splitlines() if (folder / RECORD).is_file() else ():
        with suppress(ValueError, KeyError, TypeError):  # a line that was cut short is as if never written
            entry = json.loads(line)
            name, origin = Path(entry["output"]).name, Origin(str(entry["place"]), str(entry["fingerprint"]))
            origins.pop(name, None)
            origins[name] = origin
    return origins


def record_origin(output: Path, source: Path, *, create: bool) -> None:
    """Note that `output` was made from `source`. Without `create`, a folder that has no record gets none."""
    record = output.with_name(RECORD)
    if create or record.exists():
        entry = {"format": FORMAT, "output": output.name, **Origin.of(source)._asdict()}
        with record.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(entry))
