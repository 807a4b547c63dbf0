"""A corpus's entries to prepared data."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lipread.corpora.corpus import ClipStreams, Corpus, Entry, Footage, Skip
from lipread.corpora.footage import read_each
from lipread.corpora.history import settle_splits
from lipread.corpora.journal import Stored
from lipread.corpora.manifest import Clip
from lipread.corpora.prepared import DataInfo
from lipread.corpora.store import Record, StoreWriter, open_store
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.files import StrPath, whole_file
from lipread.runtime.workers import Pool, cluster_pool, local_pool, usable_cores
from lipread.text.formats import spreadsheet_text

SKIPPED_FILE = "skipped.tsv"
MOST_CLIPS_A_JOB = 16

CropRequests = list[tuple[str, Footage]]


@dataclass(frozen=True)
class Outcome:
    """What a run of `prepare` left in its folder."""

    clips: int
    reused: int  # how many of them an earlier run had cropped
    skipped: list[Skip]


def prepare(
    corpus: Corpus,
    folder: StrPath,
    crop: CropSettings | None = None,
    frame_rate: int | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float, float | None], None] = lambda done, total: None,
) -> Outcome:
    """Crop every clip that `folder` does not hold yet, then write its manifest and its list of skips."""
    folder, info = Path(folder), corpus.describe(crop, frame_rate)
    keys = [entry.key() for entry in corpus.entries]
    with open_store(folder, info) as store:
        wanted = [
            (key, entry.footage)
            for key, entry in zip(keys, corpus.entries, strict=True)
            if key not in store.stored
        ]
        failures = {}
        if wanted:
            size = min(workers or usable_cores(), len(wanted))
            with cluster_pool(scheduler) if scheduler else local_pool(size) as pool:
                failures = _fill(store, pool, wanted, progress)
        pairs = list(zip(keys, corpus.entries, strict=True))
        places = {entry.id: store.stored[key] for key, entry in pairs if key not in failures}
        corpus = settle_splits(corpus, folder, places, store.stored.values())
        corpus.skipped += [Skip.after(entry.id, failures[key]) for key, entry in pairs if key in failures]
        _write_skipped(folder / SKIPPED_FILE, corpus.skipped)
        if not places:
            raise LipreadError(f"no clip could be prepared; the first fault: {next(iter(failures.values()))}")
        store.finish(_clip(entry, places[entry.id]) for entry in corpus.entries)
    return Outcome(len(corpus.entries), len(keys) - len(wanted), corpus.skipped)


def _fill(
    store: StoreWriter, pool: Pool, wanted: CropRequests, progress: Callable[[float, float | None], None]
) -> dict[str, Exception]:
    failures, done = {}, 0
    progress(done, len(wanted))
    for results in pool.map(partial(_crop_job, store.info), _jobs(wanted, pool.size())):
        for key, result in results:
            if isinstance(result, Record):
                store.add(key, result)
            else:
                failures[key] = result
        done += len(results)
        progress(done, len(wanted))
    return failures


def _jobs(wanted: CropRequests, workers: int) -> Iterator[CropRequests]:
    """Jobs shrink towards the end, so that the workers finish together."""
    start = 0
    while start < len(wanted):
        size = min(max((len(wanted) - start) // (8 * max(workers, 1)), 1), MOST_CLIPS_A_JOB)
        yield wanted[start : start + size]
        start += size


def _crop_job(info: DataInfo, job: CropRequests) -> list[tuple[str, Record | Exception]]:
    """Runs on a worker. A clip that cannot be read gives the reason in place of its record."""
    keys, footages = zip(*job, strict=True)
    return [
        (key, Record.encode(*result, len(result.video)) if isinstance(result, ClipStreams) else result)
        for key, result in zip(keys, read_each(footages, info.crop, info.frame_rate), strict=True)
    ]


def _clip(entry: Entry, place: Stored) -> Clip:
    return entry.clip(place.frames, place.has_audio, (place.shard, place.offset))


def _write_skipped(path: Path, skipped: list[Skip]) -> None:
    rows = [
        ("clip", "reason"),
        *((spreadsheet_text(skip.id), spreadsheet_text(skip.reason)) for skip in skipped),
    ]
    with (
        whole_file(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file, "excel-tab", lineterminator="\n").writerows(rows)
