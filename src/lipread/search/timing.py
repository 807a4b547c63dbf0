"""From the frames in which words were seen to the times at which they were said."""

from collections.abc import Sequence
from itertools import pairwise

from lipread.search.hypothesis import WordSpan
from lipread.text.segments import Word

# In seconds. A shorter gap between two words is a part of them, and not a pause.
SHORTEST_PAUSE = 0.4
SHORT_WORD = 0.2


def timed_words(sentence: Sequence[WordSpan], frame_rate: float, frames: int, delay: float = 0) -> list[Word]:
    """Times for the words of one sentence, in a clip of `frames` frames.

    Some models hold a token through its word, and keep those times. Others give a spike of one
    frame, which grows to meet its neighbours. `delay` is how late the model is, in seconds.
    """
    seen = [(each.start / frame_rate - delay, each.stop / frame_rate - delay) for each in sentence]
    growth = [max(0.0, SHORT_WORD - (end - start)) / 2 for start, end in seen]
    starts = [start - grow for (start, _), grow in zip(seen, growth, strict=True)]
    ends = [end + grow for (_, end), grow in zip(seen, growth, strict=True)]
    for index, ((_, end), (start, _)) in enumerate(pairwise(seen)):
        if start - end < SHORTEST_PAUSE:
            ends[index] = starts[index + 1] = (end + start) / 2

    def inside(time: float) -> float:
        return min(max(time, 0.0), frames / frame_rate)

    return [
        Word(each.word, inside(start), inside(end), each.posterior)
        for each, start, end in zip(sentence, starts, ends, strict=True)
    ]
