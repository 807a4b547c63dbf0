"""One's own videos: each with a transcript or subtitles beside it, or in one sub-folder for each class."""

import logging
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path

from lipread.corpora.corpus import Corpus, CorpusSource, Entry, LeftOut, Skip, shift_words
from lipread.corpora.cues import SpokenCue, spoken_cues
from lipread.corpora.footage import CaptionedVideo, UnlabelledVideo, VideoFile
from lipread.corpora.lists import is_note
from lipread.corpora.sidecars import LABEL_NOTE, TEXT_SUFFIXES, Video, find_videos
from lipread.corpora.speakers import SpeakerLabels, is_capitalised
from lipread.corpora.speech import spoken_text
from lipread.corpora.splits import split_named
from lipread.errors import LipreadError
from lipread.files import read_text
from lipread.media.decode import Media
from lipread.media.walking import find_copies, find_files
from lipread.text.captions import clock
from lipread.text.subtitles import NotSubtitles, read_cues

log = logging.getLogger(__name__)

# Lips move before a word is heard, and close after it.
CUE_MARGIN = 0.25
# With less of the face than this, much of the text has no lips to go with it.
LEAST_SEEN = 0.6
# Unlabelled video is cut into even clips of at most this many seconds.
UNLABELLED_CLIP_S = 5.0

# Transcripts that only say when a paragraph starts: `0:03`, `00:00:03 Hello` or `Ann Lee (0:03):`.
_STAMP = r"\d+(?:[:;]\d\d?){1,3}(?:[.,]\d+)?"
_START_TIME = re.compile(rf"(?P<time>{_STAMP})(?: ?[-\u2013>]+ ?{_STAMP})?(?::? |$)")
_TIMED_NAME = re.compile(rf"(?P<name>.{{1,60}}?):? \(?(?P<time>{_STAMP})\)?:?")
_IS_OFFSET = re.compile(r"00?:|\d+[:;]\d+[:;.]")  # and so no time of day
_LRS_TEXT = re.compile(r"\AText:(.*)\nConf:")


def read(source: CorpusSource) -> Corpus:
    """List a folder's videos as whole clips, as cues or as classes, by the text that lies beside them."""
    videos = list(find_videos(source.root))
    corpus = Corpus("folder", originals=find_copies(video.path for video in videos))
    classified = not source.unlabelled and not any(video.sidecars for video in videos)
    places = _places(videos, source.root, classified)
    for video, (split, folders) in zip(videos, places, strict=True):
        clip_id = (video.path.parent.relative_to(source.root) / video.name).as_posix()
        footage = (VideoFile if classified else CaptionedVideo)(
            video.path, source.cropped, least_seen=LEAST_SEEN
        )
        entry = Entry(clip_id, "", footage, split, folders[0] if len(folders) > classified else "")
        with corpus.skipping(clip_id):
            if classified and folders:
                corpus.entries.append(replace(entry, text=folders[-1]))
            elif source.unlabelled and not video.sidecars:
                corpus.entries += _unlabelled(entry, source.cropped)
            else:
                _add_transcribed(corpus, entry, footage, _choose_sidecar(video))
    corpus.name_unread(_orphans(videos, source), source.root, "no video beside it has this name")
    if classified and corpus.entries:
        corpus.classes = tuple(sorted({entry.text for entry in corpus.entries}))
        if len(corpus.classes) < 2:
            raise LipreadError(f"{source.root}: no transcripts, and only one class; try lipread label")
        log.info("no transcripts were found, so the %d sub-folders are classes", len(corpus.classes))
    return corpus


def _unlabelled(whole: Entry, cropped: bool) -> list[Entry]:
    media = Media(path := whole.footage.path)
    if not media.has_audio:
        raise LeftOut(f"{path}: has neither a transcript nor sound to learn from")
    seconds = media.duration or sum(1 for _ in media.frames(10, video=False)) / 10
    count = math.ceil(seconds / UNLABELLED_CLIP_S)
    spans = pairwise(round(seconds * at / count, 3) for at in range(count + 1))
    return [
        replace(whole, id=f"{whole.id}/{at}", footage=UnlabelledVideo(path, cropped, span, None, LEAST_SEEN))
        for at, span in enumerate(spans, 1)
    ]


def _orphans(videos: list[Video], source: CorpusSource) -> Iterator[Path]:
    """Transcripts and subtitles that belong to no video."""
    claimed = {path for video in videos for path in video.sidecars}
    named = {(video.path.parent, video.path.stem.casefold()) for video in videos if video.sidecars}
    lists = source.lists and source.lists.resolve()
    for path in find_files(source.root, TEXT_SUFFIXES):
        is_spare = (path.parent, path.name.casefold().partition(".")[0]) in named
        if not (path in claimed or is_spare or is_note(path) or path.parent == lists):
            yield path


def _places(videos: list[Video], root: Path, classified: bool) -> list[tuple[str, list[str]]]:
    """Each video's split, if a folder names one, and the other folders that set it apart from the rest."""
    paths = [unicodedata.normalize("NFC", video.path.relative_to(root).as_posix()) for video in videos]
    chains = [path.split("/")[:-1] for path in paths]
    splits = [next(filter(None, map(split_named, chain)), "") for chain in chains]
    # Among classes, a lone folder of videos called "test" or "train" is more likely one of them.
    holds_folders = any(split_named(name) for chain in chains for name in chain[:-1])
    divided = not classified or holds_folders or all(splits) or len(set(splits) - {""}) > 1
    for chain, split in zip(chains, splits, strict=True):
        if divided and split:
            chain.remove(next(filter(split_named, chain)))
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*chains, strict=False))))
    return [(split if divided else "", chain[shared:]) for split, chain in zip(splits, chains, strict=True)]


def _choose_sidecar(video: Video) -> Path:
    """Subtitles before plain text, and anything of the user's before a model's labels."""
    paths = list(video.sidecars)
    if not paths:
        raise LeftOut(f"{video.path}: no .txt, .srt or .vtt beside it; lipread label can write one")
    own_name = video.name + paths[0].suffix
    is_shared = video.has_namesake and video.path.suffix.lower() not in paths[0].stem.lower()
    if is_shared and any(video.label_note not in read_text(path) for path in paths):
        raise LipreadError(f"{paths[0]}: fits several videos; name it {own_name}")
    if len({path.stem.casefold() for path in paths}) > 1:
        raise LipreadError(f"{video.path}: subtitles in several languages; name the spoken one {own_name}")
    if len(paths) > 1:
        paths.sort(key=lambda path: (LABEL_NOTE in read_text(path), TEXT_SUFFIXES.index(path.suffix.lower())))
    return paths[0]


def _add_transcribed(corpus: Corpus, whole: Entry, footage: VideoFile, sidecar: Path) -> None:
    try:
        said = spoken_cues(read_cues(sidecar))
    except NotSubtitles:
        if sidecar.suffix.lower() != ".txt":
            raise
        said = []
        text, speaker = _plain_transcript(read_text(sidecar))
        if text:
            corpus.entries.append(replace(whole, text=text, speaker=whole.speaker or speaker))
            return
    if not said:
        raise LeftOut(f"{sidecar}: holds no spoken words")
    for each in said:
        if each.fault:
            reason = f"{sidecar}: the cue at {clock(each.start)} {each.fault}: {each.text[:100]}"
            corpus.skipped.append(Skip(f"{whole.id}/{each.number}", reason, failed=False))
    corpus.entries += _cut(whole, footage, [each for each in said if not each.fault])


def _plain_transcript(content: str) -> tuple[str, str]:
    """Its words, and its first speaker."""
    if found := _LRS_TEXT.match(content):
        return spoken_text(found[1]), ""
    lines = _without_times([" ".join(line.replace("**", "").split()) for line in content.split("\n")])
    text, names = SpeakerLabels(lines).remove("\n".join(lines))
    return spoken_text(text), next(filter(None, names), "")


def _without_times(lines: list[str]) -> list[str]:
    """A time that opens a line or follows a name is spoken, unless one of them is clearly an offset."""
    times, rest = [], []
    for line in lines:
        if found := _START_TIME.match(line):
            line = line[found.end() :]
        elif (found := _TIMED_NAME.fullmatch(line)) and is_capitalised(found["name"].strip("[]")):
            line = f"[{found['name'].strip('[]')}]:"
        else:
            found = None
        times += [found["time"]] if found else []
        rest.append(line)
    return rest if any(map(_IS_OFFSET.match, times)) else lines


def _cut(whole: Entry, footage: VideoFile, said: list[SpokenCue]) -> Iterator[Entry]:
    for at, each in enumerate(said):
        before = each.start - said[at - 1].end if at else 2 * each.start
        after = said[at + 1].start - each.end if at + 1 < len(said) else 2 * CUE_MARGIN
        start = round(each.start - min(max(before / 2, 0), CUE_MARGIN), 3)
        end = round(each.end + min(max(after / 2, 0), CUE_MARGIN), 3)
        yield replace(
            whole,
            id=f"{whole.id}/{each.number}",
            text=each.text,
            footage=replace(footage, span=(start, end)),
            speaker=whole.speaker or each.speaker,
            words=shift_words(each.words, start),
        )
