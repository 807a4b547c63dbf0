"""What a model learnt from: its data, and the models that gave it parts."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lipread.corpora.prepared import PreparedData
from lipread.errors import ModelError
from lipread.files import write_text
from lipread.settings import Settings, read_versioned

FORMAT_VERSION = 1
PROVENANCE_FILE = "provenance.json"


class Ancestor(Settings):
    """A model from which another took weights."""

    name: str
    # The parts that it gave, and whom to, unless that was the model itself.
    parts: tuple[str, ...] = ()
    heir: str = ""
    data: tuple[str, ...] = ()
    licence: str = ""


class Provenance(Settings):
    """A model folder's `provenance.json`, from which its card and those of its heirs give credit."""

    format_version: int = FORMAT_VERSION
    # A line for each corpus. No path is written.
    data: tuple[str, ...] = ()
    ancestors: tuple[Ancestor, ...] = ()

    def as_ancestors(self, name: str, parts: Iterable[str], licence: str) -> list[Ancestor]:
        """The model that this describes and then its own ancestors, as an heir lists them."""
        own = Ancestor(name=name, parts=tuple(parts), data=self.data, licence=licence)
        return [own, *(each.model_copy(update={"heir": each.heir or name}) for each in self.ancestors)]


def describe_data(corpora: Iterable[PreparedData], splits: Sequence[str]) -> tuple[str, ...]:
    """The kind and the amount of each corpus that has any of these splits."""
    lines = []
    for data in corpora:
        if frames := [data.split(name).frames for name in splits if name in data.splits]:
            minutes = sum(each.sum() for each in frames) / data.info.frame_rate / 60
            lines.append(f"{data.info.corpus}: {sum(map(len, frames))} clips, {minutes:.1f} minutes")
    return tuple(lines)


def read_provenance(folder: Path) -> Provenance:
    """A model folder's record, which is empty if it has none."""
    path = folder / PROVENANCE_FILE
    return read_versioned(path, Provenance, FORMAT_VERSION, ModelError) if path.is_file() else Provenance()


def write_provenance(folder: Path, provenance: Provenance) -> None:
    """Store the record in a model's folder."""
    write_text(folder / PROVENANCE_FILE, provenance.model_dump_json(indent=2) + "\n")
