"""Numbers held as mantissa × 2^exponent.

Weights of DAGs span thousands of nats. This form covers that range, adds without a call to exp,
and, unlike logarithms, keeps the 16 digits that alternating sums need.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.jit.compiler import inline, kernel
from bnlearn_map.jit.intrinsics import reinterpret_as_float
from bnlearn_map.jit.structs import struct

ZERO_EXPONENT = -(2**56)
_LOWEST_LOG = -1e15


@struct
class Scaled:
    mantissas: Floats
    exponents: Ints


def allocate_scaled(shape: int | tuple[int, ...]) -> Scaled:
    return Scaled(np.zeros(shape), np.full(shape, ZERO_EXPONENT))


def scale_log_weights(logs: Floats) -> Scaled:
    possible = logs > _LOWEST_LOG
    binary_logs = np.where(possible, logs, 0) / math.log(2)
    exponents = np.floor(binary_logs)
    mantissas = np.exp2(binary_logs - exponents) * possible
    return Scaled(mantissas, np.where(possible, exponents.astype(np.int64), ZERO_EXPONENT))


@inline
def compute_power_of_two(exponent: int) -> float:
    """0 where it would underflow."""
    return reinterpret_as_float((min(exponent, 1023) + 1023) << 52) if exponent > -900 else 0.0


@inline
def add_scaled(
    mantissas: Floats, exponents: Ints, offset: int, mantissa: float, exponent: int
) -> None:
    top = max(exponents[offset], exponent)
    kept = mantissas[offset] * compute_power_of_two(exponents[offset] - top)
    mantissas[offset], exponents[offset] = (
        kept + mantissa * compute_power_of_two(exponent - top),
        top,
    )


@kernel
def sum_over_subsets(mantissas: Floats, exponents: Ints) -> None:
    """Replace each entry by the sum over the subsets of its index."""
    bit = 1
    while bit < len(mantissas):
        for block in range(0, len(mantissas), 2 * bit):
            for offset in range(block, block + bit):
                add_scaled(mantissas, exponents, offset + bit, mantissas[offset], exponents[offset])
        bit *= 2
