"""New sentences from old ones, cut and joined by their word times."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lipread.arrays import Floats
from lipread.training.augment.excerpt import UNKNOWN, Excerpt, Span


def trim(excerpt: Excerpt, margin: int, rng: Generator) -> Excerpt:
    """Cut the silence round the speech down to at most `margin` frames."""
    before, after = rng.integers(0, margin + 1, 2).tolist()
    return excerpt.cut(math.floor(excerpt.spans[0].start) - before, math.ceil(excerpt.spans[-1].end) + after)


def splice(first: Excerpt, second: Excerpt, rng: Generator) -> Excerpt:
    """The start of one sentence and the end of another, which keeps each word at its place.

    Where both say the same word, the join is in the middle of it. That keeps the way in which
    each word shapes its neighbours, which is much of what tells short words apart.
    """
    places = range(1, min(len(first.spans), len(second.spans)))
    shared = [place for place in places if first.spans[place].word == second.spans[place].word]
    if not places:
        return first
    place = int(rng.choice(shared or places))
    ours, theirs = first.spans[place], second.spans[place]
    part = rng.uniform(0.3, 0.7) if shared else 0.0
    stop = round(ours.start + part * (ours.end - ours.start))
    start = round(theirs.start + part * (theirs.end - theirs.start))
    if stop <= 0 or start >= second.frames:
        return first
    joined = _join([first.cut(0, stop), _with_look_of(first, second).cut(start, second.frames)])
    moved = [
        Span(word, begin + stop - start, end + stop - start) for word, begin, end in second.spans[place:]
    ]
    spans = (*first.spans[:place], moved[0]._replace(start=ours.start), *moved[1:])
    return replace(joined, spans=spans, text=" ".join(span.word for span in spans))


def reorder(excerpt: Excerpt, rng: Generator) -> Excerpt:
    """The same words in another order, so that the model reads each word instead of guessing it."""
    return _rearrange(excerpt, rng.permutation(len(excerpt.spans)).tolist())


def omit(excerpt: Excerpt, rng: Generator) -> Excerpt:
    """One word fewer, so that the model does not see a word merely because one usually stands there."""
    count = len(excerpt.spans)
    return (
        _rearrange(excerpt, np.delete(range(count), rng.integers(count)).tolist()) if count > 1 else excerpt
    )


def _rearrange(excerpt: Excerpt, order: Sequence[int]) -> Excerpt:
    spans = excerpt.spans
    edges = [round(span.start) for span in spans] + [round(spans[-1].end)]
    if min(np.diff(edges)) < 1 or edges[0] < 0 or edges[-1] > excerpt.frames:
        return excerpt
    words = [excerpt.cut(edges[place], edges[place + 1]) for place in order]
    return _join([excerpt.cut(0, edges[0]), *words, excerpt.cut(edges[-1], excerpt.frames)])


def follow(first: Excerpt, second: Excerpt, rng: Generator) -> Excerpt:
    """The end of one sentence and the start of the next, as in a long video, at the length of the first."""
    pair = _join([first, _with_look_of(first, second)])
    start = int(rng.integers(min(first.frames, second.frames) + 1))
    window = pair.cut(start, start + first.frames)
    return window if window.spans else first


def backwards(excerpt: Excerpt) -> Excerpt:
    """Speech that is none of the words: the same face and voice, played in reverse."""
    frames, spans = excerpt.frames, excerpt.spans
    video = None if excerpt.video is None else excerpt.video[::-1].copy()
    audio = None if excerpt.audio is None else excerpt.audio[::-1, ::-1].copy()
    landmarks = None if excerpt.landmarks is None else excerpt.landmarks[::-1].copy()
    speech = Span(UNKNOWN, frames - spans[-1].end, frames - spans[0].start)
    return Excerpt(frames, video, audio, UNKNOWN, (speech,), landmarks)


def _with_look_of(model: Excerpt, excerpt: Excerpt) -> Excerpt:
    """Pose and light differ between recordings, and a jump in them would mark the join."""
    if model.video is None or excerpt.video is None:
        return excerpt
    return replace(excerpt, video=excerpt.video + (model.video.mean(0) - excerpt.video.mean(0)))


def _join(pieces: Sequence[Excerpt]) -> Excerpt:
    spans: list[Span] = []
    frames = 0
    for piece in pieces:
        spans += [Span(word, start + frames, end + frames) for word, start, end in piece.spans]
        frames += piece.frames

    def joined(stream: str) -> Floats | None:
        parts = [getattr(piece, stream) for piece in pieces]
        return None if any(part is None for part in parts) else np.concatenate(parts)

    text = " ".join(span.word for span in spans)
    return Excerpt(frames, joined("video"), joined("audio"), text, tuple(spans), joined("landmarks"))
