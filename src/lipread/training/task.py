"""What the loop is given: a network, its loss, and the data of each stage."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from numpy.random import Generator
from torch import Tensor, nn

from lipread.settings import Settings
from lipread.training.batch import Batch
from lipread.training.loader import Mixture
from lipread.training.recipe import Stage
from lipread.training.validation import Validation


class StageData(NamedTuple):
    """What one stage learns from, and is validated on."""

    training: Mixture
    validations: Sequence[Validation]


class Task(Protocol):
    """A network with its loss and its data, which is all that the loop needs."""

    @property
    def model(self) -> nn.Module: ...

    @property
    def info(self) -> Settings:
        """What an export will say about itself."""

    @property
    def left_out(self) -> Sequence[tuple[str, str]]:
        """The clips that cannot be learnt from, and why."""

    def stage_data(self, stage: Stage) -> StageData: ...

    def loss(self, stage: Stage, batch: Batch, rng: Generator) -> Tensor: ...
