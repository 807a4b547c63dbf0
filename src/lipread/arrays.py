"""The arrays that pass between packages."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

# Sound is always mono float32 at this rate, with full scale at 1.
SAMPLE_RATE = 16_000


def write_array(path: Path, frames: Iterable[Pixels], shape: tuple[int, ...]) -> None:
    """Save frames as one `.npy` array, holding only one of them at a time."""
    header = {"descr": "|u1", "fortran_order": False, "shape": (0, *shape)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        count = sum(1 for frame in frames if file.write(frame.tobytes()))
        file.seek(0)  # NumPy leaves room in a header for the first axis to grow
        np.lib.format.write_array_header_1_0(file, header | {"shape": (count, *shape)})
