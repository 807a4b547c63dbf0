"""Lips and sound embedded in one space, where frames that were recorded together lie close."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.layers.padding import frame_mask
from lipread.models.video.motion import MotionSettings
from lipread.models.view import View
from lipread.runtime.synchrony import BANDS, SPECTRA_PER_FRAME
from lipread.settings import Settings

# Detail more than 30 dB below the surrounding sound is lost in most rooms.
_RELATIVE_FLOOR = 1e-3
_SILENCE = 1e-9
# The greatest length of an embedding.
_RADIUS = 1.5
# The loss adds up the scores of this many frames in a row, about one word.
_SPAN_FRAMES = 7


class SynchronySettings(Settings):
    view: View = View(height=32, width=32, shrink=2)
    channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (24, 48, 64)
    # Each stream has one of its own.
    encoder: ConvolutionSettings = ConvolutionSettings(width=64, depth=2, reach=2)
    # The still face and the room's sound are the means of this many frames to either side.
    reach: PositiveInt = 15
    embedding_width: PositiveInt = 24

    @property
    def context(self) -> int:
        return self.reach + self.encoder.depth * self.encoder.reach

    def build(self) -> "Synchrony":
        return Synchrony(self)


class Synchrony(nn.Module):
    def __init__(self, settings: SynchronySettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.encoder.width
        self.lips = MotionSettings(
            view=settings.view,
            channels=settings.channels,
            strides=(2, 2),
            width=width,
            reach=settings.reach,
            encoder=settings.encoder,
        ).build()
        self.spectra = nn.Sequential(nn.Linear(2 * SPECTRA_PER_FRAME * BANDS, 2 * width), nn.ReLU())
        self.sound = settings.encoder.build(2 * width)
        self.speaking = nn.Linear(width, 1)
        self.head = nn.ModuleDict(
            {name: nn.Linear(width, settings.embedding_width) for name in ("lips", "sound")}
        )

    def embed_lips(self, views: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """[B, T, height, width] gives [B, T, D], and the log-odds that the lips speak, [B, T]."""
        features = self.lips(views, lengths)
        return _bounded(self.head["lips"](features)), self.speaking(features)[..., 0]

    def embed_sound(self, energies: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The network sees each band against the whole sound's level, and against its own."""
        means = moving_mean(energies, lengths, self.settings.reach)
        level = means.mean(-1, keepdim=True) + _SILENCE
        spectra = torch.log(energies / level + _RELATIVE_FLOOR)
        changes = spectra - torch.log(means / level + _RELATIVE_FLOOR)
        features = self.spectra(torch.cat([spectra / 4 + 1, changes / 2 + 0.5], -1))
        return _bounded(self.head["sound"](self.sound(features, lengths)))


def _bounded(x: Tensor) -> Tensor:
    """Unlike a cosine, this leaves a frame that shows nothing free to score nothing."""
    return _RADIUS * x / (1 + x.square().sum(-1, keepdim=True)).sqrt()


def span_scores(lips: Tensor, sound: Tensor, lengths: Tensor) -> Tensor:
    """[B, T, T]: the span of lips round each frame, against the span of sound round each frame."""
    real = frame_mask(lengths, lips.shape[1])
    pairs = real[:, :, None] & real[:, None]
    frames, padded = (
        lips.shape[1],
        functional.pad((lips @ sound.mT).float() * pairs, (_SPAN_FRAMES // 2,) * 4),
    )
    scores = sum(padded[:, step : step + frames, step : step + frames] for step in range(_SPAN_FRAMES))
    return torch.where(pairs, scores, -1e4)


def contrastive_losses(scores: Tensor) -> Tensor:
    """[B, T]. Each moment is picked from its own clip, so who is speaking gives nothing away."""
    return -(scores.log_softmax(1) + scores.log_softmax(2)).diagonal(dim1=1, dim2=2) / 2
