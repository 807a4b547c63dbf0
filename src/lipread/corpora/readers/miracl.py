"""MIRACL-VC1 (Rekik, Ben-Hamadou and Mahdi, 2014): a folder of numbered pictures for each take."""

import re

from lipread.corpora.corpus import Corpus, CorpusSource, Entry
from lipread.corpora.pictures import FrameFolder
from lipread.media.walking import walk

FRAME_RATE = 15
# The corpus numbers its classes, and words and phrases use the same numbers.
TEXTS = {
    "words": (
        "begin",
        "choose",
        "connection",
        "navigation",
        "next",
        "previous",
        "start",
        "stop",
        "hello",
        "web",
    ),
    "phrases": (
        "stop navigation",
        "excuse me",
        "i am sorry",
        "thank you",
        "good bye",
        "i love this game",
        "nice to meet you",
        "you are welcome",
        "how are you",
        "have a good time",
    ),
}
# The corpus has no published split, so this one is ours.
HELD_OUT = {"F04": "test", "F09": "test", "M02": "test", "F07": "val", "M07": "val"}

_TAKE = re.compile(r"(?:^|/)([^/]+)/(words|phrases)/(0[1-9]|10)/(\d+)$")
_FRAME = re.compile(r"color_(\d+)\.(?:jpe?g|png)", re.IGNORECASE)


def read(source: CorpusSource, kinds: tuple[str, ...] = ("words", "phrases")) -> Corpus:
    """List the takes of MIRACL-VC1's words, its phrases or both."""
    name = "miracl" if len(kinds) > 1 else f"miracl-{kinds[0]}"
    classes = tuple(text for kind in kinds for text in TEXTS[kind])
    corpus = Corpus(name, classes=classes, frame_rate=FRAME_RATE, usual_split=_usual_split)
    seen = set()
    for folder, names in walk(source.root):
        take = _TAKE.search(folder.as_posix())
        if not take and any(map(_FRAME.fullmatch, names)):
            corpus.name_unread([folder], source.root, "not named like a take (F01/words/01/01)")
        if not take or take[2] not in kinds or (clip_id := "/".join(take.groups())) in seen:
            continue  # one copy in circulation holds the whole tree twice
        seen.add(clip_id)
        numbered = sorted((int(frame[1]), frame[0]) for frame in map(_FRAME.fullmatch, names) if frame)
        frames = tuple(frame for _, frame in numbered)
        footage = FrameFolder(folder, frames, FRAME_RATE, source.cropped)
        corpus.entries.append(Entry(clip_id, TEXTS[take[2]][int(take[3]) - 1], footage, speaker=take[1]))
    return corpus


def _usual_split(entry: Entry) -> str:
    return HELD_OUT.get(entry.speaker.upper(), "train")
