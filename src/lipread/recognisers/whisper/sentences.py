"""Timed words become sentences, less those that nobody said."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from lipread.recognisers.whisper.options import WhisperOptions
from lipread.text.normalise import normalise
from lipread.text.transcript import Segment, Word

# In Latin, Chinese, Arabic, Urdu, Devanagari, Armenian, Ethiopic, Burmese and Khmer script.
_FULL_STOPS = tuple(".?!\u3002\uff1f\uff01\u061f\u06d4\u0964\u0589\u1362\u104b\u17d4")
_CLOSERS = "\"')\u00bb\u201d\u2019\u300d "
_TITLES = {"Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Sr.", "Sra.", "Mt.", "vs."}


def drop_echoes(words: Sequence[Word], options: WhisperOptions) -> list[Word]:
    """Where a phrase comes twice running and one copy is too brief to have been said, that copy goes."""
    kept: list[Word] = []
    names: list[str] = []
    for word in words:
        kept.append(word)
        names.append(normalise(word.word))
        for length in range(1, len(kept) // 2 + 1):
            if names[-length:] == names[-2 * length : -length]:
                copies = slice(-2 * length, -length), slice(-length, None)
                durations_s = [mean_duration_s(kept[copy]) for copy in copies]
                if min(durations_s) < options.min_word_s:
                    briefer = copies[durations_s.index(min(durations_s))]
                    del kept[briefer], names[briefer]
                    break
    return kept


def mean_duration_s(words: Sequence[Word]) -> float:
    return fmean(word.end - word.start for word in words)


def sentences(words: Sequence[Word], language: str, options: WhisperOptions) -> Iterator[Segment]:
    """Each of `words` has the space before it, if there is one."""
    stops = [
        at
        for at, (word, following) in enumerate(pairwise(words), 1)
        if following.start - word.end >= options.sentence_pause_s or _ends_sentence(word.word, following.word)
    ]
    for first, stop in pairwise([0, *stops, len(words)] if words else []):
        text = "".join(word.word for word in words[first:stop]).strip()
        own = tuple(replace(word, word=word.word.strip()) for word in words[first:stop])
        confidence = fmean(word.probability for word in own)
        sure = confidence >= options.min_confidence
        yield Segment(own[0].start, own[-1].end, text, None, confidence, sure, own, language=language)


def _ends_sentence(word: str, following: str) -> bool:
    word = word.strip().rstrip(_CLOSERS)
    initials = all(len(part) == 1 and part.isupper() for part in word.split(".")[:-1]) and word.endswith(".")
    abbreviated = word in _TITLES or (initials and word != "I.")
    return word.endswith(_FULL_STOPS) and not abbreviated and not following.strip()[0].islower()
