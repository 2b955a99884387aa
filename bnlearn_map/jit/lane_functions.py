"""Exponentials and logarithms of lanes. They are in single precision, with an error near 1e-7."""

import numpy as np

from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.functions import (
    compute_exp32,
    compute_log32,
    evaluate_polynomial,
    fit_polynomial,
)
from bnlearn_map.jit.lanes import LaneArray, Lanes, convert, load

_LOG1P_SERIES = fit_polynomial(lambda x: np.log1p(x) / x, 10)
_MIN_POSITIVE = 1e-30


@inline
def compute_exponentials(logs: Lanes) -> Lanes:
    """Of `logs` ≤ 0."""
    return compute_exp32(convert(logs, np.float32))


@inline
def compute_logarithms(values: Lanes) -> Lanes:
    return compute_log32(max(convert(values, np.float32), _MIN_POSITIVE))


@inline
def find_maximum(terms: LaneArray, size: int) -> Lanes:
    peak = load(terms, 0)
    for index in range(1, size):
        peak = max(peak, load(terms, index))
    return peak


@inline
def sum_exponentials(terms: LaneArray, size: int) -> Lanes:
    """The log of the sum of the exponentials of the first `size` rows of `terms`."""
    peak = load(terms, 0)
    if size == 1:
        return peak
    if size == 2:
        odds = compute_exponentials(-abs(peak - load(terms, 1)))
        return max(peak, load(terms, 1)) + odds * evaluate_polynomial(_LOG1P_SERIES, odds)
    peak = find_maximum(terms, size)
    total: Lanes = 0.0
    for index in range(size):
        total += compute_exponentials(load(terms, index) - peak)
    return peak + compute_logarithms(total)
