"""Word times, from where the decoder's alignment heads listened."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lipread.activity.frames import Flags, find_runs
from lipread.arrays import Floats, Integers
from lipread.recognisers.whisper.decoding import Hypothesis
from lipread.recognisers.whisper.network import FRAME_RATE
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.vocabulary import Spelling
from lipread.text.transcript import Word


def time_words(
    hypothesis: Hypothesis, spellings: Sequence[Spelling], voice: Flags, options: WhisperOptions
) -> list[Word]:
    """Each word keeps the space before it. `voice` has a flag for each of the encoder's frames."""
    attention = np.stack(hypothesis.attention)
    attention /= attention.sum(axis=2, keepdims=True) + 1e-12
    attention = (attention - attention.mean(axis=0)) / (attention.std(axis=0) + 1e-12)
    starts = warp(attention.mean(axis=1)).tolist()
    words = []
    for spelling in spellings:
        first = starts[spelling.spoken.start]
        stop = min(
            starts[spelling.spoken.stop] + round(options.word_tail_s * FRAME_RATE),
            starts[spelling.tokens.stop],
        )
        # Warping gives every frame to some token, so a word takes in the pause before it.
        frames = max(find_runs(voice[first:stop], first=first), key=len, default=range(first, stop))
        longest_s = options.max_word_s + options.max_letter_s * len(spelling.text.encode())
        end_s = int(frames.stop) / FRAME_RATE
        start_s = max(int(frames.start) / FRAME_RATE, end_s - longest_s)
        probability = fmean(np.exp([hypothesis.log_probs[at] for at in spelling.spoken]))
        words.append(Word(spelling.text, round(start_s, 2), end_s, probability))
    return words


def warp(affinity: Floats) -> Integers:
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
