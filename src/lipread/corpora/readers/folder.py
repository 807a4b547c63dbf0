"""One's own videos: each with a transcript or subtitles beside it, or in one sub-folder for each class."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from lipread.corpora.corpus import Corpus, Entry, LeftOut, Source, shift_words
from lipread.corpora.footage import VideoFile
from lipread.corpora.sidecars import LABEL_NOTE, TEXT_SUFFIXES, Video, find_videos
from lipread.corpora.speech import spoken_text, spoken_words
from lipread.corpora.splits import split_named
from lipread.errors import LipreadError
from lipread.files import read_text
from lipread.text.subtitles import Cue, read_cues

log = logging.getLogger(__name__)

# Lips move before a word is heard, and close after it.
CUE_MARGIN = 0.25
# With less of the face than this, much of the text has no lips to go with it.
LEAST_SEEN = 0.6
_FLASH_SECONDS = 0.05

_SPEAKER_LABEL = re.compile(r"(?:^|(?<=[->] )|(?<=[->]))[A-Z][A-Z0-9 .']{1,30}:(?=\s)")
_LRS_TEXT = re.compile(r"\AText:(.*)\nConf:")


def read(source: Source) -> Corpus:
    corpus = Corpus("folder")
    videos = list(find_videos(source.root))
    places = _places(videos, source.root)
    classified = not any(video.sidecars for video in videos)
    for video, (split, folders) in zip(videos, places, strict=True):
        clip_id = (video.path.parent.relative_to(source.root) / video.name).as_posix()
        footage = VideoFile(video.path, source.cropped, least_seen=LEAST_SEEN)
        entry = Entry(clip_id, "", footage, split, folders[0] if len(folders) > classified else "")
        with corpus.skipping(clip_id):
            if classified and folders:
                corpus.entries.append(replace(entry, text=folders[-1]))
            else:
                corpus.entries += _transcribed(entry, footage, _choose_sidecar(video))
    if classified and corpus.entries:
        corpus.classes = tuple(sorted({entry.text for entry in corpus.entries}))
        if len(corpus.classes) < 2:
            raise LipreadError(f"{source.root}: no transcripts, and only one class; try lipread label")
        log.info("no transcripts were found, so the %d sub-folders are classes", len(corpus.classes))
    return corpus


def _places(videos: list[Video], root: Path) -> list[tuple[str, list[str]]]:
    """Each video's split, if a folder names one, and the other folders that set it apart from the rest."""
    paths = [unicodedata.normalize("NFC", video.path.relative_to(root).as_posix()) for video in videos]
    chains = [path.split("/")[:-1] for path in paths]
    splits = [next(filter(None, map(split_named, chain)), "") for chain in chains]
    # A lone folder called "test" or "train" is more likely a class than a split.
    divided = all(splits) or len(set(splits) - {""}) > 1
    chains = [[name for name in chain if not (divided and split_named(name))] for chain in chains]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*chains, strict=False))))
    return [(split if divided else "", chain[shared:]) for split, chain in zip(splits, chains, strict=True)]


def _choose_sidecar(video: Video) -> Path:
    """Subtitles before plain text, and anything of the user's before a model's labels."""
    paths = list(video.sidecars)
    if not paths:
        raise LeftOut(f"{video.path}: no .txt, .srt or .vtt beside it; lipread label can write one")
    own_name = video.name + paths[0].suffix
    if video.has_namesake and video.path.suffix.lower() not in paths[0].stem.lower():
        raise LipreadError(f"{paths[0]}: fits several videos; name it {own_name}")
    if len({path.stem.casefold() for path in paths}) > 1:
        raise LipreadError(f"{video.path}: subtitles in several languages; name the spoken one {own_name}")
    if len(paths) > 1:
        paths.sort(key=lambda path: (LABEL_NOTE in read_text(path), TEXT_SUFFIXES.index(path.suffix.lower())))
    return paths[0]


def _transcribed(whole: Entry, footage: VideoFile, sidecar: Path) -> list[Entry]:
    if sidecar.suffix.lower() == ".txt":
        content = read_text(sidecar)
        text = spoken_text(found[1] if (found := _LRS_TEXT.match(content)) else content)
        entries = [replace(whole, text=text)] if text else []
    else:
        entries = list(_cut_at_cues(whole, footage, _unroll(read_cues(sidecar))))
    if not entries:
        raise LeftOut(f"{sidecar}: holds no spoken words")
    return entries


def _cut_at_cues(whole: Entry, footage: VideoFile, cues: list[Cue]) -> Iterator[Entry]:
    for at, cue in enumerate(cues):
        text = spoken_text(cue.text if cue.text.isupper() else _SPEAKER_LABEL.sub(" ", cue.text))
        if not text:
            continue
        before = cue.start - cues[at - 1].end if at else 2 * cue.start
        after = cues[at + 1].start - cue.end if at + 1 < len(cues) else 2 * CUE_MARGIN
        start = round(cue.start - min(max(before / 2, 0), CUE_MARGIN), 3)
        end = round(cue.end + min(max(after / 2, 0), CUE_MARGIN), 3)
        yield replace(
            whole,
            id=f"{whole.id}/{at + 1}",
            text=text,
            footage=replace(footage, span=(start, end)),
            speaker=whole.speaker or cue.speaker or "",
            words=shift_words(spoken_words(cue.words, text), start),
        )


def _unroll(cues: list[Cue]) -> list[Cue]:
    """Rolling captions show each line three times: as it is spoken, for an instant, and above the next."""
    unrolled, shown = [], ""
    for cue in cues:
        if cue.end - cue.start < _FLASH_SECONDS:
            shown = cue.text
            continue
        repeats = shown and f"{cue.text} ".startswith(f"{shown} ")
        unrolled.append(replace(cue, text=cue.text.removeprefix(shown), words=()) if repeats else cue)
        shown = ""
    return unrolled
