"""Writing prepared data, so that a run killed at any moment can be taken up again.

Clips are appended to shards, and a journal says where each one went. The manifest is written last,
from the journal, so new transcripts or splits need no new crops.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from lipread.arrays import Floats, Pixels
from lipread.corpora import codec
from lipread.corpora.journal import JOURNAL_FILE, Stored, checksum, read_journal, shard_path
from lipread.corpora.manifest import Clip
from lipread.corpora.prepared import INFO_FILE, DataInfo, read_info, split_path
from lipread.errors import LipreadError
from lipread.files import whole_file, whole_folder, write_text

SHARD_BYTES = 1 << 30


class Record(NamedTuple):
    """One clip, encoded for a shard."""

    data: bytes
    frames: int
    has_video: bool
    has_audio: bool

    @classmethod
    def encode(cls, video: Pixels | None, audio: Floats | None, frames: int) -> "Record":
        sound = b"" if audio is None else codec.encode_sound(audio)
        picture = b"" if video is None else codec.encode_video(video, spent=len(sound))
        return cls(sound + picture, frames, video is not None, audio is not None)


class StoreWriter:
    """Appends clips to the folder of `open_store`. `stored` maps each written clip's key to its place."""

    def __init__(self, folder: Path, info: DataInfo) -> None:
        self.folder = folder
        self.info = info
        self.stored = read_journal(folder)
        # Starting a new shard leaves whatever a killed run half wrote out of the way.
        self._shard = max((int(path.stem) for path in folder.glob("shards/[0-9]*.bin")), default=-1) + 1
        self._offset = 0
        shard_path(folder, 0).parent.mkdir(exist_ok=True)

    def add(self, key: str, record: Record) -> None:
        if self._offset >= SHARD_BYTES:
            self._shard, self._offset = self._shard + 1, 0
        with shard_path(self.folder, self._shard).open("ab") as shard:
            shard.write(record.data)
        place = Stored(self._shard, self._offset, len(record.data), *record[1:], checksum(record.data))
        with (self.folder / JOURNAL_FILE).open("a", encoding="utf-8") as journal:
            journal.write(place.to_line(key))
        self.stored[key] = place
        self._offset += place.size

    def finish(self, clips: Iterable[Clip]) -> None:
        # Written anew, the journal loses its torn lines and gains any checksums that it lacked.
        write_text(
            self.folder / JOURNAL_FILE, "".join(map(Stored.to_line, self.stored.values(), self.stored))
        )
        by_split = defaultdict(list)
        for clip in clips:
            by_split[clip.split].append(clip.to_line())
        for name, lines in by_split.items():
            with (
                whole_file(split_path(self.folder, name)) as scratch,
                scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
            ):
                file.writelines(lines)
        _write_info(self.folder, self.info.model_copy(update={"splits": tuple(sorted(by_split))}))
        for path in self.folder.glob("manifest/*.jsonl"):
            if path.stem not in by_split:
                path.unlink()


@contextmanager
def open_store(folder: Path, info: DataInfo) -> Iterator[StoreWriter]:
    """Start a store in a vacant folder, or reopen one that was made with the same settings."""
    if is_new := not (folder / INFO_FILE).is_file():
        with whole_folder(folder) as scratch:
            _write_info(scratch, info)
    earlier = read_info(folder)
    for setting in ("corpus", "crop", "frame_rate"):
        if getattr(earlier, setting) != getattr(info, setting):
            raise LipreadError(
                f"{folder}: was prepared with another {setting.replace('_', ' ')} "
                f"({getattr(earlier, setting)}); remove it or choose another name"
            )
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".lock", blocking=False))
        except Timeout as error:
            raise LipreadError(f"{folder}: another prepare is writing to it") from error
        store = StoreWriter(folder, info)
        try:
            yield store
        finally:
            if is_new and not store.stored and not read_info(folder).splits:
                stack.close()
                shutil.rmtree(folder, ignore_errors=True)


def _write_info(folder: Path, info: DataInfo) -> None:
    write_text(folder / INFO_FILE, info.model_dump_json(indent=2) + "\n")
