"""The corpora that can be read, by name."""

import importlib
import pkgutil
from pathlib import Path

from lipread.corpora import readers
from lipread.corpora.corpus import Corpus
from lipread.corpora.splits import assign_splits
from lipread.errors import LipreadError

NAMES = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(readers.__path__))


def read_corpus(
    name: str, root: Path | str, *, splits: Path | str | None = None, cropped: bool = False
) -> Corpus:
    """List a corpus's clips, each in its split. `cropped` says that the pictures show only the mouth."""
    if name not in NAMES:
        raise LipreadError(f"unknown corpus {name!r}; choose from {', '.join(NAMES)}")
    root = Path(root).resolve()
    if not root.is_dir():
        raise LipreadError(f"{root}: not a folder")
    corpus: Corpus = importlib.import_module(f"{readers.__name__}.{name.replace('-', '_')}").read(
        root, cropped
    )
    if not corpus.entries:
        fault = f"; the first fault: {corpus.skipped[0].reason}" if corpus.skipped else ""
        raise LipreadError(f"{root}: no usable clips in the layout of {name}{fault}")
    assign_splits(corpus, root, Path(splits) if splits else None)
    return corpus
