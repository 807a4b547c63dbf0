"""The crops that AV-HuBERT's scripts write, listed in `<split>.tsv` with the text in `<split>.wrd`."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from lipread.corpora.corpus import Corpus, CorpusSource, Entry
from lipread.corpora.footage import VideoFile
from lipread.corpora.lists import MAX_LIST_BYTES, read_lines, relative_id
from lipread.corpora.speech import spoken_text
from lipread.corpora.splits import split_named
from lipread.errors import LipreadError
from lipread.files import read_text
from lipread.media.walking import VIDEO_SUFFIXES, find_files

LIST_FOLDERS = (".", "433h_data", "30h_data")


def read(source: CorpusSource) -> Corpus:
    """List the clips of the first folder of lists that is found."""
    root, corpus = source.root, Corpus("av-hubert")
    files = list(find_files(root, VIDEO_SUFFIXES | {".tsv"}))
    lists = [path for path in files if path.suffix.lower() == ".tsv"]
    found = dict.fromkeys(path.parent for path in lists if path.with_suffix(".wrd").is_file())
    home = next((root / name for name in LIST_FOLDERS if root / name in found), next(iter(found), root))
    for path in lists:
        if path.parent != home:
            corpus.name_unread(
                [path], root, f"only the lists in {home} are read; name another folder for its"
            )
            continue
        with corpus.skipping(path.name):
            _add_list(corpus, path)
    _name_by_video(corpus.entries, home.parent)
    listed = {entry.footage.path for entry in corpus.entries}
    unlisted = (path for path in files if path not in listed and path.suffix.lower() != ".tsv")
    corpus.name_unread(unlisted, root, "no usable row of a .tsv list names it")
    return corpus


def _add_list(corpus: Corpus, path: Path) -> None:
    rows = read_lines(path)
    base = rows.pop(0).strip('"') if rows and "\t" not in rows[0] else ""
    texts = _read_texts(path.with_suffix(".wrd"), len(rows))
    for number, (row, text) in enumerate(zip(rows, texts, strict=True), 1):
        with corpus.skipping(f"{path.name}:{number}"):
            corpus.entries.append(_entry(path, base, row, spoken_text(text)))


def _name_by_video(entries: list[Entry], top: Path) -> None:
    """Many lists hold a placeholder or a language in the first column, which then names no clip."""
    videos = defaultdict(set)
    for entry in entries:
        videos[entry.id].add(entry.footage.path)
    for entry in entries:
        if len(videos[entry.id]) > 1:
            path = entry.footage.path
            entry.id = relative_id(path, top if path.is_relative_to(top) else Path(path.anchor))


def _read_texts(path: Path, count: int) -> list[str]:
    """A blank line may be a clip with no words, so blanks are dropped only if the count demands it."""
    lines = read_text(path, MAX_LIST_BYTES).removesuffix("\n").split("\n")
    if len(lines) != count:
        lines = [line for line in lines if line.strip()]
    if len(lines) != count:
        raise LipreadError(f"{path}: {len(lines)} transcripts for {count} clips")
    return lines


def _entry(path: Path, base: str, row: str, text: str) -> Entry:
    fields = [field.strip(' "') for field in row.split("\t")]
    if len(fields) != 5:
        raise LipreadError(f"{path}: expected five fields separated by tabs: {row[:100]}")
    clip_id = fields[0]
    video, sound = (_locate(PurePosixPath(base, name), path.parent) for name in fields[1:3])
    if not video:
        raise LipreadError(f"{fields[1]}: not there, nor in {path.parent.parent}")
    if not text:
        raise LipreadError(f"{path.with_suffix('.wrd')}: no words for {clip_id}")
    split = split_named(path.stem) or path.stem.lower()
    return Entry(clip_id, text, VideoFile(video, cropped=True, sound=sound), split, video.parent.name)


def _locate(listed: PurePosixPath, home: Path) -> Path | None:
    """Listed paths are absolute, and go stale when the data moves: look for their tails near the list."""
    if Path(listed).is_file():
        return Path(listed)
    # A bare file name would match another talk's clip, so a tail keeps at least its folder.
    tails = (listed.parts[at:] for at in range(listed.is_absolute(), len(listed.parts) - 1))
    places = (folder.joinpath(*tail) for tail in tails for folder in (home.parent, home))
    return next((place for place in places if place.is_file()), None)
