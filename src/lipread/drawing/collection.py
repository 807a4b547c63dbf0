"""A folder of drawn clips with word-timed subtitles, which `lipread prepare folder` reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from lipread.drawing.clip import write_clip
from lipread.errors import LipreadError
from lipread.files import whole_folder, write_text
from lipread.search.grammar import Grammar
from lipread.text.normalise import normalise
from lipread.text.segments import Segment
from lipread.text.subtitles import write_timed_vtt

_MAX_ATTEMPTS = 1000


def sample_sentences(grammar: Grammar, count: int, seed: int = 0, without: Iterable[str] = ()) -> list[str]:
    """Sentences of a grammar, dealt like cards so that even a few use every word about equally."""
    random = np.random.default_rng(seed)
    excluded = {"", *map(normalise, without)}

    @cache
    def deck(size: int, *owner: int) -> Iterator[int]:
        while True:
            yield from random.permutation(size)

    def deal() -> Iterator[str]:
        pattern = next(deck(len(grammar.patterns)))
        for position, slot in enumerate(grammar.patterns[pattern]):
            if not slot.optional or random.random() < 0.5:
                yield from slot.alternatives[next(deck(len(slot.alternatives), pattern, position))]

    def sentence() -> str:
        for _ in range(_MAX_ATTEMPTS):
            if (dealt := " ".join(deal())) not in excluded:
                return dealt
        raise LipreadError("the grammar has no sentence other than those left out")

    return [sentence() for _ in range(count)]


def write_collection(
    sentences: Sequence[str],
    folder: Path,
    seed: int = 0,
    progress: Callable[[float, float | None], None] = lambda done, total: None,
) -> None:
    """Draw clip n, from 1, with `seed` + n. All go in `train/`, as no score may come from them."""
    with whole_folder(folder) as scratch:
        for number, sentence in enumerate(sentences, 1):
            video = scratch / "train" / f"drawn-{number:04}.mp4"
            words = write_clip(sentence, video, seed + number)
            segment = Segment(words[0].start, words[-1].end, sentence, words=words)
            write_text(video.with_suffix(".vtt"), write_timed_vtt([segment]))
            progress(number, len(sentences))
