"""Several video front ends that read the same lips, and share one head."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor, nn

from lipread.errors import ModelError
from lipread.models.video.landmarks import LandmarkSettings
from lipread.models.video.motion import MotionSettings
from lipread.models.view import View
from lipread.settings import Settings

Member = Annotated[LandmarkSettings | MotionSettings, Field(discriminator="kind")]


class EnsembleSettings(Settings):
    """A front end made of several, whose features are added."""

    kind: Literal["ensemble"] = "ensemble"
    members: dict[Annotated[str, Field(pattern=r"^[a-z_]+$")], Member] = Field(min_length=1)
    # How far each member is believed. Under a linear head, the readings are multiplied in these proportions.
    shares: dict[str, PositiveFloat]

    @model_validator(mode="after")
    def _weighs_every_member(self) -> Self:
        if self.shares.keys() != self.members.keys():
            raise ValueError("an ensemble needs a share for each member")
        return self

    @property
    def view(self) -> View:
        """The least that holds every member's view."""
        views = [member.view for member in self.members.values()]
        return View(
            height=max(view.height * view.shrink for view in views),
            width=max(view.width * view.shrink for view in views),
        )

    def build(self) -> "Ensemble":
        return Ensemble(self)


class Ensemble(nn.Module):
    """Gives each member its view of the crop, and weighs their features."""

    def __init__(self, settings: EnsembleSettings) -> None:
        super().__init__()
        self.settings = settings
        members = {name: member.build() for name, member in settings.members.items()}
        self.width, *others = {member.width for member in members.values()}
        if others:
            raise ModelError("video: the members of an ensemble must have equal widths")
        self.members = nn.ModuleDict(members)

    def forward(self, view: Tensor, lengths: Tensor | None = None) -> Tensor:
        shares, total = self.settings.shares, sum(self.settings.shares.values())
        weighted = [
            self.members[name](member.view.cut(view), lengths) * (shares[name] / total)
            for name, member in self.settings.members.items()
        ]
        features: Tensor = sum(weighted[1:], weighted[0])
        return features
