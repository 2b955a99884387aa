"""Normalising log weights; and draws from distributions over states and from Gamma ones."""

import math

import numpy as np

from bnlearn_map.core.arrays import Floats, UInt64s
from bnlearn_map.jit.compiler import inline, kernel, subroutine
from bnlearn_map.jit.functions import compute_exp, compute_log
from bnlearn_map.jit.random import draw_uniform


@inline
def draw_state(probabilities: Floats, start: int, size: int, stream: UInt64s) -> int:
    """A draw from `probabilities[start : start + size]`."""
    remainder, state = draw_uniform(stream), 0
    for offset in range(np.uint64(start), np.uint64(start + size - 1)):  # no branch to mispredict
        remainder -= probabilities[offset]
        state += remainder >= 0
    return state


@inline
def normalise_logs(logs: Floats, start: int, size: int) -> float:
    """Turn a run of log weights into probabilities, in place. Returns the log of their sum."""
    if size == 2:  # the most frequent case takes one exponential and no loop
        first, second = logs[start], logs[start + 1]
        odds = compute_exp(-abs(first - second))
        larger = 1 / (1 + odds)
        logs[start] = larger if first >= second else odds * larger
        logs[start + 1] = odds * larger if first >= second else larger
        return float(max(first, second) + compute_log(1 + odds))
    peak, begin, end = logs[start], np.uint64(start), np.uint64(start + size)
    for offset in range(begin, end):
        peak = max(peak, logs[offset])
    total = 0.0
    for offset in range(begin, end):
        logs[offset] = compute_exp(logs[offset] - peak)
        total += logs[offset]
    for offset in range(begin, end):
        logs[offset] *= 1 / total
    return float(peak + compute_log(total))


def compute_log_sum_exp(logs: Floats) -> Floats:
    """Over the first of two axes, in order, so that a block's size cannot change a last digit."""
    if len(logs) == 1:
        return logs.ravel()
    peaks, totals = logs.max(axis=0), np.zeros(logs.shape[1])
    _add_exponentials(np.ascontiguousarray(logs), peaks, totals)
    return np.asarray(peaks + np.log(totals))


@kernel
def _add_exponentials(logs: Floats, peaks: Floats, totals: Floats) -> None:
    for term in range(len(logs)):
        for index in range(len(totals)):
            totals[index] += compute_exp(logs[term, index] - peaks[index])


@subroutine
def draw_log_gamma(shape: float, stream: UInt64s) -> float:
    """The log of a Gamma(shape) draw, by Marsaglia and Tsang's method for shape + 1."""
    scale = shape + 2 / 3
    while True:
        radius = math.sqrt(-2 * math.log(draw_uniform(stream)))
        normal = radius * math.cos(2 * math.pi * draw_uniform(stream))
        root = 1 + normal / math.sqrt(9 * scale)
        cube = root * root * root
        if cube > 0:
            bound = normal * normal / 2 + scale * (1 - cube + math.log(cube))
            if math.log(draw_uniform(stream)) < bound:
                return math.log(scale * cube) + math.log(draw_uniform(stream)) / shape
