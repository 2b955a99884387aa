"""What the evidence on its descendants says about each unknown variable of one network.

A linear-Gaussian surrogate of the network is eliminated from the last variable to the first. Its
dimensions are the latent values of numeric variables and the indicators of categorical ones. Each
receives a message exp(h·x − ½ xᵀΛx) over itself and earlier dimensions. Messages only shape the
proposal, so their errors cost variance and no bias. In a linear-Gaussian network they are exact.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import UNSEEN, Bools, Floats, Ints, UInt32s, compute_offsets
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import LANE_INDICES, LaneArray, Lanes, allocate_lanes, load, store
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.scale import MAX_LATENT
from bnlearn_map.predictor.hybrid.conditioning import (
    Conditioning,
    evaluate_family,
    get_bounds,
    has_open_edge,
)
from bnlearn_map.predictor.hybrid.points import set_positions
from bnlearn_map.predictor.inference.distributions import normalise_logs

BARREN, QUERIED, INFORMED = range(3)
"""Roles: neither of the following; a queried variable or its ancestor; evidence or its ancestor."""
_MAX_DIMENSIONS = 512
_MAX_INDICATORS = 32


@struct
class Lookahead:
    is_queried: Bools
    roles: Ints
    dimensions: Ints
    """By variable: its first dimension, or -1."""
    system: Floats
    """The lower triangle of Λ, with h as the last column."""
    messages: Floats
    """Each dimension's row of `system`, just before its variable was eliminated."""
    slopes: Floats
    state_offsets: Ints
    state_logs: Floats
    """The log likelihood of each state from categorical children with no other unknown parent."""
    coordinates: LaneArray
    """(dimensions, lanes)"""


def allocate_lookahead(state_counts: UInt32s, queried: Ints) -> Lookahead:
    capacity = min(int(state_counts.clip(1, _MAX_INDICATORS).sum()), _MAX_DIMENSIONS)
    return Lookahead(
        np.isin(np.arange(len(state_counts)), queried),
        np.zeros(len(state_counts), np.int64),
        np.zeros(len(state_counts), np.int64),
        np.zeros((capacity + 1, capacity + 1)),
        np.zeros((capacity, capacity + 1)),
        np.zeros(capacity),
        compute_offsets(state_counts.astype(np.int64)),
        np.zeros(state_counts.sum()),
        allocate_lanes(capacity, np.float32),
    )


@inline
def is_bounded(given: Conditioning, variable: int, row: int) -> bool:
    """Whether the evidence confines the variable to an interval."""
    lower, upper = get_bounds(given, variable, row)
    return upper - lower < 2 * MAX_LATENT


@inline
def compute_pull(ahead: Lookahead, dimension: int, earlier_count: int) -> Lanes:
    """The linear term of a dimension's message, given the dimensions that are already drawn."""
    pulls = ahead.messages[dimension, -1]
    for other in range(earlier_count):
        pulls -= ahead.messages[dimension, other] * load(ahead.coordinates, other)
    return pulls


@subroutine
def compute_messages(given: Conditioning, network: UInt32s, row: int, ahead: Lookahead) -> None:
    """`network` lists families in topological order."""
    _assign_roles(given, network, row, ahead)
    cpds, size = given.cpds, _assign_dimensions(given, network, ahead)
    for index in range(len(network) - 1, -1, -1):
        family = network[index]
        child = cpds.children[family]
        first, state_count = ahead.dimensions[child], int(cpds.state_counts[child])
        if first >= 0:
            for dimension in range(first, size):
                for other in range(dimension + 1):
                    ahead.messages[dimension, other] = ahead.system[dimension, other]
                ahead.messages[dimension, -1] = ahead.system[dimension, -1]
            size = first
        elif given.is_unknown[child] or not has_open_edge(given, family):
            continue
        if not state_count:
            _eliminate_numeric(given, family, row, ahead, size)
        elif first >= 0:
            _eliminate_indicators(given, ahead, child, state_count)
        else:
            _add_state_logs(given, family, row, ahead)


@inline_ir
def _assign_roles(given: Conditioning, network: UInt32s, row: int, ahead: Lookahead) -> None:
    cpds = given.cpds
    for variable in range(len(network)):
        is_informed = is_bounded(given, variable, row) | (not given.is_unknown[variable])
        ahead.roles[variable] = INFORMED if is_informed else QUERIED * ahead.is_queried[variable]
    for index in range(len(network) - 1, -1, -1):
        family = network[index]
        role = ahead.roles[cpds.children[family]]
        for edge in given.open_edges[cpds.edge_offsets[family] : given.edge_ends[family]]:
            ahead.roles[cpds.parents[edge]] = max(ahead.roles[cpds.parents[edge]], role)


@inline_ir
def _assign_dimensions(given: Conditioning, network: UInt32s, ahead: Lookahead) -> int:
    """Also clears the system. Returns its size."""
    size = 0
    for family in network:
        child = given.cpds.children[family]
        ahead.dimensions[child], width = -1, max(int(given.cpds.state_counts[child]), 1)
        if given.is_unknown[child]:
            for offset in range(ahead.state_offsets[child], ahead.state_offsets[child + 1]):
                ahead.state_logs[offset] = 0.0
            fits = width <= _MAX_INDICATORS and size + width <= len(ahead.slopes)
            if fits and ahead.roles[child] == INFORMED:
                ahead.dimensions[child], size = size, size + width
    for dimension in range(size):
        ahead.system[dimension, -1] = ahead.slopes[dimension] = 0.0
        for other in range(dimension + 1):
            ahead.system[dimension, other] = 0.0
    return size


@inline_ir
def _add_state_logs(given: Conditioning, family: int, row: int, ahead: Lookahead) -> None:
    cpds, points, first = given.cpds, given.points, given.cpds.edge_offsets[family]
    parent = cpds.parents[given.open_edges[first]]
    size = int(cpds.state_counts[parent]) if given.edge_ends[family] == first + 1 else 0
    for start in range(0, size, LANE_COUNT):
        set_positions(cpds, points, parent, min(load(LANE_INDICES, 0) + start, size - 1))
        store(points.terms, 0, evaluate_family(given, family, row))
        for lane in range(min(LANE_COUNT, size - start)):
            ahead.state_logs[ahead.state_offsets[parent] + start + lane] += points.terms[0, lane]


@inline_ir
def _eliminate_indicators(given: Conditioning, ahead: Lookahead, child: int, size: int) -> None:
    """As independent Gaussians, with a doubled variance for the covariances that this omits."""
    probabilities = given.points.row
    for state in range(size):
        probabilities[state] = ahead.state_logs[ahead.state_offsets[child] + state]
    normalise_logs(probabilities, 0, size)
    for state in range(size - 1, -1, -1):
        dimension, mean = ahead.dimensions[child] + state, probabilities[state]
        _eliminate_dimension(ahead, dimension, dimension, mean, 2 * mean * (1 - mean))


@inline_ir
def _eliminate_numeric(
    given: Conditioning, family: int, row: int, ahead: Lookahead, size: int
) -> None:
    cpds, child, has_slopes = given.cpds, given.cpds.children[family], False
    mean = np.float64(given.block_outputs[cpds.intercept_offsets[family], row % LANE_COUNT])
    variance = cpds.noise_variances[family]
    for edge in given.open_edges[cpds.edge_offsets[family] : given.edge_ends[family]]:
        parent = cpds.parents[edge]
        first, linear = ahead.dimensions[parent], cpds.linearizations[edge]
        has_slopes |= first >= 0
        mean += linear[0]
        if first < 0:
            variance += linear[1] ** 2 + linear[2]
        elif cpds.state_counts[parent]:
            for state in range(cpds.state_counts[parent]):
                effect = cpds.effects[cpds.effect_offsets[edge] + state - UNSEEN]
                ahead.slopes[first + state] = effect - linear[0]
        else:
            variance, ahead.slopes[first] = variance + linear[2], linear[1]
    if given.is_unknown[child]:
        _eliminate_dimension(ahead, size, size, mean, variance)
    elif has_slopes:  # an observation is a message to the child, held in the spare last row
        lower, upper = get_bounds(given, child, row)
        # A censored tail is represented by a point near its finite end.
        nearest, width = min(max(0.0, lower), upper), min(upper - lower, math.sqrt(12))
        latent = (max(lower, nearest - 1.5) + min(upper, nearest + 1.5)) / 2
        spare, precision = len(ahead.slopes), 1 / (variance + width**2 / 12)
        ahead.system[spare, size] = precision
        _eliminate_dimension(ahead, spare, size, mean - latent, 0.0)
        ahead.system[spare, size] = 0.0


@subroutine
def _eliminate_dimension(
    ahead: Lookahead, row: int, size: int, mean: float, variance: float
) -> None:
    """Integrate the message in `row` over x ~ N(mean + slopes · earlier dimensions, variance).

    The result is added to the first `size` rows, and `slopes` is cleared.
    """
    system, slopes = ahead.system, ahead.slopes
    precision, pull = max(system[row, size], 0.0), system[row, -1] if row == size else 0.0
    shrinkage = 1 / (1 + precision * variance)
    for one in range(size - 1, -1, -1):
        slope, coupling = slopes[one], system[row, one]
        if slope == 0 and coupling == 0:
            continue
        system[one, -1] += shrinkage * (
            slope * (pull - precision * mean) - coupling * (mean + variance * pull)
        )
        by_slope = shrinkage * (coupling + precision * slope)
        by_coupling = shrinkage * (slope - variance * coupling)
        for other in range(one + 1):
            system[one, other] += by_slope * slopes[other] + by_coupling * system[row, other]
        slopes[one] = 0.0
