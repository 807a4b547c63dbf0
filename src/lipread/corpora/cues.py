"""From what subtitles show to what was said: each utterance once, in its own span."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from lipread.corpora.speakers import SpeakerLabels
from lipread.corpora.speech import spoken_lines, spoken_words
from lipread.text.subtitles import Cue
from lipread.text.transcript import Word

# About twice the pace of ordinary speech. A Chinese, Japanese or Korean character counts as three.
MAX_CHARACTERS_PER_S = 35
MIN_CUE_S = 0.03
# Cues this close follow each other without a break.
MAX_GAP_S = 0.1
# In rolling captions, a line that is back within this time was only held.
MAX_ROLLING_GAP_S = 1.0
# An overlap this short is loose timing, and not two people talking.
MAX_OVERLAP_S = 0.25
# A line that grows by no more than this is being typed out, and stays one utterance.
MAX_TYPED_WORDS = 2


@dataclass
class Utterance:
    number: int
    start: float
    end: float
    text: str
    speaker: str = ""
    words: tuple[Word, ...] = ()
    fault: str = ""  # why its span cannot be trusted to hold its words


@dataclass(frozen=True)
class _Shown:
    cue: Cue
    lines: list[list[str]]  # the spoken words of each line

    @property
    def words(self) -> list[str]:
        return [word for line in self.lines for word in line]


def utterances(cues: list[Cue]) -> list[Utterance]:
    """In order of time. Descriptions of sounds are left out, but keep their numbers."""
    cues = list(_join_highlights(_join_simultaneous(cues)))
    labels = SpeakerLabels(line for cue in cues for line in cue.lines)
    shown = []
    for cue in cues:
        text, _ = labels.remove("\n".join(cue.lines))
        shown.append(_Shown(cue, [line.split() for line in spoken_lines(text)]))
    return _check_spans([each for each in _unroll(shown, labels) if each.text])


def _join_simultaneous(cues: list[Cue]) -> list[Cue]:
    """Some tools write each line of a caption as a cue of its own."""
    joined: list[Cue] = []
    for cue in cues:
        if joined and (joined[-1].start, joined[-1].end) == (cue.start, cue.end) and cue.end > cue.start:
            if cue.lines != joined[-1].lines:
                joined[-1] = replace(joined[-1], lines=joined[-1].lines + cue.lines, pieces=())
        else:
            joined.append(cue)
    return joined


def _join_highlights(cues: list[Cue]) -> Iterator[Cue]:
    """A sentence that is shown again for each highlighted word becomes one cue, with word times."""
    runs: list[list[Cue]] = []
    reached = -1
    for cue in cues:
        moves_on = cue.highlight is None or cue.highlight > reached
        if not (runs and cue.text == runs[-1][0].text and moves_on):
            runs.append([])
            reached = -1
        runs[-1].append(cue)
        reached = reached if cue.highlight is None else cue.highlight
    for run in runs:
        lit = {cue.highlight: cue for cue in run if cue.highlight is not None}
        if len(lit) < 2:
            yield from run
            continue
        words = run[0].text.split()
        pieces = tuple(Word(words[at], cue.start, cue.end) for at, cue in lit.items() if at < len(words))
        # Where words at an edge are not highlighted, they were said while the plain sentence showed.
        start = lit[0].start if 0 in lit else run[0].start
        end = lit.get(len(words) - 1, run[-1]).end
        yield replace(run[0], start=start, end=end, pieces=pieces)


def _unroll(shown: list[_Shown], labels: SpeakerLabels) -> list[Utterance]:
    """Rolling captions keep words on the screen after they were said. Each cue gives only its new ones."""
    rolling = _is_rolling(shown)
    said: list[Utterance] = []
    before: _Shown | None = None
    for each in shown:
        cue, words, old = each.cue, each.words, 0
        if before and said[-1].text:
            old = _carried(before, each, said[-1], rolling)
        before = each
        text = " ".join(words[old:])
        timed = _last_words(cue, text)
        if old and (not text or _is_typed(each, old, said[-1])):
            _extend(said[-1], cue, text, timed)
        else:
            speaker = _speaker(each, old, labels)
            said.append(Utterance(len(said) + 1, cue.start, cue.end, text, speaker, timed))
    return said


def _is_rolling(shown: list[_Shown]) -> bool:
    """Whether half of the changes of text keep some of it. One short echo is not enough."""
    changes = [(a, b) for a, b in pairwise(shown) if a.words != b.words and a.words and b.words]
    kept = [count for a, b in changes if (count := _repeated(a, b.words))]
    return 2 * len(kept) >= len(changes) and sum(kept) > MAX_TYPED_WORDS


def _repeated(before: _Shown, words: list[str], said: int = 0) -> int:
    """How many of `words` repeat the end of `before`: from a line's start, or its last `said` words."""
    counts = sorted({*accumulate(map(len, reversed(before.lines))), said} - {0}, reverse=True)
    earlier = before.words
    return next((count for count in counts if earlier[-count:] == words[:count]), 0)


def _carried(before: _Shown, now: _Shown, last: Utterance, rolling: bool) -> int:
    """How many of a cue's first words are only still on the screen. People do also repeat themselves."""
    cue, words = now.cue, now.words
    count = _repeated(before, words, len(last.text.split()))
    gap = round(cue.start - before.cue.end, 3)
    if count == len(words):
        text = " ".join(words)
        rushed = _too_short(cue.end - cue.start, text) or _too_short(last.end - last.start, last.text)
        if rolling:
            return count if gap <= MAX_ROLLING_GAP_S or words != before.words or len(now.lines) > 1 else 0
        return count if gap < -MAX_OVERLAP_S or (gap <= MAX_GAP_S and rushed) else 0
    whole_lines = count in accumulate(map(len, now.lines))
    return count if rolling or (whole_lines and gap <= MAX_GAP_S and count > MAX_TYPED_WORDS) else 0


def _is_typed(now: _Shown, old: int, last: Utterance) -> bool:
    same_line = old not in accumulate(map(len, now.lines))
    return same_line and len(now.words) - old <= MAX_TYPED_WORDS and len(last.text.split()) <= old


def _extend(last: Utterance, cue: Cue, text: str, timed: tuple[Word, ...]) -> None:
    if text:
        last.text = f"{last.text} {text}"
        last.words = last.words + timed if last.words and timed else ()
    if cue.start - last.end <= MAX_GAP_S or text:
        last.end = max(last.end, cue.end)


def _last_words(cue: Cue, text: str) -> tuple[Word, ...]:
    """The times of `text`, which ends the cue. A label or an old line may share the first piece."""
    count = len(text.split())
    pieces = [replace(piece, word=piece.word.split()[-1]) for piece in cue.pieces[:1]] + list(cue.pieces[1:])
    if any(len(piece.word.split()) > 1 for piece in pieces):
        return ()
    return spoken_words(pieces, text) or spoken_words(pieces[-count:], text)


def _speaker(shown: _Shown, old: int, labels: SpeakerLabels) -> str:
    """The voice tag, or else the first label on a line that has new words."""
    names, count = [], 0
    for line in shown.cue.lines:
        text, name = labels.remove(line)
        words = sum(len(each.split()) for each in spoken_lines(text))
        count += words
        if name and (count > old or not words):
            names.append(name)
    return shown.cue.speaker or next(iter(names), "")


def _check_spans(said: list[Utterance]) -> list[Utterance]:
    """A cue that stays up while the next is said is cut short, if that leaves time for its words."""
    for each in said:
        if each.end < each.start:
            each.fault = "ends before it starts"
        elif each.end == each.start:
            each.fault = "has no length, or times that cannot be read"
        elif _too_short(each.end - each.start, each.text):
            each.fault = "is too short for its words"
    busy_until = 0.0  # the end of speech that could not be parted from what follows it
    sound = [each for each in said if not each.fault]
    for each, following in zip(sound, [*sound[1:], None], strict=False):
        if each.start < busy_until - MAX_OVERLAP_S:
            each.fault = "is said over another cue"
        if following is None or following.start >= each.end:
            continue
        if each.end - following.start > MAX_OVERLAP_S and _too_short(following.start - each.start, each.text):
            each.fault, busy_until = "is said over another cue", max(busy_until, each.end)
        elif following.start > each.start:
            each.end = following.start
            each.words = tuple(replace(word, end=min(word.end, each.end)) for word in each.words)
            if each.words and each.words[-1].start >= each.end:
                each.fault = "is said over another cue"
    return said


def _too_short(seconds: float, text: str) -> bool:
    length = sum(3 if unicodedata.east_asian_width(char) == "W" else 1 for char in text)
    return seconds < max((length - 3) / MAX_CHARACTERS_PER_S, MIN_CUE_S)  # a short word may be very brief
