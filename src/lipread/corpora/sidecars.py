"""The transcript or subtitles that lie beside a video."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from lipread.media.walking import VIDEO_SUFFIXES, walk

TEXT_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".txt")
# Written into the subtitles that `lipread label` makes.
LABEL_NOTE = "Model-labelled from the sound by lipread label"

# Downloaders name subtitles like talk.en.vtt or talk.pt-BR.srt.
_LANGUAGE_TAG = re.compile(r"\.[a-z]{2,3}(?:[-_][a-z0-9]{2,8})*$")


@dataclass(frozen=True)
class Video:
    """A video in a folder, with the text files that may hold its words."""

    path: Path
    sidecars: tuple[Path, ...]
    # Whether another video in the folder differs from it only in its suffix.
    has_namesake: bool

    @property
    def label_note(self) -> str:
        """The note for its labels, by which they stay its own if a namesake is added."""
        return f"{LABEL_NOTE}, for the {self.path.suffix.lower()} file"

    @property
    def name(self) -> str:
        """What a sidecar of this video alone is called, before its own suffix."""
        return self.path.name if self.has_namesake else self.path.stem


def find_videos(root: Path) -> Iterator[Video]:
    """Each video at any depth. Names are matched whatever their case, and however accents are composed."""
    for folder, names in walk(root):
        files = [(folder / name, PurePath(unicodedata.normalize("NFC", name).casefold())) for name in names]
        videos = [(path, plain) for path, plain in files if plain.suffix in VIDEO_SUFFIXES]
        stems = Counter(plain.stem for _, plain in videos)
        claimed = stems.keys() | {plain.name for _, plain in videos}
        exact, tagged = defaultdict(list), defaultdict(list)
        for path, plain in files:
            if plain.suffix in TEXT_SUFFIXES and plain.stem in claimed:
                exact[plain.stem].append(path)
            elif plain.suffix in TEXT_SUFFIXES:
                tagged[_LANGUAGE_TAG.sub("", plain.stem)].append(path)
        for path, plain in videos:
            sidecars = exact[plain.name] or exact[plain.stem] or tagged[plain.stem]
            video = Video(path, tuple(sidecars), stems[plain.stem] > 1)
            if video.has_namesake and not exact[plain.name]:
                video = replace(video, sidecars=tuple(each for each in sidecars if _may_fit(each, video)))
            yield video


def _may_fit(sidecar: Path, video: Video) -> bool:
    """A user's file may be for any video of its name, but labels are for the one they were made from."""
    start = b""
    with suppress(OSError), sidecar.open("rb") as file:  # whoever reads it will name the cause
        start = file.read(1024)
    return LABEL_NOTE.encode() not in start or video.label_note.encode() in start
