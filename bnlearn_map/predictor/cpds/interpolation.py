"""Piecewise linear functions, which continue beyond their first and last knots."""

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.jit.compiler import inline, kernel
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import Lanes, convert, count_vectors, gather_pairs, load, select, store

_MAX_FRACTION = 1e30


def interpolate(points: Floats, knots: Floats, levels: Floats) -> Floats:
    """Like `np.interp`, but it extrapolates, and takes the first level at a repeated knot."""
    padded = np.zeros(count_vectors(points.size) * LANE_COUNT)
    results = padded[: points.size].reshape(points.shape)
    results[...] = points
    _interpolate_in_place(padded, np.array(knots, np.float64), np.array(levels, np.float64))
    return results


@kernel
def _interpolate_in_place(points: Floats, knots: Floats, levels: Floats) -> None:
    for vector in range(len(points) // LANE_COUNT):
        store(points, vector, interpolate_lanes(load(points, vector), knots, levels))


@inline
def interpolate_lanes(points: Lanes, knots: Floats, levels: Floats) -> Lanes:
    counts: Lanes = 0.0
    for index in range(1, len(knots) - 1):  # a scale has too few knots for a binary search to gain
        counts += select(points > knots[index], 1.0, 0.0)
    segments = convert(counts, np.int32)
    below, above = gather_pairs(knots, 0, segments)
    lower, upper = gather_pairs(levels, 0, segments)
    fractions = min(max((points - below) / (above - below), -_MAX_FRACTION), _MAX_FRACTION)
    return lower + fractions * (upper - lower)
