"""The sizes and array types that structs and compiled code agree on."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

WORD = 8  # bytes
WIDTH = 4  # lanes

Lanes: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
