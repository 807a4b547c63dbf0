"""GRID (Cooke, Barker, Cunningham and Shao, 2006), in any of its layouts."""

import logging
import re
from collections import Counter, defaultdict
from pathlib import Path

from lipread.corpora.corpus import Corpus, CorpusSource, Entry, LeftOut
from lipread.corpora.footage import VideoFile
from lipread.corpora.lists import read_lines
from lipread.errors import LipreadError
from lipread.media.walking import VIDEO_SUFFIXES, find_files
from lipread.text.segments import Word

log = logging.getLogger(__name__)

_DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# For each word of a sentence, what each character of a clip's name stands for.
SLOTS = (
    {word[0]: word for word in ("bin", "lay", "place", "set")},
    {word[0]: word for word in ("blue", "green", "red", "white")},
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", _DIGITS, strict=True)),
    {word[0]: word for word in ("again", "now", "please", "soon")},
)
GRAMMAR = "".join(" | ".join(slot.values()) + "\n" for slot in SLOTS)
UNSEEN_SPEAKERS = ("s1", "s2", "s20", "s22")
TICKS_A_SECOND = 25_000

_NAME = re.compile("".join(f"[{''.join(slot)}]" for slot in SLOTS), re.IGNORECASE)
_SPEAKER = re.compile(r"s0?(\d\d?)(?!\d).*", re.IGNORECASE)
_LISTED = re.compile(
    rf"(?<![a-z\d])s0?(\d\d?)(?!\d)(?:\S*[/\\_-]|[\s,;]+)({_NAME.pattern})(?![a-z\d])", re.IGNORECASE
)


def read(source: CorpusSource) -> Corpus:
    """List GRID's clips, with the sentences that their names spell and any word times."""
    root = source.root
    corpus = Corpus("grid", grammar=GRAMMAR, usual_split=_unseen_split, listed_clip=_listed_clip)
    videos: dict[str, dict[str, Path]] = defaultdict(dict)
    alignments: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in find_files(root, VIDEO_SUFFIXES | {".align"}):
        if path.suffix.lower() == ".align":
            alignments[path.parent][path.stem.lower()] = path
            continue
        with corpus.skipping(path.relative_to(root).as_posix()):
            if not _NAME.fullmatch(path.stem) or not (speaker := _speaker(path)):
                raise LeftOut(f"{path}: not named like a GRID clip (s1/bbaf2n.mpg)")
            if (first := videos[speaker].setdefault(path.stem.lower(), path)) != path:
                raise LeftOut(f"{path}: the same clip as {first}")
    for speaker, clips in videos.items():
        timed = _own_alignments(speaker, set(clips), alignments)
        for name, path in clips.items():
            sentence = [slot[code] for slot, code in zip(SLOTS, name, strict=True)]
            words = _word_times(timed[name], sentence) if name in timed else ()
            entry = Entry(
                f"{speaker}/{name}", " ".join(sentence), VideoFile(path, source.cropped), "", speaker, words
            )
            corpus.entries.append(entry)
    return corpus


def _listed_clip(split: str, name: str) -> str:
    """Lists spell a clip's path as it lay on their author's disk."""
    found = _LISTED.search(name.strip())
    return f"s{found[1]}/{found[2]}" if found else name


def _unseen_split(entry: Entry) -> str:
    return "test" if entry.speaker in UNSEEN_SPEAKERS else "train"


def _speaker(path: Path) -> str:
    """The nearest folder named for one. `sN/video/mpg_6000/` is the deepest layout."""
    found = (_SPEAKER.fullmatch(folder.name) for folder in path.parents[:3])
    return next((f"s{match[1]}" for match in found if match), "")


def _own_alignments(speaker: str, names: set[str], folders: dict[Path, dict[str, Path]]) -> dict[str, Path]:
    """One release files most alignments under the wrong speaker, so a folder is known by its clips' names.

    Two speakers share a few sentences by chance, and those must not pass for a match.
    """
    overlaps = Counter({folder: len(names & files.keys()) for folder, files in folders.items()})
    ranked = sorted(folders, key=lambda folder: (-overlaps[folder], _speaker(folder / "clip") != speaker))
    if ranked and 2 * overlaps[ranked[0]] > min(len(names), len(folders[ranked[0]])):
        return folders[ranked[0]]
    return {}


def _word_times(path: Path, sentence: list[str]) -> tuple[Word, ...]:
    """The name already gives the text, so a faulty alignment costs a clip only its times."""
    try:
        rows = [line.lower().split() for line in read_lines(path)]
        words = tuple(
            Word(word, int(start) / TICKS_A_SECOND, int(end) / TICKS_A_SECOND)
            for start, end, word in rows
            if word not in ("sil", "sp")
        )
    except (LipreadError, ValueError):
        words = ()
    if [word.word for word in words] == sentence:
        return words
    log.warning("%s: does not time the words %r, so the clip has no word times", path, " ".join(sentence))
    return ()
