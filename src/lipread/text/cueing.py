"""Choosing captions: which words are shown together, and from when to when."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import ceil, inf

from lipread.errors import LipreadError
from lipread.text.line_breaks import Ruler, Unit, one_line, units_of, width, wrap
from lipread.text.segments import Segment
from lipread.text.sentences import join_sentences

# Times are kept to hundredths of a second, which every format can hold.
MIN_CUE_S = 0.84  # five sixths of a second
MAX_CUE_S = 7.0
# The gap between cues is two frames, but at least two of film, and at most two at 5 frames a second.
_MIN_GAP_S, _MAX_GAP_S = 0.09, 0.4
CHARACTERS_PER_S = 20
# Where there is room, even the briefest cue stays this long.
_EASY_CUE_S = 1.0
# To last long enough, a cue may come up this much early, or hold the next back by this much.
_MAX_SHIFT_S = 0.5
# Speech that overlaps by more than this is simultaneous, and is shown so.
_MAX_OVERLAP_S = 0.5

# What a cue costs, on the scale of `Unit.break_cost`.
_ANY_CUE = 2.0
_FULL_CUE = 3.0  # it grows as the square of the text's width, so that even cues are cheapest
_LINE_BREAK_SHARE = 0.7
_PER_UNREAD_CHARACTER = 0.15
_PER_MISSING_S = 60.0
_AFTER_NAME = 2.0
_INSIDE_NAME = 50.0

# The name of a segment's speaker, or "" if it goes without.
Naming = Callable[[Segment], str]


@dataclass(frozen=True)
class Layout:
    """How much text one caption may hold, and on what video. Chinese, Japanese and Korean count double."""

    max_line_width: int = 42
    max_line_count: int = 2
    frame_rate: float | None = None

    def __post_init__(self) -> None:
        if not (1 <= self.max_line_width <= 200 and 1 <= self.max_line_count <= 10):
            raise LipreadError("a caption takes from 1 to 10 lines, of from 1 to 200 characters")

    @property
    def gap_s(self) -> float:
        """The least time between one caption and the next."""
        two_frames = ceil(200 / self.frame_rate) / 100 if self.frame_rate else 0
        return min(max(two_frames, _MIN_GAP_S), _MAX_GAP_S)


@dataclass(frozen=True)
class Caption:
    """One cue of subtitles, with its times in seconds."""

    start: float
    end: float
    speaker: str
    lines: tuple[str, ...]  # with the speaker's name, if the speaker has changed
    speech: tuple[str, ...]  # with no name, for a format that has its own place for one
    colour: str = "#ffffff"  # the speaker's


@dataclass
class _Passage:
    """What one speaker says before another begins."""

    speaker: str
    units: list[Unit] = field(default_factory=list)
    overlapped: bool = False  # its cues mingle with another's, so each needs the name


def make_captions(segments: Iterable[Segment], speaker: Naming, layout: Layout) -> tuple[Caption, ...]:
    """The captions of a transcript, in order. They overlap only where people speak at once."""
    passages = _passages(segments, speaker, layout)
    following = [*(passage.units[0].start for passage in passages[1:]), inf]
    spoken = [
        caption
        for passage, next_start in zip(passages, following, strict=False)
        for caption in _cut(passage, next_start, layout)
    ]
    timed = (each for row in _rows(spoken) for each in _timed(row, layout.gap_s))
    return tuple(sorted(timed, key=lambda each: each.start))


def _passages(segments: Iterable[Segment], speaker: Naming, layout: Layout) -> list[_Passage]:
    passages: list[_Passage] = []
    latest, latest_end = _Passage(""), -inf
    said = [(units, each) for each in segments if (units := units_of(each, layout.max_line_width))]
    for units, segment in sorted(said, key=lambda pair: pair[0][0].start):
        name, overlaps = one_line(speaker(segment)), units[0].start < latest_end - _MAX_OVERLAP_S
        if overlaps or not passages or latest is not passages[-1] or name != latest.speaker:
            passages.append(_Passage(name, overlapped=overlaps))
            latest.overlapped |= overlaps
        else:
            pair = [latest.units[-1].text, units[0].text]
            units[0] = units[0]._replace(spaced=join_sentences(pair) != "".join(pair))
        passages[-1].units += units
        if units[-1].end >= latest_end - _MAX_OVERLAP_S:
            latest, latest_end = passages[-1], max(units[-1].end, latest_end)
    return passages


def _cut(passage: _Passage, next_start: float, layout: Layout) -> Iterator[Caption]:
    """The cheapest way to divide a passage, with the times at which each part is said."""
    units, line_width, gap_s = passage.units, layout.max_line_width, layout.gap_s
    name = _name_units(passage.speaker, line_width)
    shapes, costs = _Shapes(units, layout), [unit.break_cost for unit in units]
    starts = [*(unit.start for unit in units), max(next_start, units[-1].end - _MAX_OVERLAP_S)]
    best = [(0.0, 0), *[(inf, 0)] * len(units)]  # for the first so many units: the cost, and the last cut
    for first in range(len(units)):
        for stop, characters, cost in shapes.starting_at(
            first, name if passage.overlapped or not first else []
        ):
            room = min(starts[stop] - gap_s - starts[first], MAX_CUE_S)
            cost += best[first][0] + _ANY_CUE + costs[first]
            cost += _PER_UNREAD_CHARACTER * max(characters - CHARACTERS_PER_S * room, 0)
            cost += _PER_MISSING_S * max(MIN_CUE_S - room, 0)
            best[stop] = min(best[stop], (cost, first))
    cuts = [len(units)]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    for first, stop in pairwise(reversed(cuts)):
        own = units[first:stop]
        speech = lines = wrap(own, line_width)
        if name and (passage.overlapped or not first):
            lines = wrap([*name, own[0]._replace(spaced=True, break_cost=_AFTER_NAME), *own[1:]], line_width)
        yield Caption(own[0].start, own[-1].end, passage.speaker, lines, speech)


def _name_units(name: str, line_width: int) -> list[Unit]:
    units = units_of(Segment(0, 0, name and f"{name}:"), line_width)
    return [unit._replace(break_cost=_INSIDE_NAME) for unit in units]


class _Shapes:
    """The cues that a passage's units could make within a layout."""

    def __init__(self, units: Sequence[Unit], layout: Layout) -> None:
        self._units, self._ruler, self._layout = units, Ruler(units), layout
        self._break_costs = [max(unit.break_cost, 0) for unit in units]

    def starting_at(self, first: int, name: Sequence[Unit]) -> Iterator[tuple[int, int, float]]:
        """Each place where the cue could stop, with its width, and the cost of its size and its lines."""
        units, ruler, line_width = self._units, self._ruler, self._layout.max_line_width
        lines, indent, name_width = self._place(name)
        # A name takes a line of its own sooner than leave room for only a word.
        wanted = max(ruler(first, first + 1), line_width // 2 if name_width > line_width // 2 else 0)
        most = max(self._layout.max_line_count, lines + (bool(name) and indent + wanted > line_width))
        earliest = latest = first  # where the last line could begin
        for stop in range(first + 1, len(units) + 1):
            if indent + ruler(latest, stop) > line_width and (indent or stop - latest > 1):
                lines, indent, latest = lines + 1, 0, stop - 1
            if stop > first + 1 and (lines > most or units[stop - 1].end - units[first].start > MAX_CUE_S):
                return
            while earliest < latest and ruler(earliest, stop) > line_width:
                earliest += 1
            characters = name_width + ruler(first, stop)
            cost = _FULL_CUE * (characters / (line_width * most)) ** 2
            if earliest > first:
                cost += _LINE_BREAK_SHARE * min(self._break_costs[earliest : latest + 1])
            yield stop, characters, cost

    def _place(self, name: Sequence[Unit]) -> tuple[int, int, int]:
        """The lines that a name fills, how much of the last, and its whole width, with the space after it."""
        if not name:
            return 1, 0, 0
        ruler, lines, latest = Ruler(name), 1, 0
        for stop in range(2, len(name) + 1):
            if ruler(latest, stop) > self._layout.max_line_width:
                lines, latest = lines + 1, stop - 1
        return lines, ruler(latest, len(name)) + 1, ruler(0, len(name)) + 1


def _rows(captions: Iterable[Caption]) -> list[list[Caption]]:
    """Runs of captions that follow each other. There is more than one only if people speak at once."""
    rows: list[list[Caption]] = []
    for caption in sorted(captions, key=lambda each: each.start):
        row = next((row for row in rows if row[-1].end - _MAX_OVERLAP_S <= caption.start), None)
        if row is None:
            rows.append(row := [])
        row.append(caption)
    return rows


def _timed(row: Sequence[Caption], gap_s: float) -> Iterator[Caption]:
    """From when captions are said to when they are shown: long enough to read, with a gap between them."""
    step, starts = MIN_CUE_S + gap_s, [*(round(max(each.start, 0), 2) for each in row), inf]
    # A brief cue takes what it lacks from the silence before it, then from the next cue, then from the last.
    for at in reversed(range(len(row) - 1)):
        in_silence = max(starts[at + 1] - step, row[at - 1].end + gap_s if at else 0)
        wanted = min(starts[at], in_silence, row[at + 1].start + _MAX_SHIFT_S - step)
        starts[at] = round(max(wanted, row[at].start - _MAX_SHIFT_S, 0), 2)
    for at in range(1, len(row)):
        held = min(starts[at - 1] + step, row[at].start + _MAX_SHIFT_S)
        starts[at] = round(max(starts[at], held, starts[at - 1] + gap_s + _MIN_GAP_S), 2)
    for caption, (start, following) in zip(row, pairwise(starts), strict=True):
        reading_s = ceil(100 * width(" ".join(caption.lines)) / CHARACTERS_PER_S) / 100
        end = min(max(caption.end, start + max(reading_s, _EASY_CUE_S)), start + MAX_CUE_S, following - gap_s)
        yield replace(caption, start=start, end=round(end, 2))
