"""Word times, from where the decoder's alignment heads listened."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lipread.activity.frames import Flags, find_runs
from lipread.arrays import Floats, Integers
from lipread.recognisers.whisper.decoding import Hypothesis
from lipread.recognisers.whisper.network import FRAME_RATE
from lipread.recognisers.whisper.vocabulary import Spelling
from lipread.text.segments import Word

# Differences in attention well below this are ignored, as in frames that no token listens to.
_ATTENTION_FLOOR = 0.01
# The longest that a word lasts, with more for each byte of its spelling. A digit is a word of its own.
_LONGEST_WORD_S, _LONGEST_BYTE_S = 0.6, 0.08
# Punctuation takes the end of the word before it, which gets this many frames back.
_TAIL_FRAMES = 7
# Less voice than this is only the onset of the next word.
_MIN_FRAMES = 3


def time_words(hypothesis: Hypothesis, spellings: Sequence[Spelling], voice: Flags) -> list[Word]:
    """Timed words, each with the space before it. `voice` has a flag for each of the encoder's frames."""
    attention = np.stack(hypothesis.attention)
    attention /= attention.sum(axis=2, keepdims=True) + 1e-12
    spread = attention.std(axis=0) + _ATTENTION_FLOOR
    starts = _apart(dtw(((attention - attention.mean(axis=0)) / spread).mean(axis=1)), len(voice))
    words: list[Word] = []
    for text, tokens, spoken in ((each.text, each.tokens, each.spoken) for each in spellings):
        span = range(starts[spoken.start], min(starts[spoken.stop] + _TAIL_FRAMES, starts[tokens.stop]))
        digits = sum(map(str.isdigit, text))
        longest_s = _LONGEST_WORD_S * max(digits, 1) + _LONGEST_BYTE_S * len(text.encode())
        if not words and digits < 2:
            span = _last_sound(span, voice)
        heard = attention[spoken.start : spoken.stop].sum(axis=(0, 1))
        frames = _likeliest_part(span, heard, voice, round(longest_s * FRAME_RATE), may_pause=digits > 1)
        probability = fmean(np.exp([hypothesis.log_probs[at] for at in spoken]))
        words.append(Word(text, frames.start / FRAME_RATE, frames.stop / FRAME_RATE, probability))
    return words


def _apart(starts: Integers, frames: int) -> list[int]:
    """With a frame for each token, if there are that many."""
    order = np.arange(len(starts))
    slack = np.minimum(np.maximum.accumulate(starts - order), frames - len(starts))
    return list(map(int, np.maximum(slack + order, 0)))


def _last_sound(span: range, voice: Flags) -> range:
    """The first token listens to whatever sound opens the window, so its attention says nothing."""
    runs = find_runs(voice[span.start : span.stop], _TAIL_FRAMES, span.start)
    return next((run for run in reversed(runs) if len(run) >= _MIN_FRAMES), span)


def _likeliest_part(span: range, attention: Floats, voice: Flags, longest: int, may_pause: bool) -> range:
    """Warping gives every frame to some token, so a span takes in pauses and any speech that was skipped."""
    runs = find_runs(voice[span.start : span.stop], longest if may_pause else _TAIL_FRAMES, span.start) or [
        span
    ]
    parts = (run[at : at + longest] for run in runs for at in range(max(len(run) - longest, 0) + 1))
    return max(parts, key=lambda part: attention[part.start : part.stop].sum())


def dtw(affinity: Floats) -> Integers:
    """Dynamic time warping of [tokens, frames]: each token's first frame, on the best path."""
    tokens, frames = affinity.shape
    entries = np.zeros((tokens, frames), np.int64)
    # The best score of the tokens so far, if the next one begins at each frame.
    before = np.full(frames, -np.inf)
    before[0] = 0
    for token, row in enumerate(affinity):
        sums = np.cumsum(row, dtype=np.float64) - row
        gain = before - sums
        best = np.maximum.accumulate(gain)
        entries[token] = np.maximum.accumulate(np.where(gain == best, np.arange(frames), 0))
        before = best + sums
    starts, frame = np.zeros(tokens, np.int64), frames - 1
    for token in reversed(range(tokens)):
        frame = starts[token] = entries[token, frame]
    return starts
