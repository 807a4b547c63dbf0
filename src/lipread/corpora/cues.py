"""From what subtitles show to what was said: each utterance once, in its own span."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from lipread.corpora.speakers import SpeakerLabels, is_capitalised
from lipread.corpora.speech import spoken_lines, spoken_text, spoken_words
from lipread.text.segments import Word
from lipread.text.subtitles import Cue
from lipread.text.transcript import OFF_SCREEN

# About twice the pace of ordinary speech. A Chinese, Japanese or Korean character counts as three.
MAX_CHARACTERS_PER_S = 35
MIN_CUE_S = 0.03
# Cues this close follow each other without a break. Subtitlers leave two frames between separate ones.
MAX_GAP_S = 0.075
# In rolling captions, a line that is back within this time was only held.
MAX_ROLLING_GAP_S = 1.0
# An overlap this short is loose timing, and not two people talking.
MAX_OVERLAP_S = 0.25
# A line that grows by no more than this is being typed out, and stays one utterance.
MAX_TYPED_WORDS = 2
# People echo a few words. More characters than this, repeated at once, are taken for a line that was held.
MAX_ECHO_CHARACTERS = 10

# A shorter name than this is never broken between lines.
MIN_WRAPPED_NAME = 20

# A dialogue dash or a broadcaster's mark after a sentence, with no label.
_NEXT_TURN = re.compile(r"[.?!\u2026]\W?\s+(?:[-\u2013\u2014]|>>)(?![^:]{0,40}:).*")
_TURN_MARK = re.compile(r"[-\u2013\u2014]|>>")


@dataclass
class SpokenCue:
    """Words that were said once, with their span in seconds."""

    number: int
    start: float
    end: float
    text: str
    speaker: str = ""
    words: tuple[Word, ...] = ()
    fault: str = ""  # why its span cannot be trusted to hold its words


class _Line(NamedTuple):
    written: str
    words: list[str]  # those that are spoken
    speaker: str
    is_shared: bool  # its speaker takes over from another


@dataclass(frozen=True)
class _Shown:
    cue: Cue
    lines: list[_Line]

    @property
    def words(self) -> list[str]:
        return [word for line in self.lines for word in line.words]

    @property
    def line_ends(self) -> list[int]:
        return list(accumulate(len(line.words) for line in self.lines))


def spoken_cues(cues: list[Cue]) -> list[SpokenCue]:
    """What subtitles say was said, in order. Descriptions of sounds are left out, but keep their numbers."""
    shown = _join_highlights(list(_read_all(_take_headings(_join_simultaneous(cues)))))
    return _check_spans([each for each in _unroll(list(shown)) if each.text])


def _read_all(cues: list[Cue]) -> Iterator[_Shown]:
    """Subtitles that open with a name may give one only where the speaker changes, as ours do.

    A name then holds until the next, or until a dash marks someone else's turn.
    """
    labels = SpeakerLabels(line for cue in cues for line in cue.lines)
    names_turns, speaker = bool(cues and _opening_name(cues[0])), ""
    for cue in cues:
        if not names_turns or _TURN_MARK.match(cue.text):
            speaker = ""
        elif name := _opening_name(cue):
            speaker, said = name, "\n".join(cue.lines).partition(":")[2]
            cue = replace(cue, lines=tuple(said.strip().split("\n")))
        shown = _read(cue, labels, speaker)
        speaker = next((line.speaker for line in reversed(shown.lines) if line.speaker), speaker)
        yield shown


def _opening_name(cue: Cue) -> str:
    """What stands before a cue's first colon, if it could be a name. A long one may fill several lines."""
    name, colon, said = f"{cue.text} ".partition(": ")
    if not colon or ":" in name or len(cue.lines[0]) < len(name) < MIN_WRAPPED_NAME:
        return ""
    if cue.speaker:
        return name if name == cue.speaker else ""
    # One label is little to judge by, so it is judged as if it opened every line.
    lines = [f"{name}: Yes", f"{name}: No"]
    found = SpeakerLabels(lines).remove(lines[0])[1][0]
    is_title = is_capitalised(f"{name[:1]} {name.rpartition(' ')[2]}") and not cue.text.isupper()
    is_role = name.islower() and (name.startswith("the ") or not said[:1].islower())
    looks_named = is_title or is_role or " " not in name or name == OFF_SCREEN
    return found if looks_named and name.startswith(found) else ""


def _read(cue: Cue, labels: SpeakerLabels, speaker: str) -> _Shown:
    text, names = labels.remove("\n".join(cue.lines))
    lines = []
    for written, spoken, name in zip(cue.lines, spoken_lines(text), names, strict=True):
        before, speaker = speaker, cue.speaker or name or speaker
        if spoken:
            lines.append(_Line(written, spoken.split(), speaker, not cue.speaker and _differ(before, name)))
            speaker = ""  # only a label that stands alone names the next line's speaker
    return _Shown(cue, lines)


def _take_headings(cues: list[Cue]) -> list[Cue]:
    """Teams and some editors give the speaker's name as the first line of every cue."""
    names = [cue.lines[0] for cue in cues]
    if len(set(names)) < len(names) and all(
        len(cue.lines) > 1 and name.istitle() and name[-1].isalnum()
        for cue, name in zip(cues, names, strict=True)
    ):
        return [replace(cue, speaker=cue.lines[0], lines=cue.lines[1:]) for cue in cues]
    return cues


def _join_simultaneous(cues: list[Cue]) -> list[Cue]:
    """Some tools write each line of a caption as a cue of its own."""
    joined: list[Cue] = []
    for cue in cues:
        last = joined[-1] if joined and not _differ(joined[-1].speaker or "", cue.speaker or "") else None
        if last and (last.start, last.end) == (cue.start, cue.end) and cue.end > cue.start:
            if cue.lines != last.lines:
                joined[-1] = replace(last, lines=last.lines + cue.lines, pieces=())
        else:
            joined.append(cue)
    return joined


def _join_highlights(shown: list[_Shown]) -> Iterator[_Shown]:
    """A sentence that is shown again for each highlighted word becomes one cue, with word times.

    Whatever the style, the text stays while its tags move. A cue with fewer tags shows a pause.
    """
    for _, group in groupby(shown, lambda each: each.cue.text):
        same = list(group)
        most = max(len(each.cue.styled) for each in same)
        styles = list(dict.fromkeys(each.cue.styled for each in same if len(each.cue.styled) == most))
        in_parts = any(sum(bool(text.strip()) for text in style[::2]) > 1 for style in styles)
        if len(styles) < 2 or not in_parts:
            yield from same
            continue
        # The first word is lit again when the sentence is said again.
        starts = [at for at, each in enumerate(same) if each.cue.styled == styles[0]]
        again = [at for before, at in pairwise(starts) if at > before + 1]
        for start, stop in pairwise([0, *again, len(same)]):
            first, cues = same[start], [each.cue for each in same[start:stop]]
            lit = [cue for cue in cues if len(cue.styled) == most]
            pieces: tuple[Word, ...] = ()
            if len(lit) == len(first.words):
                cues = lit
                pieces = tuple(
                    Word(word, cue.start, cue.end) for word, cue in zip(first.words, lit, strict=True)
                )
            yield replace(first, cue=replace(first.cue, start=cues[0].start, end=cues[-1].end, pieces=pieces))


def _unroll(shown: list[_Shown]) -> list[SpokenCue]:
    """Rolling captions keep words on the screen after they were said. Each cue gives only its new ones."""
    rolling = _is_rolling(shown)
    said: list[SpokenCue] = []
    for at, each in enumerate(shown):
        old = _carried(shown[at - 1], each, said[-1], rolling) if at and said[-1].text else 0
        cue, text = each.cue, " ".join(each.words[old:])
        timed = _last_words(cue, text)
        if old and (not text or _is_typed(each, old, said[-1])):
            _extend(said[-1], cue, text, timed)
            continue
        new = [line for line, end in zip(each.lines, each.line_ends, strict=True) if end > old]
        speaker = next((line.speaker for line in new if line.speaker), "")
        turns = _NEXT_TURN.search(" ".join(line.written for line in new))
        named = any(line.is_shared or _differ(speaker, line.speaker) for line in new)
        fault = "holds two people's words" if named or (turns and spoken_text(turns[0])) else ""
        said.append(SpokenCue(len(said) + 1, cue.start, cue.end, text, speaker, timed, fault))
    return said


def _is_rolling(shown: list[_Shown]) -> bool:
    """Whether half of the changes of text keep some of it. One short echo is not enough."""
    changes = [(a, b) for a, b in pairwise(shown) if a.words != b.words and a.words and b.words]
    kept = [" ".join(b.words[:count]) for a, b in changes if (count := _repeated(a, b))]
    return 2 * len(kept) >= len(changes) and (len(kept) > 1 or _length("".join(kept)) > MAX_ECHO_CHARACTERS)


def _repeated(before: _Shown, now: _Shown, said: int = 0) -> int:
    """How many words of `now` repeat the end of `before`: from a line's start, or its last `said` words.

    What is only held keeps its speaker and its full stop.
    """
    earlier, words = before.words, now.words
    counts = sorted({len(earlier), said, *(len(earlier) - end for end in before.line_ends)}, reverse=True)
    count = next((count for count in counts if count and earlier[-count:] == words[:count]), 0)
    if not count:
        return 0
    last = before.lines[-1]
    again = next(line for line, end in zip(now.lines, now.line_ends, strict=True) if end >= count)
    ending = last.written.split()[-1]
    runs_on = count not in now.line_ends and ending[-1] in ".?!" and ending not in again.written.split()
    return 0 if runs_on or _differ(last.speaker, again.speaker) else count


def _differ(speaker: str, other: str) -> bool:
    return bool(speaker and other) and speaker != other


def _carried(before: _Shown, now: _Shown, last: SpokenCue, rolling: bool) -> int:
    """How many of a cue's first words are only still on the screen. People do also repeat themselves."""
    cue, words = now.cue, now.words
    count = _repeated(before, now, len(last.text.split()))
    text, gap = " ".join(words[:count]), round(cue.start - before.cue.end, 3)
    whole_lines = count in now.line_ends
    if rolling:
        is_back = gap <= MAX_ROLLING_GAP_S or (whole_lines and max(len(before.lines), len(now.lines)) > 1)
        return count if is_back else 0
    if count == len(words):
        rushed = _too_short(cue.end - cue.start, text) or _too_short(last.end - last.start, last.text)
        return count if gap < -MAX_OVERLAP_S or (gap <= MAX_GAP_S and rushed) else 0
    was_held = _length(text) > MAX_ECHO_CHARACTERS or before.cue.end - before.cue.start < MIN_CUE_S
    return count if whole_lines and gap <= MAX_GAP_S and was_held else 0


def _is_typed(now: _Shown, old: int, last: SpokenCue) -> bool:
    return (
        old not in now.line_ends and len(now.words) - old <= MAX_TYPED_WORDS and len(last.text.split()) <= old
    )


def _extend(last: SpokenCue, cue: Cue, text: str, timed: tuple[Word, ...]) -> None:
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


def _check_spans(said: list[SpokenCue]) -> list[SpokenCue]:
    """A cue that stays up while the next is said is cut short, if that leaves time for its words.

    Where they name different speakers, one interrupts the other.
    """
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
        if each.end - following.start > MAX_OVERLAP_S and (
            _differ(each.speaker, following.speaker) or _too_short(following.start - each.start, each.text)
        ):
            each.fault, busy_until = "is said over another cue", max(busy_until, each.end)
        elif following.start > each.start:
            each.end = following.start
            each.words = tuple(replace(word, end=min(word.end, each.end)) for word in each.words)
            if each.words and each.words[-1].start >= each.end:
                each.fault = "is said over another cue"
    return said


def _too_short(seconds: float, text: str) -> bool:
    return seconds < max(
        (_length(text) - 3) / MAX_CHARACTERS_PER_S, MIN_CUE_S
    )  # a short word may be very brief


def _length(text: str) -> int:
    return sum(3 if unicodedata.east_asian_width(char) == "W" else 1 for char in text)
