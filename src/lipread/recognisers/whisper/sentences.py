"""Timed words become sentences, less those that nobody said."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from lipread.recognisers.whisper.options import WhisperOptions
from lipread.text.normalise import normalise
from lipread.text.segments import Segment, Word
from lipread.text.sentences import ends_sentence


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
        if following.start - word.end >= options.sentence_pause_s or ends_sentence(word.word, following.word)
    ]
    for first, stop in pairwise([0, *stops, len(words)] if words else []):
        text = "".join(word.word for word in words[first:stop]).strip()
        own = tuple(replace(word, word=word.word.strip()) for word in words[first:stop])
        confidence = fmean(word.probability for word in own)
        sure = confidence >= options.min_confidence
        yield Segment(own[0].start, own[-1].end, text, None, confidence, sure, own, language=language)
