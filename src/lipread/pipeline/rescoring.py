"""Where given text differs from what Whisper wrote, the sound is heard again, to choose between the two."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.media.source import MediaSource
from lipread.recognisers.whisper.network import WINDOW_S
from lipread.recognisers.whisper.recogniser import WhisperRecogniser
from lipread.recognisers.whisper.scoring import TextScorer, encode_window

# The words after a difference are scored too, since they show whether a word ended, or took their sound.
FOLLOWING_WORDS = 2
# A window opens with the sentence of its first difference, but at most this long before the difference.
_MAX_LEAD_S = 10.0
# The sound that is kept before a window's first word, and after its last.
_LEAD_IN_S, _LEAD_OUT_S = 0.3, 2.0
_BLOCKS_PER_S = 10


class SpokenWord(NamedTuple):
    """One word as it is said, so that "25%" is three."""

    # Normalised, for matching, and with its case and punctuation, for Whisper.
    plain: str
    written: str
    start: float = 0.0
    end: float = 0.0
    sentence_start: float = 0.0
    face: int | None = None
    # None where Whisper did not write it, and so cannot be asked about it.
    language: str | None = None
    hidden: bool = False


class Passage(NamedTuple):
    """The words from `first` to `stop` of a text, which may be none."""

    text: Sequence[SpokenWord]
    first: int
    stop: int

    @property
    def words(self) -> Sequence[SpokenWord]:
        return self.text[self.first : self.stop]

    def lead_up(self, start_s: float) -> Sequence[SpokenWord]:
        """The words before these, from a time on."""
        begin = bisect_left(self.text, start_s, hi=self.first, key=lambda word: (word.start + word.end) / 2)
        return self.text[begin : self.first]


class Difference(NamedTuple):
    """Given words, and the heard ones in whose place they stand. One side may be empty."""

    given: Passage
    heard: Passage

    @property
    def words(self) -> Sequence[SpokenWord]:
        """Those that give its times and its language."""
        return self.heard.words or self.given.words


class _Window(NamedTuple):
    start: float
    end: float
    language: str
    differences: list[int]


def rescore(whisper: WhisperRecogniser, media: MediaSource, differences: Sequence[Difference]) -> list[float]:
    """For each difference, the log-likelihood ratio of the given words to the heard ones, in nats."""
    ratios = [-math.inf] * len(differences)
    windows = sorted(_windows(differences), key=lambda each: each.end)
    for window, sound in zip(windows, _sounds(media, windows), strict=True):
        network, vocabulary = whisper.open()
        encoded = encode_window(network, sound)
        given, heard = (TextScorer(network, vocabulary, encoded, window.language) for _ in range(2))
        for at in window.differences:
            ratios[at] = _log_ratio(differences[at], given, heard, window.start)
    return ratios


def _log_ratio(difference: Difference, of_given: TextScorer, of_heard: TextScorer, start_s: float) -> float:
    """Each side follows its own text, so that neither pays for the other's spelling or its mistakes."""
    given, heard = difference
    ours, theirs = (side.text[side.stop : side.stop + FOLLOWING_WORDS] for side in difference)
    in_window = list(takewhile(lambda word: word.start < difference.words[-1].end + _LEAD_OUT_S, theirs))
    after = [word for word, _ in takewhile(lambda pair: eq(*pair), zip(ours, in_window, strict=False))]
    typed = " ".join(_written([*given.words, *after]))
    # The case in which text was typed says nothing about its sound.
    cases = [each.split() for each in dict.fromkeys([typed, typed.lower(), typed.capitalize()])]
    own = of_given.best_log_prob(_written(given.lead_up(start_s)), cases, last=not in_window)
    rival = [_written([*heard.words, *after])]
    return own - of_heard.best_log_prob(_written(heard.lead_up(start_s)), rival, last=not in_window)


def _written(words: Sequence[SpokenWord]) -> list[str]:
    return [word.written for word in words]


def _windows(differences: Sequence[Difference]) -> list[_Window]:
    windows: list[_Window] = []
    for at in sorted(range(len(differences)), key=lambda at: differences[at].words[0].start):
        heard, words = differences[at].heard, differences[at].words
        language, end = words[0].language, words[-1].end + _LEAD_OUT_S
        if language is None:
            continue
        if not windows or windows[-1].language != language or end > windows[-1].start + WINDOW_S:
            lead_up = heard.lead_up(max(words[0].sentence_start, words[0].start - _MAX_LEAD_S))
            start, unheard = (lead_up or words)[0].start, heard.first - len(lead_up)
            earliest = min(heard.text[unheard - 1].end, start) if unheard else 0
            windows.append(_Window(max(start - _LEAD_IN_S, earliest), 0, language, []))
        last = windows[-1]
        last.differences.append(at)
        windows[-1] = last._replace(end=min(max(last.end, end), last.start + WINDOW_S))
    return windows


def _sounds(media: MediaSource, windows: Sequence[_Window]) -> Iterator[Floats]:
    """The sound of each window, in one pass over the file. They are in order of their ends."""
    silence, read = np.zeros(SAMPLE_RATE // _BLOCKS_PER_S, np.float32), 0
    recent: deque[Floats] = deque(maxlen=WINDOW_S * _BLOCKS_PER_S)
    with closing(media.frames(_BLOCKS_PER_S, video=False)) as frames:
        for window in windows:
            for frame in islice(frames, int(window.end * _BLOCKS_PER_S) - read):
                recent.append(silence if frame.sound is None else frame.sound)
                read += 1
            yield np.concatenate(list(recent)[min(int(window.start * _BLOCKS_PER_S) - read, -1) :])
