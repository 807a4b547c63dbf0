"""Whether the lips move, frame by frame."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipread.activity.frames import Flags, moving_sum
from lipread.arrays import Floats
from lipread.face.motion import LAG_FRAMES


@dataclass(frozen=True)
class LipMotionOptions:
    """Motion is measured as a share of the crop's contrast."""

    # Resting lips stay under this.
    still_motion: float = 0.04
    # Lips that settle after a lively sentence stay under this.
    settling_motion: float = 0.07


def is_moving(
    motion: Floats,
    frame_rate: int,
    options: LipMotionOptions = LipMotionOptions(),
    voiced: Flags | None = None,
    *,
    brief: bool = False,
) -> Flags:
    """A voice halves the motion that counts. A lone jump, as at a key frame, counts only if `brief`."""
    recent_peak = sliding_window_view(np.pad(motion, (frame_rate, 0)), frame_rate + 1).max(axis=1)
    threshold = (recent_peak / 4).clip(options.still_motion, options.settling_motion)
    moving: Flags = motion > (threshold if voiced is None else np.where(voiced, threshold / 2, threshold))
    return moving if brief else moving & (moving_sum(moving, LAG_FRAMES + 1) > LAG_FRAMES)
