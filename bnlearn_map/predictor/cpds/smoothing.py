"""Smoothing chosen for each table by leave-one-out likelihood.

    P(x | c) = (count(c, x) + concentration · base(x | c)) / (count(c) + concentration)
    base(x | c) = (1 - UNIFORM_FRACTION) · backoff(x | c) + UNIFORM_FRACTION / states
    backoff(x | c) ∝ P(x)^marginal_exponent · Π (P(x | one parent's state) / P(x))^parent_exponent

So a rare configuration backs off to the child's distribution given each single parent.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.jit.compiler import inline_ir, kernel, subroutine
from bnlearn_map.jit.lane_functions import compute_exponentials, compute_logarithms, find_maximum
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import LaneArray, Lanes, allocate_lanes, convert, load, store
from bnlearn_map.predictor.cpds.counting import SparseCounts

UNIFORM_FRACTION = 0.25
"""The uniform fraction of the base measure, which bounds the loss from a wrong backoff."""
MAX_BASE_CONCENTRATION = 2.0
"""In a tuned table's Dirichlet, the base counts for at most this many rows."""

_LOG_FLOOR = -30.0
_MAX_SINGLE_ROWS = 4096
"""A large table is tuned on about this many of its configurations that have one row."""
_STATE_PSEUDO_COUNT = 0.5
_PARENT_PSEUDO_COUNT = 2.0

_CONCENTRATIONS = 0.1 * 3.0 ** np.arange(8)
_EXPONENTS = np.array([(0, 0), (1, 0), (0.5, 0.5), (1, 0.5), (0.5, 1), (1, 1)])
"""The (marginal exponent, parent exponent) pairs that are tried."""
_PADDED_PAIR_COUNT = LANE_COUNT // 2
_EXPONENT_LANES = np.tile(np.resize(_EXPONENTS, (_PADDED_PAIR_COUNT, 2)).T, 2).copy()
_CONCENTRATION_LANES = np.repeat(_CONCENTRATIONS, _PADDED_PAIR_COUNT).reshape(-1, LANE_COUNT)
"""Each candidate is scored in a SIMD lane. A vector holds all pairs, with two concentrations."""
_PRIOR_CONCENTRATION = 3.5
_LOG_CONCENTRATION_SD = 1.5
_LIKELIHOOD_EXPONENT = 0.5
"""The exponent of the leave-one-out likelihood, whose terms are far from independent."""
_SELECTION_CORRECTION = 1.2
"""Offsets selection bias: the parents were selected on the same rows."""


def compute_marginal_lengths(sparse: SparseCounts) -> Ints:
    """The buffer length that `fill_log_marginals` needs for each family."""
    child_sizes = sparse.sizes[sparse.scope_offsets[1:] - 1]
    parent_states = np.add.reduceat(sparse.sizes, sparse.scope_offsets[:-1]) - child_sizes
    return np.asarray((parent_states + 1) * (child_sizes + 1))


def tune_smoothing(sparse: SparseCounts) -> Floats:
    """(concentration, marginal exponent, parent exponent) for each family.

    The candidates are averaged in proportion to prior × leave-one-out likelihood, which is
    more stable on small tables than the maximum.
    """
    scores = np.zeros((len(sparse.scope_offsets) - 1, len(_CONCENTRATIONS), _PADDED_PAIR_COUNT))
    log_marginals, size = np.empty((2, compute_marginal_lengths(sparse).max())), sparse.sizes.max()
    buffers = np.empty((2, size)), allocate_lanes(size, np.float64)
    _score_leave_one_out(sparse, log_marginals, *buffers, scores)
    scores = _LIKELIHOOD_EXPONENT * scores.transpose(0, 2, 1)[:, : len(_EXPONENTS)]
    scores -= 0.5 * (np.log(_CONCENTRATIONS / _PRIOR_CONCENTRATION) / _LOG_CONCENTRATION_SD) ** 2
    weights = np.exp(scores - scores.max(axis=(1, 2), keepdims=True))
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    concentrations = np.exp((weights.sum(axis=1) * np.log(_CONCENTRATIONS)).sum(axis=1))
    bases = (weights.sum(axis=2)[:, :, None] * _EXPONENTS).sum(axis=1)
    return np.column_stack([concentrations * _SELECTION_CORRECTION, bases.clip(0, 1)])


@subroutine
def fill_log_marginals(
    sparse: SparseCounts, family: int, left_out: float, log_marginals: Floats
) -> None:
    """Write the backoff distribution's log factors, as if each cell had `left_out` fewer rows.

    The first row of `log_marginals` is log P(x), and then each state of each parent has a row of
    log ratios, up to a constant. A row has one entry more than the child has states: that of a
    state with no counts.
    """
    first, last = sparse.scope_offsets[family], sparse.scope_offsets[family + 1] - 1
    size = sparse.sizes[last]
    width = length = size + 1
    for scope_index in range(first, last):
        length += sparse.sizes[scope_index] * width
    for cell in range(length):
        log_marginals[cell] = 0.0
    total = _STATE_PSEUDO_COUNT * size
    state_offset = sparse.configuration_offsets[family] - first
    for offset in range(sparse.count_offsets[family], sparse.count_offsets[family + 1], size):
        for state in range(size):
            log_marginals[state] += sparse.counts[offset + state]
            total += sparse.counts[offset + state]
        row = 1
        for scope_index in range(first, last):
            cell = (row + sparse.configurations[state_offset + scope_index]) * width
            for state in range(size):
                log_marginals[cell + state] += sparse.counts[offset + state]
            row += sparse.sizes[scope_index]
        state_offset += last - first
    for state in range(width):
        probability = (max(log_marginals[state] - left_out, 0.0) + _STATE_PSEUDO_COUNT) / total
        log_marginals[state] = math.log(probability)
        for cell in range(width + state, length, width):
            count = max(log_marginals[cell] - left_out, 0.0)
            log_marginals[cell] = math.log(count / probability + _PARENT_PSEUDO_COUNT)


@kernel
def _score_leave_one_out(
    sparse: SparseCounts,
    log_marginals: Floats,
    row: Floats,
    backoffs: LaneArray,
    scores: Floats,
) -> None:
    """Add to `scores[family, concentration, pair]` each row's leave-one-out log likelihood."""
    for family in range(len(scores)):
        for left_out in range(2):
            fill_log_marginals(sparse, family, float(left_out), log_marginals[left_out])
        first, last = sparse.scope_offsets[family], sparse.scope_offsets[family + 1] - 1
        size = sparse.sizes[last]
        start, stop = sparse.count_offsets[family], sparse.count_offsets[family + 1]
        stride, single_count = (stop - start) // (size * _MAX_SINGLE_ROWS) + 1, 0
        for configuration in range((stop - start) // size):
            counts = sparse.counts[start + configuration * size :][:size]
            state_offset = (
                sparse.configuration_offsets[family] + configuration * (last - first) - first
            )
            total = 0.0
            for state in range(size):
                row[0, state] = row[1, state] = 0.0
                total += counts[state]
            single_count += total <= 1
            if total <= 1 and single_count % stride:
                continue
            marginal_row = 1
            for scope_index in range(first, last):
                cell = (marginal_row + sparse.configurations[state_offset + scope_index]) * (
                    size + 1
                )
                for state in range(size):
                    row[0, state] += log_marginals[0, cell + state]
                    row[1, state] += log_marginals[1, cell + state]
                marginal_row += sparse.sizes[scope_index]
            weight = stride if total <= 1 else 1
            _score_configuration(
                counts,
                (total - 1, weight),
                log_marginals,
                row,
                backoffs,
                scores[family],
            )


@inline_ir
def _score_configuration(
    counts: Floats,
    sizes: tuple[float, int],
    log_marginals: Floats,
    row: Floats,
    backoffs: LaneArray,
    scores: Floats,
) -> None:
    """`row[0]` holds the summed log ratios, and `row[1]` the same with a row left out.

    `sizes` are the count with a row left out, and the configurations that this one stands for.
    """
    other_count, weight = sizes
    size = len(counts)
    marginal_exponents, parent_exponents = load(_EXPONENT_LANES, 0), load(_EXPONENT_LANES, 1)
    for state in range(size):
        logs = marginal_exponents * log_marginals[0, state] + parent_exponents * row[0, state]
        store(backoffs, state, logs)
    peak = find_maximum(backoffs, size)
    total: Lanes = 0.0
    for state in range(size):
        store(backoffs, state, compute_exponentials(max(load(backoffs, state) - peak, _LOG_FLOOR)))
        total += load(backoffs, state)
    for state in range(size):
        if counts[state] == 0:
            continue
        logs = marginal_exponents * log_marginals[1, state] + parent_exponents * row[1, state]
        left_out = compute_exponentials(max(logs - peak, _LOG_FLOOR))
        backoff = left_out / (total - load(backoffs, state) + left_out)
        base = convert((1 - UNIFORM_FRACTION) * backoff + UNIFORM_FRACTION / size, np.float32)
        for vector in range(len(_CONCENTRATION_LANES)):
            concentrations = convert(load(_CONCENTRATION_LANES, vector), np.float32)
            pseudo_count = max(counts[state] - 1, 0.0) + concentrations * base
            logs = compute_logarithms(pseudo_count / (max(other_count, 0.0) + concentrations))
            store(scores, vector, load(scores, vector) + weight * counts[state] * logs)
