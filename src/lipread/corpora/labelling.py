"""Subtitles for a video from its own sound, so that it can be trained on with no transcript."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from math import ceil
from statistics import fmean

from lipread.corpora.sidecars import Video
from lipread.errors import MediaError
from lipread.files import write_text
from lipread.pipeline.transcription import Transcription
from lipread.text.cueing import MAX_CUE_S
from lipread.text.segments import Segment, Word
from lipread.text.subtitles import write_timed_vtt

MIN_CONFIDENCE = 0.7
# A break after punctuation or in a pause is worth moving by this share of a part.
_CLAUSE_PULL = 0.3
_CLAUSE_PAUSE_S = 0.3


@dataclass(frozen=True)
class Labels:
    """The cues of one video, sorted by whether they are fit to train on."""

    kept: list[Segment] = field(default_factory=list)
    unsure: list[Segment] = field(default_factory=list)
    # Said by no face in view.
    off_screen: list[Segment] = field(default_factory=list)
    # Said while another face speaks too.
    overlap: list[Segment] = field(default_factory=list)


def sort_cues(transcription: Transcription, min_confidence: float = MIN_CONFIDENCE) -> Labels:
    """Read a video, and keep the sure words whose speaker is seen, alone, to say them."""
    labels = Labels()
    if not transcription.selection.sound:
        raise MediaError(f"{transcription.media.name}: there is no sound to label it from")
    for part in (part for segment in transcription.to_end().segments for part in _by_view(segment)):
        for cue in _split(part):
            confidence = fmean(word.probability for word in cue.words)
            if not cue.in_view:
                labels.off_screen.append(cue)
            elif cue.overlap:
                labels.overlap.append(cue)
            else:
                is_sure = min_confidence == 0 or (cue.sure and confidence >= min_confidence)
                (labels.kept if is_sure else labels.unsure).append(cue)
    return labels


def _split(segment: Segment) -> Iterator[Segment]:
    """Parts of about one length, none too long for a cue, broken between clauses where it can."""
    words, count = segment.words, ceil((segment.end - segment.start) / MAX_CUE_S)
    if count <= 1 or len(words) <= 1:
        yield segment
        return
    ends = list(accumulate(len(word.word) + 1 for word in words))

    def cost(at: int) -> float:
        before, after = words[at - 1 : at + 1]
        clause = unicodedata.category(before.word[-1]) == "Po" or after.start - before.end > _CLAUSE_PAUSE_S
        return abs(count * ends[at - 1] / ends[-1] - (count + 1) // 2) - _CLAUSE_PULL * clause

    at = min(range(len(words) - 1, 0, -1), key=lambda at: round(cost(at), 6))
    yield from _split(segment.part(0, at))
    yield from _split(segment.part(at, len(words)))


def _by_view(segment: Segment) -> Iterator[Segment]:
    """Cut wherever the speaker's face comes into view or leaves it."""
    for hidden, run in groupby(range(len(segment.words)), lambda at: segment.words[at].hidden):
        rows = list(run)
        part = segment if len(rows) == len(segment.words) else segment.part(rows[0], rows[-1] + 1)
        yield replace(part, hidden=hidden)


def write_labels(video: Video, labels: Labels) -> None:
    """Write a `.vtt` beside the video, unless no face in it surely says anything."""
    path = video.path.with_name(f"{video.name}.vtt")
    if labels.kept and not path.exists():  # the user may have saved one since the folder was listed
        subtitles = write_timed_vtt(map(_by_spaces, labels.kept))
        write_text(path, subtitles.replace("\n", f"\n\nNOTE {video.label_note}\n", 1), overwrite=False)


def _by_spaces(cue: Segment) -> Segment:
    """Training data parts words at spaces, so words that have none between them are timed as one."""
    words: list[Word] = []
    at = 0
    for word in cue.words:
        start = cue.text.index(word.word, at)
        if words and start == at:
            words[-1] = replace(words[-1], word=words[-1].word + word.word, end=word.end)
        else:
            words.append(word)
        at = start + len(word.word)
    return replace(cue, words=tuple(words))
