"""Lips and sound embedded in one space, where frames that were recorded together lie close."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.video.motion import MotionSettings
from lipread.models.view import View
from lipread.runtime.synchrony import BANDS, SPECTRA_PER_FRAME
from lipread.settings import Settings

# Detail more than 30 dB below the surrounding sound is lost in most rooms.
_RELATIVE_FLOOR = 1e-3
_SILENCE = 1e-9
# The greatest length of an embedding.
_RADIUS = 3.0
# The loss adds up the scores of this many frames in a row, about one word.
_SPAN_FRAMES = 7


class SynchronySettings(Settings):
    """The sizes of a network that tells which sound goes with which lips."""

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
    """Embeds lips and sound so that those which belong together are alike."""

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
            {name: nn.Linear(width, settings.embedding_width + 1) for name in ("lips", "sound")}
        )

    def embed_lips(self, views: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """[B, T, height, width] gives [B, T, D], and the log-odds that the lips speak, [B, T]."""
        features = self.lips(views, lengths)
        return _embedding(self.head["lips"](features)), self.speaking(features)[..., 0]

    def embed_sound(self, energies: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The network sees each band against the whole sound's level, and against its own."""
        means = moving_mean(energies, lengths, self.settings.reach)
        level = means.mean(-1, keepdim=True) + _SILENCE
        spectra = torch.log(energies / level + _RELATIVE_FLOOR)
        changes = spectra - torch.log(means / level + _RELATIVE_FLOOR)
        features = self.spectra(torch.cat([spectra / 4 + 1, changes / 2 + 0.5], -1))
        # Mirrored at its ends, as the two streams could otherwise be matched by their edges alone.
        margin, frames = self.settings.encoder.depth * self.settings.encoder.reach, energies.shape[1]
        steps = (torch.arange(frames + 2 * margin, device=energies.device) - margin).abs()[None]
        last = frames - 1 if lengths is None else lengths[:, None] - 1
        places = (
            (last - (last - steps).abs())
            .clamp(min=0)[..., None]
            .expand(features.shape[0], -1, features.shape[2])
        )
        return _embedding(self.head["sound"](self.sound(features.gather(1, places))[:, margin:-margin]))


def _embedding(x: Tensor) -> Tensor:
    """The last number sets the length, so that a blurred face or a noisy sound can claim less."""
    return functional.normalize(x[..., :-1], dim=-1) * (_RADIUS * x[..., -1:].sigmoid())


def span_scores(lips: Tensor, sound: Tensor, real: Tensor) -> Tensor:
    """Score every pairing of lips and sound in a batch.

    [N, N], for a batch's N real frames: the lips round each, against the sound round each.
    """
    padding = (0, 0, _SPAN_FRAMES // 2, _SPAN_FRAMES // 2)
    seen, heard = (
        functional.pad(each * real[..., None], padding).unfold(1, _SPAN_FRAMES, 1).flatten(2)[real]
        for each in (lips, sound)
    )
    return (seen @ heard.T).float()


def contrastive_losses(scores: Tensor) -> Tensor:
    """The loss of each span, as [N]: of picking each span's sound by its lips, and its lips by its sound."""
    return (scores.logsumexp(0) + scores.logsumexp(1)) / 2 - scores.diagonal()
