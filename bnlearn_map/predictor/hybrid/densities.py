"""A child's log density at each point, given its CPD's outputs."""

import math

import numpy as np
from scipy.special import erfcx

from bnlearn_map.core.arrays import UNSEEN
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.functions import evaluate_polynomial, fit_polynomial
from bnlearn_map.jit.lane_functions import (
    compute_exponentials,
    compute_logarithms,
    sum_exponentials,
)
from bnlearn_map.jit.lanes import LaneArray, Lanes, convert, load, pack_mask, select, store
from bnlearn_map.predictor.hybrid.packed import (
    LOG_HEIGHT,
    LOG_WEIGHT,
    MEAN,
    RECIPROCAL_DEVIATION,
    PackedCpds,
)
from bnlearn_map.predictor.hybrid.points import Points

_NARROW_WIDTH = 0.3
"""In standard deviations. A narrower interval's probability is a series in its width."""
_MAX_WIDTH = 10.0
"""Further than this from an interval's likeliest point, its probability is negligible."""
_TAIL_SERIES = fit_polynomial(lambda t: erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t), 12)
"""Of `_compute_scaled_tail` over t, in t = 4 / (4 + x)."""


@inline
def select_by_state(terms: LaneArray, size: int, states: Lanes) -> Lanes:
    """Each lane's entry in the row of its state."""
    selected = load(terms, 0)
    for state in range(1, size):
        selected = select(states == state, load(terms, state), selected)
    return selected


@inline
def compute_log_densities(cpds: PackedCpds, points: Points, family: int) -> Lanes:
    """The log of the child's density, or probability."""
    if cpds.state_counts[cpds.children[family]]:
        return _compute_state_logs(cpds, points, family)
    return _compute_noise_logs(cpds, points, family)


@inline_ir
def _compute_state_logs(cpds: PackedCpds, points: Points, family: int) -> Lanes:
    child, is_table = cpds.children[family], cpds.table_indices[family] >= 0
    size, states = cpds.state_counts[child], load(points.positions, child)
    logs = select_by_state(points.outputs, size, states)
    if pack_mask(states == UNSEEN):  # in a softmax, it has the least logit
        least = load(points.outputs, size if is_table else 0)
        for state in range(0 if is_table else size):
            least = min(least, load(points.outputs, state))
        logs = select(states == UNSEEN, least, logs)
    return logs if is_table else logs - sum_exponentials(points.outputs, size)


@inline_ir
def _compute_noise_logs(cpds: PackedCpds, points: Points, family: int) -> Lanes:
    child, first = cpds.children[family], cpds.noise_offsets[family]
    size = cpds.noise_offsets[family + 1] - first
    lower = load(points.latents, child) - load(points.outputs, 0)
    upper = load(points.upper_latents, child) - load(points.outputs, 0)
    middle, width = (lower + upper) / 2, upper - lower
    for component in range(size):
        noise = cpds.noise[first + component]
        factor = noise[RECIPROCAL_DEVIATION]
        distance, extent = (middle - noise[MEAN]) * factor, width * factor
        curvature = extent * extent * (1 / 24)
        logs = load(points.log_widths, child) + noise[LOG_HEIGHT] - curvature
        logs += distance * distance * (curvature - 0.5)
        if pack_mask(extent >= _NARROW_WIDTH):
            start, stop = (lower - noise[MEAN]) * factor, (upper - noise[MEAN]) * factor
            masses = _compute_log_masses(max(start, -stop), max(stop, -start))
            logs = select(extent >= _NARROW_WIDTH, masses + noise[LOG_WEIGHT], logs)
        store(points.terms, component, logs)
    return sum_exponentials(points.terms, size)


@inline
def _compute_scaled_tail(x: Lanes) -> Lanes:
    """exp(x² / 2) times a standard normal variable's probability above x ≥ 0."""
    t = 4 / (4 + convert(x, np.float32))
    return t * evaluate_polynomial(_TAIL_SERIES, t)


@subroutine
def _compute_log_masses(near: Lanes, far: Lanes) -> Lanes:
    """The log of a standard normal variable's probability between the bounds. |near| ≤ far."""
    likeliest = max(near, 0)
    near, far = max(near, -_MAX_WIDTH), min(far, likeliest + _MAX_WIDTH)
    exponent = likeliest * likeliest / 2
    above_near, above_far = _compute_scaled_tail(abs(near)), _compute_scaled_tail(far)
    above_far *= compute_exponentials(exponent - far * far / 2)
    if pack_mask(near < 0):
        below_near = above_near * compute_exponentials(-near * near / 2)
        above_near = select(near < 0, 1 - below_near, above_near)
    return compute_logarithms(above_near - above_far) - exponent
