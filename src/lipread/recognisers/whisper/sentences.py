"""Timed words become sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from statistics import fmean

from lipread.recognisers.whisper.options import WhisperOptions
from lipread.text.normalise import normalise
from lipread.text.segments import Segment, Word
from lipread.text.sentences import ends_sentence


def punctuated(words: Sequence[Word], spellings: Sequence[str]) -> list[Word]:
    """The same words, with the case and punctuation that another reading gave to those that it shares."""
    ours, theirs = [normalise(word.word) for word in words], list(map(normalise, spellings))
    result = list(words)
    for here, there, count in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks():
        for step in range(count):
            result[here + step] = replace(words[here + step], word=spellings[there + step])
    return result


def sentences(words: Sequence[Word], language: str, options: WhisperOptions) -> Iterator[Segment]:
    """A segment for each sentence. Each of `words` has the space before it, if there is one."""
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
