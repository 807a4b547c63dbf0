"""A front end in two halves: a trunk whose features can be frozen and cached, and a temporal encoder."""

from pydantic import NonNegativeInt
from torch import Tensor, nn

from lipread.models.backends.dense import DenseSettings
from lipread.models.backends.kinds import Backend
from lipread.models.custom import CustomPart, CustomSettings
from lipread.models.layers.padding import at_least, zero_padding
from lipread.models.view import View
from lipread.settings import Settings


class FrontEndSettings(Settings):
    """What every front end with a trunk and an encoder takes."""

    encoder: Backend = DenseSettings()
    # Shorter clips are centred among this many frames of zero features, and the output has them all.
    # deep_avsr's weights expect 145.
    min_frames: NonNegativeInt = 0


class FrontEnd(nn.Module):
    """Turns one stream into features: a trunk for each frame, and then an encoder over time."""

    def __init__(self, trunk: nn.Module, trunk_width: int, encoder: Backend, min_frames: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.encoder = encoder.build(trunk_width)
        self.width: int = self.encoder.width
        self.min_frames = min_frames

    def encode(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The trunk's features give the front end's, [B, T, width]."""
        encoded: Tensor = self.encoder(features, at_least(lengths, self.min_frames))
        return encoded

    def forward(self, stream: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.encode(self.trunk(stream, lengths), lengths)


class CustomVideoSettings(CustomSettings):
    """A user's own front end for the lips."""

    view: View = View()
    encoder: Backend = DenseSettings()

    def build(self) -> FrontEnd:
        trunk = _CustomVideo(self.kind, self.instantiate(), self.view)
        return FrontEnd(trunk, trunk.width, self.encoder, 0)


class CustomAudioSettings(CustomSettings):
    """A user's own front end for the sound."""

    encoder: Backend = DenseSettings()

    def build(self, samples_per_frame: int) -> FrontEnd:
        trunk = CustomPart(self.kind, self.instantiate(samples_per_frame), samples_per_frame)
        return FrontEnd(trunk, trunk.width, self.encoder, 0)


class _CustomVideo(CustomPart):
    def __init__(self, kind: str, module: nn.Module, view: View) -> None:
        super().__init__(kind, module)
        self.view = view

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return super().forward(zero_padding(self.view.normalise(x), lengths), lengths)
