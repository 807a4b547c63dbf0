"""The sound as a teacher of the lips: a target for each frame that needs no transcript."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from lipread.arrays import Floats
from lipread.models.audio.mel import mel_filters

# Few enough to blur the voice's pitch, which the lips do not show.
BANDS = 16
# Detail more than 40 dB below the clip's level is the room's, and not the speaker's.
_RELATIVE_FLOOR = 1e-4


def sound_targets(sound: Floats) -> Tensor:
    """What the lips are to predict of a clip's sound.

    [frames, samples per frame] gives log-mel energies less their means, which the microphone sets.
    """
    taper, filters = _analysis(sound.shape[1])
    energies = torch.fft.rfft(torch.from_numpy(sound) * taper).abs().square() @ filters
    levels = torch.log(energies + _RELATIVE_FLOOR * energies.mean() + 1e-12) / 3
    return levels - levels.mean(0)


def sound_error(predicted: Tensor, targets: Tensor) -> Tensor:
    """The mean error over [B, T, bands]. `targets` are NaN where there is no sound."""
    known = targets.isfinite()
    errors = functional.smooth_l1_loss(predicted.float(), targets.nan_to_num(), reduction="none")
    return (errors * known).sum() / known.sum().clamp(min=1)


@cache
def _analysis(samples: int) -> tuple[Tensor, Tensor]:
    return torch.hann_window(samples), mel_filters(BANDS, samples)
