"""The split of every clip that a prepared folder has ever held, so that none changes sides."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lipread.corpora.corpus import Corpus
from lipread.corpora.journal import Stored
from lipread.corpora.manifest import Split
from lipread.corpora.splits import assign_splits
from lipread.errors import LipreadError
from lipread.files import write_text

HISTORY_FILE = "history.jsonl"


class Placed(NamedTuple):
    """A clip that a prepared folder holds or once held, and its split."""

    id: str
    text: str
    checksum: str
    split: str

    def marks(self) -> tuple[tuple[str, ...], ...]:
        """What it is known by, the surest first: a clip may be renamed, renumbered, recut or replaced."""
        video = self.id.rpartition("/")[0]
        return (self.id, self.checksum), (self.checksum,), ("text", video, self.text), (self.id, "")


def settle_splits(
    corpus: Corpus, folder: Path, places: Mapping[str, Stored], stored: Iterable[Stored]
) -> Corpus:
    """The entries whose ids are in `places`, each in the split that it had in `folder` before."""
    entries = [replace(entry) for entry in corpus.entries if entry.id in places]
    corpus = replace(corpus, entries=entries, skipped=list(corpus.skipped))
    history = list(_read_history(folder, {place[:2]: place.checksum for place in stored}))
    known = {mark: each.split for each in history for mark in each.marks()}
    earlier = {}
    for entry in entries:
        exact, content, cue, name = Placed(entry.id, entry.text, places[entry.id].checksum, "").marks()
        marks = (exact, content, cue, name) if entry.span else (exact, content, name)
        if split := next((known[mark] for mark in marks if mark in known), None):
            earlier[entry.id] = split
    if history:
        assign_splits(corpus, earlier)
    present = {(entry.id, places[entry.id].checksum) for entry in corpus.entries}
    retired = dict.fromkeys(each for each in history if (each.id, each.checksum) not in present)
    if retired or (folder / HISTORY_FILE).exists():
        write_text(folder / HISTORY_FILE, "".join(json.dumps(each) + "\n" for each in retired))
    return corpus


def _read_history(folder: Path, checksums: Mapping[tuple[int, int], str]) -> Iterator[Placed]:
    """Clips that have gone, then the manifest's, and of those the training clips last: later ones win."""
    if (path := folder / HISTORY_FILE).is_file():
        try:
            yield from [Placed(*json.loads(line)) for line in path.read_bytes().splitlines()]
        except (ValueError, TypeError) as error:
            raise LipreadError(f"{path}: damaged; prepare the data in a new folder") from error
    for path in sorted(folder.glob("manifest/[!.]*.jsonl"), key=lambda path: path.stem == "train"):
        for clip in Split(path):
            yield Placed(clip.id, clip.text, checksums.get(clip.location, ""), path.stem)
