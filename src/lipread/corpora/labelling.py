"""Subtitles for a video from its own sound, so that it can be trained on with no transcript."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from statistics import fmean

from lipread.corpora.sidecars import Video
from lipread.errors import MediaError
from lipread.files import write_text
from lipread.pipeline.transcription import Transcription
from lipread.text.captions import MAX_CUE_S, split_segment
from lipread.text.segments import Segment, Word
from lipread.text.subtitles import write_timed_vtt

MIN_CONFIDENCE = 0.7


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
        for cue in split_segment(part, lambda each: (each.end - each.start) / MAX_CUE_S):
            confidence = fmean(word.probability for word in cue.words)
            if not cue.in_view:
                labels.off_screen.append(cue)
            elif cue.overlap:
                labels.overlap.append(cue)
            else:
                is_sure = min_confidence == 0 or (cue.sure and confidence >= min_confidence)
                (labels.kept if is_sure else labels.unsure).append(cue)
    return labels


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
