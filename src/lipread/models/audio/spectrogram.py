"""TM-CTC's audio front end: STFT magnitudes, four rows to a video frame."""

from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.errors import ModelError
from lipread.models.front_end import FrontEnd, FrontEndSettings
from lipread.models.layers.padding import centre_in_silence, mean_over_time, shortfall, zero_padding

ROWS_PER_FRAME = 4


class SpectrogramSettings(FrontEndSettings):
    """TM-CTC's front end for the sound."""

    kind: Literal["stft"] = "stft"
    width: PositiveInt = 512
    # The paper's magnitudes are linear. Logarithms are learnt from sooner.
    log: bool = False
    # Shorter sound is centred in silence. deep_avsr's weights expect 1120.
    min_samples: NonNegativeInt = 0

    def build(self, samples_per_frame: int) -> FrontEnd:
        if samples_per_frame % ROWS_PER_FRAME:
            raise ModelError("audio: STFT features need a frame rate that divides 4000, such as 25")
        return FrontEnd(SpectrogramTrunk(self, samples_per_frame), self.width, self.encoder, self.min_frames)


class SpectrogramTrunk(nn.Module):
    """Turns sound into STFT magnitudes, and those into a row for each video frame."""

    basis: Tensor

    def __init__(self, settings: SpectrogramSettings, samples_per_frame: int) -> None:
        super().__init__()
        self.settings, self.width = settings, settings.width
        self.window, self.hop = samples_per_frame, samples_per_frame // ROWS_PER_FRAME
        self.bins = self.window // 2 + 1
        # The transform is a convolution, which every runtime does quickly at any window length.
        taper = torch.hamming_window(self.window, dtype=torch.float64)
        waves = torch.fft.rfft(torch.diag(taper / taper.sum())).T
        self.register_buffer("basis", torch.cat((waves.real, waves.imag))[:, None].float(), persistent=False)
        self.conv = nn.Conv1d(self.bins, settings.width, ROWS_PER_FRAME, ROWS_PER_FRAME)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.project(self.spectrogram(samples, lengths))

    def spectrogram(
        self, samples: Tensor, lengths: Tensor | None = None, frames: int | None = None
    ) -> Tensor:
        """[B, N] gives [B, 4 * frames, bins], for the sound at unit power, centred among zero rows."""
        if self.settings.min_samples:
            margin = (shortfall(samples.shape[1], self.settings.min_samples) + 1) // 2
            samples = functional.pad(samples, (margin, margin))
        power = mean_over_time(samples.square(), None if lengths is None else lengths * self.window)
        with torch.autocast(samples.device.type, enabled=False):
            scaled = samples * (power[:, None] + 1e-12).rsqrt()
            parts = functional.conv1d(scaled[:, None], self.basis, stride=self.hop).square()
        rows = (parts[:, : self.bins] + parts[:, self.bins :]).sqrt().transpose(1, 2)
        if self.settings.log:
            rows = (1 + 1000 * rows).log() / 2
        rows = zero_padding(rows, None if lengths is None else (lengths - 1) * ROWS_PER_FRAME + 1)
        frames = frames or (rows.shape[1] + ROWS_PER_FRAME - 1) // ROWS_PER_FRAME
        missing = frames * ROWS_PER_FRAME - rows.shape[1]
        rows = functional.pad(rows, (0, 0, missing // 2, missing - missing // 2))
        return centre_in_silence(rows, lengths, self.settings.min_frames, ROWS_PER_FRAME)

    def project(self, spectrogram: Tensor) -> Tensor:
        features: Tensor = self.conv(spectrogram.transpose(1, 2))
        return features.transpose(1, 2)
