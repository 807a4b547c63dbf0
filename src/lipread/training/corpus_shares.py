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
    """A run's prepared data, with the main stage's first. One that is given no name has its folder's.

    Where the recipe names its corpora, their order means nothing, so a resumed run takes the `order` that
    it began with.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: Sequence[PreparedData] | Mapping[str, PreparedData],
        order: Sequence[str] = (),
    ) -> None:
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
            order = order if sorted(order) == sorted(given) else given
            named.sort(key=lambda each: (each[0] != names[0], order.index(each[0])))
        elif wanted[0] and len(wanted[0]) != len(named) - 1:
            raise LipreadError("data.shares: give one share for each --data after the first")
        super().__init__(each for _, each in named)
        self.names, self._by_name = tuple(name for name, _ in named), dict(named)

    def drawn_in(self, stage: Stage) -> Drawn:
        """Landmarks are left out of a stage that does not read the lips."""
        given = stage.data.shares
        if isinstance(given, dict):
            corpora, shares = [self._by_name[name] for name in given], list(given.values())
        else:
            corpora, shares = list(self), [1 - sum(given), *given] if given else []
        kept = [at for at, each in enumerate(corpora) if stage.reads != "audio" or not each.info.landmarks]
        if not kept:
            raise LipreadError(f"stage {stage.name}: reads the sound, and draws only from landmarks")
        return Drawn([corpora[at] for at in kept], [shares[at] for at in kept if shares])
