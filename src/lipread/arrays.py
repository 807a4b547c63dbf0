"""Names for the arrays that pass between packages."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

# Sound is always mono float32 at this rate, with full scale at 1.
SAMPLE_RATE = 16_000
