"""The journal of prepared data: where each cropped clip lies, and a checksum of what lies there."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

JOURNAL_FILE = "journal.jsonl"


class Stored(NamedTuple):
    """Where a clip's record lies in the shards, and what it holds."""

    shard: int
    offset: int
    size: int
    frames: int
    has_video: bool
    has_audio: bool
    checksum: str = ""

    def to_line(self, key: str) -> str:
        return "\n" + json.dumps([key, *self])  # the break comes first, to end a torn line


def checksum(record: bytes) -> str:
    """A short digest by which a record is known wherever it lies."""
    return hashlib.sha256(record).hexdigest()[:16]


def shard_path(folder: Path, number: int) -> Path:
    """The file of one shard of prepared data."""
    return folder / "shards" / f"{number:05}.bin"


def read_journal(folder: Path) -> dict[str, Stored]:
    """By key, the clips whose line and bytes both reached the disk."""
    path = folder / JOURNAL_FILE
    if not path.is_file():
        return {}
    sizes = {int(shard.stem): shard.stat().st_size for shard in folder.glob("shards/[0-9]*.bin")}
    stored = {}
    with path.open("rb") as journal:
        for line in journal:
            try:
                key, *fields = json.loads(line)
            except ValueError:
                continue
            place = Stored(*fields)
            if place.offset + place.size <= sizes.get(place.shard, 0):
                stored[key] = place if place.checksum else _with_checksum(place, folder)
    return stored


def _with_checksum(place: Stored, folder: Path) -> Stored:
    """Version 0.1 stored none."""
    with shard_path(folder, place.shard).open("rb") as shard:
        shard.seek(place.offset)
        return place._replace(checksum=checksum(shard.read(place.size)))
