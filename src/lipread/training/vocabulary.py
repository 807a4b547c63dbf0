"""The tokens of a run, found in its training text."""

from collections.abc import Iterator, Sequence
from itertools import chain

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.search.grammar import Grammar
from lipread.text.normalise import normalise
from lipread.text.tokens import Tokenizer
from lipread.training.augment.excerpt import UNKNOWN
from lipread.training.recipe import Recipe


class KnownWordsTokenizer(Tokenizer):
    """Encodes validation text.

    Leaves out a word that it cannot spell. Held-out text may have some, which can only be read wrongly.
    """

    def encode(self, text: str) -> list[int]:
        if self.kind == "classes":
            return super().encode(text)
        return super().encode(" ".join(word for word in normalise(text).split() if spells(self, word)))


def training_texts(recipe: Recipe, data: Sequence[PreparedData]) -> Iterator[str]:
    """Every transcript that a run learns from."""
    return (clip.text for each in data for name in recipe.training_splits for clip in each.split(name))


def choose_tokens(recipe: Recipe, data: Sequence[PreparedData], known: Tokenizer | None = None) -> Tokenizer:
    """Find a run's tokens.

    Known tokens are kept if they can spell the data, unless the recipe asks for another kind.
    """
    wanted = recipe.tokens
    given = list(chain(training_texts(recipe, data), _phrases(data[0].info.grammar)))
    texts = [text for text in given if text != UNKNOWN]
    if known and known.kind != "classes" and wanted.kind in (None, known.kind):
        words = {word for text in texts for word in normalise(text).split()}
        if all(spells(known, word) for word in words):
            return known
    found = Tokenizer.from_texts(wanted.kind or "characters", texts, wanted.size)
    refuses = texts != given or any(stage.augment.reverse or stage.augment.scramble for stage in recipe.plan)
    return Tokenizer(found.kind, [*found.tokens, UNKNOWN]) if refuses else found


def spells(tokenizer: Tokenizer, word: str) -> bool:
    """Whether these tokens can spell a word."""
    try:
        tokenizer.lattice(word)
    except LipreadError:
        return False
    return True


def _phrases(grammar: str | None) -> list[str]:
    """The model must be able to spell all of its grammar, even words that few clips would not hold."""
    slots = chain.from_iterable(Grammar.parse(grammar).patterns) if grammar else ()
    return [" ".join(phrase) for slot in slots for phrase in slot.alternatives]
