"""Word and character error rates over a corpus, and how far to trust them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jiwer
import numpy as np

from lipread.arrays import Integers
from lipread.text.normalise import normalise

RESAMPLES = 2000


@dataclass(frozen=True)
class Errors:
    """Edits from references to hypotheses. Each row is one clip."""

    edits: Integers  # [clips, 3]: substitutions, deletions, insertions
    lengths: Integers  # [clips]: of the references

    @property
    def rate(self) -> float:
        return int(self.edits.sum()) / max(int(self.lengths.sum()), 1)

    @property
    def substitutions(self) -> int:
        return int(self.edits[:, 0].sum())

    @property
    def deletions(self) -> int:
        return int(self.edits[:, 1].sum())

    @property
    def insertions(self) -> int:
        return int(self.edits[:, 2].sum())

    def interval(self) -> tuple[float, float]:
        return bootstrap(self.edits.sum(axis=1), self.lengths)


@dataclass(frozen=True)
class Score:
    """The errors in each clip's words and characters."""

    words: Errors
    characters: Errors

    @property
    def wer(self) -> float:
        """As a fraction: all the edits over all the reference words."""
        return self.words.rate

    @property
    def cer(self) -> float:
        return self.characters.rate


def score(references: Sequence[str], hypotheses: Sequence[str]) -> Score:
    """Compare normalised texts. Spaces count as characters."""
    return Score(
        word_errors(references, hypotheses), _errors(jiwer.process_characters, references, hypotheses)
    )


def word_errors(references: Sequence[str], hypotheses: Sequence[str]) -> Errors:
    """The edits between the words of each reference and its hypothesis."""
    return _errors(jiwer.process_words, references, hypotheses)


def matches(reference: Sequence[str], hypothesis: Sequence[str]) -> dict[int, int]:
    """For each correct word of the hypothesis, by position, its position in the reference."""
    # Numbering the words keeps their positions, whatever normalising does to them.
    numbers: dict[str, int] = {}
    said, read = (
        " ".join(str(numbers.setdefault(normalise(word), len(numbers))) for word in words)
        for words in (reference, hypothesis)
    )
    return {
        chunk.hyp_start_idx + offset: chunk.ref_start_idx + offset
        for chunk in jiwer.process_words(said, read).alignments[0]
        if chunk.type == "equal"
        for offset in range(chunk.hyp_end_idx - chunk.hyp_start_idx)
    }


def bootstrap(counts: Integers, lengths: Integers) -> tuple[float, float]:
    """A 95% interval for `sum(counts) / sum(lengths)`, resampling whole clips.

    Pass the differences between two systems' counts to get a paired interval.
    """
    if not len(counts):
        return 0.0, 0.0
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(counts), size=len(counts)) for _ in range(RESAMPLES))
    rates = [counts[draw].sum() / max(lengths[draw].sum(), 1) for draw in draws]
    low, high = np.percentile(rates, [2.5, 97.5])
    return float(low), float(high)


def _errors(
    align: Callable[[str, str], jiwer.WordOutput | jiwer.CharacterOutput],
    references: Sequence[str],
    hypotheses: Sequence[str],
) -> Errors:
    outputs = (
        align(normalise(said), normalise(read)) for said, read in zip(references, hypotheses, strict=True)
    )
    rows = [(each.substitutions, each.deletions, each.insertions, each.hits) for each in outputs]
    counts = np.array(rows, np.int64).reshape(-1, 4)
    return Errors(counts[:, :3], counts[:, [0, 1, 3]].sum(axis=1))
