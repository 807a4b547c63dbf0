"""A small front end over log-mel energies, which does not depend on how loud the sound is."""

from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.arrays import SAMPLE_RATE
from lipread.models.backends.convolution import ConvolutionSettings
from lipread.models.layers.basic import Dropout
from lipread.models.layers.moving_mean import moving_mean
from lipread.models.layers.padding import zero_padding
from lipread.settings import Settings

_WINDOW = 400
_SPECTRA_PER_FRAME = 4
# Detail more than 40 dB below the surrounding sound is a codec's choice, not the speaker's.
_RELATIVE_FLOOR = 1e-4
_SILENCE = 1e-9


class MelSettings(Settings):
    """The bundled model's front end for the sound."""

    kind: Literal["mel"] = "mel"
    bands: int = Field(default=64, ge=8, multiple_of=8)
    reach: PositiveInt = 25
    # Of the convolutions over time and frequency, which make a sound look alike in a higher voice.
    channels: tuple[PositiveInt, PositiveInt] = (32, 48)
    # In training, the largest share of the bands that is hidden in one piece, throughout a clip.
    band_dropout: Dropout = 0.0
    encoder: ConvolutionSettings = ConvolutionSettings(depth=2, reach=2)

    def build(self, samples_per_frame: int) -> "Mel":
        return Mel(self, samples_per_frame)


def _fourier_kernels() -> Tensor:
    """[2 * bins, 1, window]. A convolution exports to every runtime, and runs faster there than an FFT."""
    waves = torch.fft.rfft(torch.eye(_WINDOW)).T * torch.hann_window(_WINDOW)
    return torch.cat([waves.real, waves.imag])[:, None]


def mel_filters(bands: int, window: int = _WINDOW) -> Tensor:
    """Triangular filters, [frequencies, bands], for the spectrum of so many samples."""
    mels = torch.log1p(torch.linspace(0, SAMPLE_RATE / 2, window // 2 + 1) / 700)
    position = mels / mels[-1] * (bands + 1)
    return (1 - (position[:, None] - torch.arange(1, bands + 1)).abs()).clamp(min=0)


class Mel(nn.Module):
    """Turns 16 kHz sound into features for each video frame."""

    kernels: Tensor
    filters: Tensor

    def __init__(self, settings: MelSettings, samples_per_frame: int) -> None:
        super().__init__()
        self.reach, self.width = settings.reach, settings.encoder.width
        self.samples_per_frame, self.band_dropout = samples_per_frame, settings.band_dropout
        self.register_buffer("kernels", _fourier_kernels(), persistent=False)
        self.register_buffer("filters", mel_filters(settings.bands), persistent=False)
        fine, coarse = settings.channels
        # Each halves the rate, so that four spectra become one frame.
        self.fine = nn.Conv2d(1, fine, (4, 8), (2, 4), (1, 2))
        self.coarse = nn.Conv2d(fine, coarse, (4, 3), (2, 2), (1, 1))
        self.project = nn.Linear(coarse * settings.bands // 8, self.width)
        self.encoder = settings.encoder.build(self.width)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        with torch.autocast(samples.device.type, enabled=False):
            energies = self._energies(samples.float(), lengths)
            level = moving_mean(energies.mean(-1, keepdim=True), lengths, self.reach) + _SILENCE
            spectra = torch.log(energies / level + _RELATIVE_FLOOR) / 4 + 1
        image = zero_padding(spectra, lengths).reshape(len(spectra), -1, self.filters.shape[1], 1)
        if self.training and self.band_dropout:
            image = self._hide_bands(image)
        fine = self.fine(image.permute(0, 3, 1, 2)).relu()
        coarse = self.coarse(zero_padding(fine, None if lengths is None else 2 * lengths, 2)).relu()
        features: Tensor = self.encoder(self.project(coarse.permute(0, 2, 3, 1).flatten(2)), lengths)
        return features

    def _hide_bands(self, image: Tensor) -> Tensor:
        """SpecAugment's frequency mask (Park and others, 2019), on [B, spectra, bands, 1]."""
        middles, widths = torch.rand(2, len(image), 1, 1, 1, device=image.device)
        places = torch.linspace(0, 1, image.shape[2], device=image.device)[:, None]
        return torch.where((places - middles).abs() < widths * self.band_dropout / 2, 0, image)

    def _energies(self, samples: Tensor, lengths: Tensor | None) -> Tensor:
        """[B, T, spectra per frame * bands]."""
        samples = zero_padding(samples, None if lengths is None else lengths * self.samples_per_frame)
        hop = self.samples_per_frame // _SPECTRA_PER_FRAME
        spectra = samples.shape[1] // self.samples_per_frame * _SPECTRA_PER_FRAME
        padded = functional.pad(samples, ((_WINDOW - hop) // 2, _WINDOW))[:, None]
        real, imaginary = functional.conv1d(padded, self.kernels, stride=hop)[..., :spectra].chunk(2, dim=1)
        energies = (real.square() + imaginary.square()).transpose(1, 2) @ self.filters
        return energies.reshape(samples.shape[0], -1, _SPECTRA_PER_FRAME * self.filters.shape[1])
