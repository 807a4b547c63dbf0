"""ARPA n-gram files, plain or gzipped, as sorted arrays."""

import gzip
import math
import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lipread.errors import LipreadError
from lipread.files import StrPath

MAX_NGRAMS = 20_000_000
MAX_ORDER = 20
_LONGEST_LINE = 1 << 16
_LONGEST_PREAMBLE = 1000  # lines
# Only these part words. Any other, such as a no-break space, may be in one, or be one.
_SPACES = " \t\n"
_COUNT = re.compile(r"ngram\s+(\d{1,3})\s*=\s*(\d{1,15})", re.IGNORECASE)

Context = tuple[int, ...]


@dataclass(frozen=True)
class _Table:
    words: NDArray[np.int32]  # [order, n-grams], sorted by the first word, then by the second...
    log10s: NDArray[np.float32]  # [n-grams, 2]: the probability and the back-off weight

    def span(self, context: Context) -> slice:
        """The n-grams that begin with these words."""
        low, high = 0, len(self.log10s)
        for column, word in zip(self.words, context, strict=False):
            low, high = low + column[low:high].searchsorted(np.array([word, word + 1], np.int32))
        return slice(low, high)


@dataclass(frozen=True)
class Arpa:
    """An n-gram language model, as read from an ARPA file."""

    vocabulary: list[str]
    tables: list[_Table]

    @classmethod
    def read(cls, path: StrPath) -> "Arpa":
        opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
        try:
            with opener(path, "rt", encoding="utf-8-sig") as file:
                return _parse(iter(lambda: file.readline(_LONGEST_LINE), ""))
        except UnicodeDecodeError as error:
            raise LipreadError(
                f"{path}: not UTF-8 text; a language model is an ARPA file or a folder"
            ) from error
        except (LipreadError, OSError, EOFError, zlib.error) as error:
            raise LipreadError(f"{path}: {getattr(error, 'strerror', None) or error}") from error

    def shorten(self, context: Context) -> Context:
        """The part of a context that the model remembers."""
        return context[max(0, len(context) - len(self.tables) + 1) :]

    def probabilities(self, context: Context) -> NDArray[np.float64]:
        """Of every word of the vocabulary after a shortened context, backing off where none is listed."""
        log10s = np.zeros(len(self.vocabulary))
        for order in range(len(context) + 1):
            recent, table = context[len(context) - order :], self.tables[order]
            if order:
                shorter = self.tables[order - 1]
                log10s += shorter.log10s[shorter.span(recent), 1].sum()
            listed = table.span(recent)
            log10s[table.words[-1, listed]] = table.log10s[listed, 0]
        return np.exp(log10s * math.log(10))


def _parse(text: Iterable[str]) -> Arpa:
    lines = ((number, stripped) for number, line in enumerate(text, 1) if (stripped := line.strip(_SPACES)))
    if not any(line.lower() == "\\data\\" for _, line in islice(lines, _LONGEST_PREAMBLE)):
        raise LipreadError("not an ARPA file: it has no \\data\\ line")
    counts: list[int] = []
    heading = (0, "")
    for heading in lines:
        if not (count := _COUNT.fullmatch(heading[1])):
            break
        counts.append(int(count[2]))
        if sum(counts) > MAX_NGRAMS or len(counts) > MAX_ORDER:
            raise LipreadError(
                f"past the limit of {MAX_NGRAMS:,} n-grams and order {MAX_ORDER}; prune the model"
            )
    if not counts or not counts[0]:
        raise LipreadError("its \\data\\ section counts no words")
    ids: dict[str, int] = {}
    tables = []
    for order, size in enumerate(counts, 1):
        _expect(heading, f"\\{order}-grams:")
        tables.append(_table(islice(lines, size), order, ids))
        heading = next(lines, (0, ""))
    _expect(heading, "\\end\\")
    return Arpa([unicodedata.normalize("NFC", word) for word in ids], tables)


def _expect(found: tuple[int, str], wanted: str) -> None:
    number, line = found
    if not line:
        raise LipreadError(f"cut short before {wanted}")
    if line.lower() != wanted:
        raise LipreadError(f"line {number}: the counts under \\data\\ say that {wanted} should come here")


def _table(lines: Iterator[tuple[int, str]], order: int, ids: dict[str, int]) -> _Table:
    words, log10s = array("i"), array("f")
    for number, line in lines:
        try:
            probability, *fields = filter(None, line.replace("\t", " ").split(" "))
            if not order <= len(fields) <= order + 1:
                raise ValueError
            if order == 1:
                ids.setdefault(fields[0], len(ids))
            words.extend([ids[word] for word in fields[:order]])
            log10s.extend((float(probability), float(fields[order]) if len(fields) > order else 0.0))
        except ValueError:
            raise LipreadError(f"line {number}: expected a log-probability and a {order}-gram") from None
        except KeyError as error:
            raise LipreadError(f"line {number}: {error} is not among the 1-grams") from None
    values = np.array(log10s, np.float32).reshape(-1, 2)
    if not ((values[:, 0] <= 1e-3) & (values[:, 1] < 100)).all():
        raise LipreadError(f"some numbers of its {order}-grams are not logarithms of probabilities")
    columns = np.array(words, np.int32).reshape(-1, order).T
    ranks = np.lexsort(columns[::-1])
    return _Table(np.ascontiguousarray(columns[:, ranks]), values[ranks])
