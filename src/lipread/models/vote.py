"""Late fusion: each stream reads by itself, and a gate decides how far to believe each, frame by frame."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.fusion import Fusion, common_width
from lipread.models.layers.moving_mean import moving_mean
from lipread.settings import Settings
from lipread.text.tokens import BLANK

# How many clues the gate takes from each stream's features, such as noise or a covered face.
_LEARNT_CLUES = 4
_CLUES = 2 * (_LEARNT_CLUES + 4) + 2


class VoteSettings(Settings):
    """Join the streams by weighing their own readings."""

    kind: Literal["vote"] = "vote"
    # Whether the streams tell one story is judged over this many frames to either side.
    reach: PositiveInt = 50
    gate: ConvolutionSettings = ConvolutionSettings(width=32, depth=2, dropout=0)
    late: ClassVar[bool] = True
    causal: ClassVar[bool] = False

    def build(self, video_width: int, audio_width: int) -> "Vote":
        return Vote(self, common_width(video_width, audio_width))


class Vote(Fusion):
    """Weighs the lips against the sound in each frame.

    The head is linear, so a weighted sum of features is a weighted product of the streams' readings.

    The gate sees how sure each stream is, how well they agree, and only a few numbers of their features.
    So it needs little training.
    """

    def __init__(self, settings: VoteSettings, width: int) -> None:
        super().__init__(width)
        self.reach = settings.reach
        self.probes = nn.ModuleList(nn.Linear(width, _LEARNT_CLUES) for _ in range(2))
        self.gate = settings.gate.build(2 * _CLUES)
        self.weights = nn.Linear(self.gate.width, 2)

    def join(self, video: Tensor, audio: Tensor, lengths: Tensor | None, head: nn.Module) -> Tensor:
        streams = video, audio
        seen, heard = (head(stream).float().log_softmax(-1) for stream in streams)
        learnt = [probe(stream).float().tanh() for probe, stream in zip(self.probes, streams, strict=True)]
        shared = ((seen + heard)[..., BLANK + 1 :] / 2).exp()
        agreement = [shared.sum(-1, keepdim=True), shared.square().sum(-1, keepdim=True)]
        clues = torch.cat([*learnt, *_certainty(seen, heard), *_certainty(heard, seen), *agreement], -1)
        clues = torch.cat([clues, 2 * moving_mean(clues, lengths, self.reach)], -1)
        weights: Tensor = 1.5 * self.weights(self.gate(clues, lengths)).float().sigmoid()
        return weights[..., :1] * video + weights[..., 1:] * audio


def _certainty(own: Tensor, other: Tensor) -> list[Tensor]:
    """Of silence, of the best token, the entropy, and how much this reading surprises the other stream."""
    shares = own.exp()
    return [
        shares[..., : BLANK + 1],
        shares[..., BLANK + 1 :].amax(-1, keepdim=True),
        -(shares * own).sum(-1, keepdim=True) / 2,
        -(shares * other).sum(-1, keepdim=True) / 4,
    ]
