"""Several video front ends that read the same lips, and share one head."""

from typing import Annotated, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from lipread.errors import ModelError
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.video.landmarks import LandmarkSettings
from lipread.models.video.motion import MotionSettings
from lipread.models.view import View
from lipread.settings import Settings
from lipread.text.tokens import BLANK

Member = Annotated[LandmarkSettings | MotionSettings, Field(discriminator="kind")]


class EnsembleSettings(Settings):
    kind: Literal["ensemble"] = "ensemble"
    members: dict[Annotated[str, Field(pattern=r"^[a-z_]+$")], Member] = Field(min_length=1)
    # How far each member is believed. Under a linear head, the readings are multiplied in these proportions.
    shares: dict[str, PositiveFloat]
    # A member that knows the face is surer than one that does not. Each share is multiplied by e to the
    # power of this times the member's certainty, from 0 to 1, over `reach` frames to either side.
    deference: NonNegativeFloat = 0.0
    reach: PositiveInt = 50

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
    def __init__(self, settings: EnsembleSettings) -> None:
        super().__init__()
        self.settings = settings
        members = {name: member.build() for name, member in settings.members.items()}
        self.width, *others = {member.width for member in members.values()}
        if others:
            raise ModelError("video: the members of an ensemble must have equal widths")
        self.members = nn.ModuleDict(members)

    def forward(self, view: Tensor, lengths: Tensor | None = None, head: nn.Module | None = None) -> Tensor:
        """`head` reads one member's features by itself. Without one, the shares are fixed."""
        settings = self.settings
        features = [
            self.members[name](each.view.cut(view), lengths) for name, each in settings.members.items()
        ]
        merits = view.new_tensor(
            [settings.shares[name] for name in settings.members], dtype=torch.float32
        ).log()
        if head is not None and settings.deference:
            certainties = [_certainty(head(each).detach(), lengths, settings.reach) for each in features]
            merits = merits + settings.deference * torch.cat(certainties, -1)
        return (torch.stack(features, -1) * merits.softmax(-1).unsqueeze(-2)).sum(-1)


def _certainty(logits: Tensor, lengths: Tensor | None, reach: int) -> Tensor:
    """[B, T, 1]: the usual probability of the likeliest token, in the nearby frames that hold speech."""
    tokens = logits.float().softmax(-1)[..., BLANK + 1 :]
    speech = tokens.sum(-1, keepdim=True).square()
    means = moving_mean(torch.cat([speech * tokens.amax(-1, keepdim=True), speech], -1), lengths, reach)
    return means[..., :1] / (means[..., 1:] + 1e-6)
