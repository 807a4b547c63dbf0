"""Which split each clip belongs to."""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from lipread.corpora.corpus import Corpus, Entry, Skip

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1200
# One each to train, validate and test on.
FEWEST_GROUPS = 3
# Where the clips go that are held out of a split for validation.
HELD_OUT_OF = {"train": "val", "pretrain": "preval"}

_SPELLINGS = {
    "pretrain": ("pretrain",),
    "train": ("train", "training", "trainval", "trn"),
    "val": ("val", "valid", "validation", "dev", "devel"),
    "test": ("test", "testing", "tst", "eval"),
}
_USUAL_NAMES = {spelling: split for split, spellings in _SPELLINGS.items() for spelling in spellings}


def split_named(name: str) -> str:
    """The split that a file or folder of this name stands for, or an empty string."""
    return _USUAL_NAMES.get(re.sub(r"[-_ ]?(?:set|data|split)$", "", name.lower()), "")


def split_in(name: str) -> str:
    """The first split that a word of a longer name stands for."""
    return next(filter(None, map(split_named, re.split(r"[/_.-]", name))), "")


def assign_splits(corpus: Corpus, earlier: Mapping[str, str] | None = None) -> None:
    """Give every entry a split. Validation clips, where none are stated, come out of the training set.

    A clip stays in the split that `earlier` gives for its id, unless split lists say otherwise.
    """
    entries, earlier = [entry for entry in corpus.entries if entry.text], earlier or {}
    for entry in entries:
        entry.split = entry.stated_split or (corpus.usual_split(entry) if corpus.usual_split else "")
    given = {entry.split for entry in entries}
    wanted = ["val"] * ("val" not in given) + ["test"] * (given == {""})
    settled, contradicted = set(), []
    for entry in entries:
        entry.split = entry.split or "train"
        if (was := earlier.get(entry.id)) is None:
            continue
        held_out = "val" in wanted and was == HELD_OUT_OF.get(entry.split)
        if entry.stated_split not in ("", was) and not held_out:
            contradicted.append(f"{entry.id} was in {was}, and is given as {entry.split}")
        if held_out or not corpus.lists:
            entry.split = was
        settled.add(entry.id)
    if contradicted:
        outcome = (
            "the lists move %d clips, so a model that was trained on this folder may have seen its new tests"
            if corpus.lists
            else "%d clips keep the split that they had; to change it, give --splits or a new folder"
        )
        log.warning(f"{outcome} (%s)", len(contradicted), contradicted[0])
    pool = [entry for entry in entries if entry.split in ("train", *wanted)]
    if wanted and pool:
        _hold_out(corpus, pool, wanted, settled)
        validated = {entry.speaker for entry in pool if entry.split == "val"} - {""}
        for entry in entries:
            if entry.split == "pretrain" and entry.speaker in validated and entry.id not in settled:
                entry.split = HELD_OUT_OF["pretrain"]
    if corpus.originals:
        _join_copies(corpus, entries, settled)
    if len(entries) < len(corpus.entries):
        _train_on_unlabelled(corpus, entries)


def _train_on_unlabelled(corpus: Corpus, labelled: list[Entry]) -> None:
    """A clip with no text cannot be scored. It trains, unless it, its speaker or its video is held out."""

    def groups(entry: Entry) -> set[Hashable]:
        return {entry.speaker.casefold(), corpus.video_of(entry)} - {""}

    trained = {group for entry in labelled if entry.split == "train" for group in groups(entry)}
    held_out = {group for entry in labelled for group in groups(entry)} - trained
    for entry in (entry for entry in corpus.entries if not entry.text):
        trains = entry.stated_split in ("", "train", "pretrain") and not groups(entry) & held_out
        entry.split = (entry.stated_split or "train") if trains else ""
        if not trains:
            corpus.skipped.append(Skip(entry.id, "has no text, and is held out of training", failed=False))
    corpus.entries = [entry for entry in corpus.entries if entry.split]


def _hold_out(corpus: Corpus, entries: list[Entry], splits: list[str], settled: set[str]) -> None:
    """Each video stays on one side, and so does each speaker if there are enough of them."""
    casts = _casts(corpus, entries)
    if len({casts[entry.id] for entry in entries if entry.speaker}) >= FEWEST_GROUPS:
        _move_groups(entries, splits, settled, lambda each: casts[each.id])
        return
    if len({entry.speaker.casefold() for entry in entries} - {""}) > 1 and not settled:
        log.warning("too few speakers have videos of their own to keep apart, so splits may share them")
    strata = defaultdict(list)
    for entry in entries:
        strata[entry.text if corpus.classes else ""].append(entry)
    for stratum in strata.values():
        _move_groups(stratum, splits, settled, corpus.video_of)


def _casts(corpus: Corpus, entries: list[Entry]) -> dict[str, Hashable]:
    """For each id, a value that it shares with the clips that speakers and videos link it to."""
    parents: dict[Hashable, Hashable] = {}

    def root(node: Hashable) -> Hashable:
        while node in parents:
            parents[node] = parents.get(parents[node], parents[node])
            node = parents[node]
        return node

    for entry in entries:
        video, speaker = root(corpus.video_of(entry)), root(entry.speaker.casefold())
        if entry.speaker and video != speaker:
            parents[video] = speaker
    return {entry.id: root(corpus.video_of(entry)) for entry in entries}


def _join_copies(corpus: Corpus, entries: list[Entry], settled: set[str]) -> None:
    """Copies of a clip follow one that has been placed, and a training clip before any other."""
    homes: dict[Hashable, str] = {}
    for entry in sorted(
        entries, key=lambda each: (each.id not in settled, not each.stated_split, each.split != "train")
    ):
        entry.split = homes.setdefault((corpus.video_of(entry), entry.span), entry.split)


def _move_groups(
    entries: Sequence[Entry], splits: list[str], settled: set[str], group_of: Callable[[Entry], Hashable]
) -> None:
    """Groups are taken in the order of a hash of their first clip, so every machine takes the same ones.

    A new clip follows the settled ones of its group, and trains if those are in several splits.
    """
    groups = defaultdict(list)
    for entry in entries:
        groups[group_of(entry)].append(entry)
    order = []
    for group in groups.values():
        homes = {entry.split for entry in group if entry.id in settled}
        if not homes:
            order.append(group)
        elif len(homes) == 1:
            (home,) = homes
            for entry in group:
                entry.split = home
    order.sort(key=lambda group: hashlib.sha256(ascii(group[0].id).encode()).digest())
    if order and not any(entry.split == "train" and entry.id in settled for entry in entries):
        order.remove(max(order, key=len))  # the largest trains
    target = min(max(round(HELD_OUT_SHARE * len(entries)), 1), MOST_HELD_OUT)
    order.sort(key=lambda group: len(group) > 2 * target)
    sizes = Counter(entry.split for entry in entries)
    for group in order:
        short = [split for split in splits if sizes[split] < target]
        if not short:
            return
        split = min(short, key=sizes.__getitem__)
        if sizes[split] and len(group) > 2 * target:
            return
        sizes[split] += len(group)
        for entry in group:
            entry.split = split
