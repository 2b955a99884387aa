"""The cells at which CPDs are evaluated, one point in each SIMD lane.

The points are either different rows, or completions of one row.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import UNSEEN, Floats, Ints
from bnlearn_map.jit.compiler import inline, subroutine
from bnlearn_map.jit.lanes import LaneArray, Lanes, allocate_lanes, select, store
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.interpolation import interpolate_lanes
from bnlearn_map.predictor.hybrid.packed import PackedCpds


@struct
class Points:
    """Arrays are indexed by variable, and then by lane."""

    positions: LaneArray
    """The state, or the fractional row of the effect tables. NaN if it is unknown."""
    segments: LaneArray
    """The index in the effect tables that is just below the position."""
    fractions: LaneArray
    latents: LaneArray
    upper_latents: LaneArray
    """The ends of a numeric variable's latent interval."""
    log_widths: LaneArray
    """Of that interval; 0 where its ends are equal, and the variable has a density."""
    outputs: LaneArray
    """(states + 1, lanes): a numeric child's latent mean, or the logit of each state."""
    term_masks: Ints
    """By interaction term: the lanes where it has an unknown variable, and may hold."""
    terms: LaneArray
    """(states or noise components, lanes). This and the following fields are buffers."""
    states: Ints
    row: Floats


def allocate_points(cpds: PackedCpds) -> Points:
    """They have the precision of `cpds`."""
    variable_count, size = len(cpds.state_counts), int(cpds.state_counts.max()) + 1
    dtype = cpds.effects.dtype
    by_variable = allocate_lanes(5 * variable_count, dtype).reshape(5, variable_count, -1)
    positions, fractions, latents, upper_latents, log_widths = by_variable
    return Points(
        positions,
        allocate_lanes(variable_count, np.int32),
        fractions,
        latents,
        upper_latents,
        log_widths,
        allocate_lanes(size, dtype),
        np.empty(len(cpds.interactions.states), np.int64),
        allocate_lanes(max(size, int(np.diff(cpds.noise_offsets).max())), dtype),
        np.zeros(variable_count, np.int64),
        np.zeros(size),
    )


@inline
def set_positions(cpds: PackedCpds, points: Points, variable: int, positions: Lanes) -> None:
    """An unknown position gets the entry of an unseen state, which has no effect."""
    store(points.positions, variable, positions)
    is_unknown = math.isnan(positions)
    segments = positions = select(is_unknown, UNSEEN, positions)
    if not cpds.state_counts[variable]:
        last = cpds.effect_lengths[variable] + UNSEEN - 2
        segments = select(is_unknown, UNSEEN, min(max(np.floor(positions), 0), last))
    store(points.segments, variable, segments - UNSEEN)
    store(points.fractions, variable, positions - segments)


@subroutine
def set_latents(cpds: PackedCpds, points: Points, variable: int, latents: Lanes) -> None:
    """`latents` are the states of a categorical variable."""
    store(points.latents, variable, latents)
    store(points.upper_latents, variable, latents)
    positions = latents
    if not cpds.state_counts[variable]:
        latents = min(
            max(latents, cpds.latent_bounds[variable, 0]), cpds.latent_bounds[variable, 1]
        )
        span = slice(cpds.knot_offsets[variable], cpds.knot_offsets[variable + 1])
        positions = interpolate_lanes(latents, cpds.knots[span], cpds.knot_positions[span])
    set_positions(cpds, points, variable, positions)
