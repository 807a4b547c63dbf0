"""Which of a run's corpora a stage draws from, and how often."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.training.recipe import Recipe, Stage


class Drawn(NamedTuple):
    """The corpora of one stage.

    A stage validates on the first of its corpora. Without `shares`, their clips are pooled.
    """

    corpora: list[PreparedData]
    shares: list[float]


class Corpora(list[PreparedData]):
    """A run's prepared data, with the main stage's first. One that is given no name has its folder's."""

    def __init__(self, recipe: Recipe, data: Sequence[PreparedData] | Mapping[str, PreparedData]) -> None:
        named = list(data.items() if isinstance(data, Mapping) else ((each.path.name, each) for each in data))
        wanted = [stage.data.shares for stage in reversed(recipe.plan)]
        names = list(dict.fromkeys(name for shares in wanted if isinstance(shares, dict) for name in shares))
        given = [name for name, _ in named]
        for name in names:
            if given.count(name) != 1:
                raise LipreadError(
                    f"recipe {recipe.name} needs one corpus named {name}: give --data {name}=FOLDER "
                    f"(it draws from {', '.join(names)})"
                )
        if all(isinstance(shares, dict) for shares in wanted) and (unused := set(given) - set(names)):
            raise LipreadError(
                f"--data {min(unused)}: recipe {recipe.name} draws only from {', '.join(names)}"
            )
        if isinstance(wanted[0], dict):
            named.sort(key=lambda each: each[0] != names[0])
        elif wanted[0] and len(wanted[0]) != len(named) - 1:
            raise LipreadError("data.shares: give one share for each --data after the first")
        super().__init__(each for _, each in named)
        self._by_name = dict(named)

    def drawn_in(self, stage: Stage) -> Drawn:
        shares = stage.data.shares
        if isinstance(shares, dict):
            return Drawn([self._by_name[name] for name in shares], list(shares.values()))
        return Drawn(list(self), [1 - sum(shares), *shares] if shares else [])
