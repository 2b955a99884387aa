"""Elementary functions without calls or branches, so that loops over them vectorise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.intrinsics import (
    get_exponent32,
    multiply_add,
    raise_two_to,
    reinterpret_as_float,
    reinterpret_as_int,
)

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_TO_52_BITS = 0x4330000000000000
_LN_2 = math.log(2)
_E8, _E9, _E10, _E11, _E12, _E13 = (1 / math.factorial(k) for k in range(8, 14))
_ROUNDING = 1.5 * 2.0**52
_LOG2_E, _MIN_EXPONENT, _HALF = np.array([1 / _LN_2, -100, 0.5], np.float32)
_SQRT_2, _L1, _L3, _L5, _L7, _L9 = np.array(
    [math.sqrt(2), 2, 2 / 3, 2 / 5, 2 / 7, 2 / 9], np.float32
)
_C0, _C1, _C2, _C3, _C4, _C5, _C6 = (np.float32(_LN_2**k / math.factorial(k)) for k in range(7))


@inline
def compute_log(x: float) -> float:
    """ln x = k ln 2 + 2 artanh((m − 1) / (m + 1)), where x = m 2^k and √½ ≤ m < √2."""
    biased = (reinterpret_as_int(x) - _SQRT_HALF_BITS + (1023 << 52)) >> 52
    m = reinterpret_as_float(reinterpret_as_int(x) - ((biased - 1023) << 52))
    k = reinterpret_as_float(biased | _TWO_TO_52_BITS) - (2.0**52 + 1023)
    s = (m - 1) / (m + 1)
    s2 = s * s
    s4 = s2 * s2
    high = multiply_add(multiply_add(2 / 19, s2, 2 / 17), s4, multiply_add(2 / 15, s2, 2 / 13))
    middle = multiply_add(high, s4, multiply_add(2 / 11, s2, 2 / 9))
    low = multiply_add(middle, s4, multiply_add(2 / 7, s2, 2 / 5))
    return multiply_add(k, _LN_2, s * multiply_add(low, s4, multiply_add(2 / 3, s2, 2.0)))


@inline
def compute_log32(x: Any) -> Any:
    """`compute_log` in single precision, of a number or of lanes."""
    k = get_exponent32(x * _SQRT_2)
    m = x * raise_two_to(-k)
    s = (m - _C0) / (m + _C0)
    s2 = s * s
    high = multiply_add(multiply_add(_L9, s2, _L7), s2 * s2, multiply_add(_L5, s2, _L3))
    return multiply_add(k, _C1, s * multiply_add(high, s2, _L1))


@inline
def compute_exp(x: float) -> float:
    """exp x for x ≤ 0. It is never below exp(−700)."""
    scaled = max(x, -700.0) * (1 / _LN_2)
    rounded = scaled + _ROUNDING  # its low bits now hold the nearest integer
    f = (scaled - (rounded - _ROUNDING)) * _LN_2
    f2 = f * f
    f4 = f2 * f2
    low = multiply_add(multiply_add(1 / 6, f, 1 / 2), f2, 1 + f)
    middle = multiply_add(multiply_add(1 / 5040, f, 1 / 720), f2, multiply_add(1 / 120, f, 1 / 24))
    high = multiply_add(multiply_add(_E11, f, _E10), f2, multiply_add(_E9, f, _E8))
    high = multiply_add(multiply_add(_E13, f, _E12), f4, high)
    series = multiply_add(multiply_add(high, f4, middle), f4, low)
    return series * reinterpret_as_float((reinterpret_as_int(rounded) + 1023) << 52)


@inline
def compute_exp32(x: Any) -> Any:
    """exp x in single precision, of a number or of lanes ≤ 0: a power of two times a series."""
    scaled = max(x * _LOG2_E, _MIN_EXPONENT)
    whole = np.floor(scaled + _HALF)
    f = scaled - whole
    square = f * f
    high = multiply_add(_C6, square, multiply_add(_C5, f, _C4))
    middle = multiply_add(high, square, multiply_add(_C3, f, _C2))
    series = multiply_add(middle, square, multiply_add(_C1, f, _C0))
    return series * raise_two_to(whole)


@inline
def evaluate_polynomial(coefficients: Any, x: Any) -> Any:
    """`coefficients` is a constant array of even length, with the highest power first."""
    square, odd, even = x * x, coefficients[0], coefficients[1]
    for index in range(2, len(coefficients), 2):  # two chains, which run side by side
        odd = multiply_add(odd, square, coefficients[index])
        even = multiply_add(even, square, coefficients[index + 1])
    return multiply_add(odd, x, even)


def fit_polynomial(function: Callable[[Floats], Floats], length: int) -> Floats:
    """The coefficients for `evaluate_polynomial` that interpolate `function` on [0, 1]."""
    nodes = (1 + np.cos(np.pi * (np.arange(length) + 0.5) / length)) / 2
    return np.linalg.solve(np.vander(nodes), function(nodes))
