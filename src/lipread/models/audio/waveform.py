"""Auto-AVSR's audio front end: ResNet-18 in one dimension, on the waveform."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from lipread.errors import ModelError
from lipread.models.front_end import FrontEnd, FrontEndSettings
from lipread.models.layers.basic import make_activation
from lipread.models.layers.padding import batch_norm, centre_in_silence, mean_over_time, zero_padding
from lipread.models.layers.resnet import ResidualSettings, residual_stages

STEM_STRIDE = 4


class WaveformSettings(FrontEndSettings, ResidualSettings):
    """Auto-AVSR's front end for the sound."""

    kind: Literal["waveform"] = "waveform"

    def build(self, samples_per_frame: int) -> FrontEnd:
        return FrontEnd(
            WaveformTrunk(self, samples_per_frame), self.widths[-1], self.encoder, self.min_frames
        )


class WaveformTrunk(nn.Module):
    """A one-dimensional ResNet over the samples."""

    def __init__(self, settings: WaveformSettings, samples_per_frame: int) -> None:
        super().__init__()
        self.width, self.min_frames = settings.widths[-1], settings.min_frames
        self.samples_per_frame = samples_per_frame
        self.steps_per_frame, left_over = divmod(samples_per_frame, STEM_STRIDE << len(settings.widths) - 1)
        if left_over:
            raise ModelError("audio: the waveform ResNet's strides do not divide a frame at this frame rate")
        self.conv = nn.Conv1d(1, settings.widths[0], 80, STEM_STRIDE, 38, bias=False)
        self.norm = nn.BatchNorm1d(settings.widths[0], settings.batch_norm_eps)
        self.activation = make_activation(settings.activation, settings.widths[0])
        self.stages = residual_stages(settings, axes=1)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        def steps(stride: int) -> Tensor | None:
            return None if lengths is None else lengths * self.samples_per_frame // stride

        x = zero_padding(samples - mean_over_time(samples, steps(1))[:, None], steps(1))
        x = x * (mean_over_time(x.square(), steps(1))[:, None] + 1e-8).rsqrt()
        x = x[:, None, : x.shape[1] // self.samples_per_frame * self.samples_per_frame]
        x = self.activation(batch_norm(self.norm, self.conv(x), steps(STEM_STRIDE)))
        for index, stage in enumerate(self.stages):
            x = stage(x, steps(STEM_STRIDE << index))
        features = functional.avg_pool1d(x, self.steps_per_frame).transpose(1, 2)
        return centre_in_silence(features, lengths, self.min_frames)
