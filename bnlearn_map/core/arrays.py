"""The array types that pass between the parts."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Float32s: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
UInt64s: TypeAlias = NDArray[np.uint64]
Int32s: TypeAlias = NDArray[np.int32]
UInt32s: TypeAlias = NDArray[np.uint32]
"""Indices for hot loops. Being unsigned spares numba a test for negative ones."""

Codes: TypeAlias = NDArray[np.int16]
"""State numbers, shaped (columns, rows) so that each column is contiguous."""

MISSING = -1
"""The code of an unknown cell."""
UNSEEN = -2
"""The code of a value that the training rows did not have."""


def compute_offsets(lengths: Sequence[int] | Ints) -> Ints:
    """Where each of some pieces starts when they are laid end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return np.add.accumulate(offsets, out=offsets)
