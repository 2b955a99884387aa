"""Independent draws from an exact posterior, layer by layer (Talvitie, Vuoksenmaa, Koivisto 2019).

A DAG's next layer is the variables whose parents are all placed, one at least in the last layer.
Draws that have placed the same variables wait in one list, and share that set's arithmetic.
"""

import numpy as np

from bnlearn_map.core.arrays import Floats, Int32s, Ints, UInt64s
from bnlearn_map.core.progress import Monitor
from bnlearn_map.jit.compiler import inline, inline_ir, kernel, subroutine
from bnlearn_map.jit.intrinsics import find_lowest_bit
from bnlearn_map.jit.random import create_stream, draw_index, draw_uniform
from bnlearn_map.jit.structs import struct
from bnlearn_map.search.exact.dag_sum import (
    DagSum,
    compute_weight_ratio,
    fill_terms,
)
from bnlearn_map.search.scaled import Scaled

_ROUNDING_NOISE = 1e-13
_SETS_PER_CALL = 2**12


@struct
class _Draws:
    parents: Int32s
    """(draws, variables) bit masks"""
    earlier: Ints
    """For each draw, the variables placed before its last layer; -1 before the first."""
    queue: Ints
    """For each set of placed variables, the first draw in its list, or -1."""
    following: Ints
    cumulative: Floats
    fresh: Floats
    stream: UInt64s


def draw_dags(sums: DagSum, count: int, rng: np.random.Generator, monitor: Monitor) -> Int32s:
    """The parents of `count` DAGs, as bit masks."""
    n = len(sums.outside)
    queue, following = np.full(1 << n, -1), np.arange(count) - 1
    queue[0] = count - 1
    parents, earlier = np.zeros((count, n), np.int32), np.full(count, -1)
    capacity = np.empty(1 << n), np.empty(n)
    draws = _Draws(parents, earlier, queue, following, *capacity, create_stream(rng))
    set_count = (1 << n) - 1  # the full set has no next layer
    for start in range(0, set_count, _SETS_PER_CALL):
        monitor.check_deadline()
        monitor.report("Drawing networks", start / set_count)
        _place_layers(sums, draws, start, min(start + _SETS_PER_CALL, set_count))
    return parents


@subroutine
def _draw_parents(within: Scaled, child: int, placed: int, earlier: int, stream: UInt64s) -> int:
    """Draw parents among `placed`, and not all among `earlier`, deciding one variable at a time."""
    chosen, allowed, weight = 0, placed, 1.0
    excluded = compute_weight_ratio(within, child, earlier, placed) if earlier >= 0 else 0.0
    for group in (placed & ~earlier, placed & earlier):
        while group:
            bit = group & -group
            group ^= bit
            # The weight of the sets between `chosen` and `allowed` that lack this variable.
            without, dropped = 0.0, chosen
            while True:
                fraction = compute_weight_ratio(within, child, allowed ^ bit ^ dropped, placed)
                without += fraction * _compute_parity_sign(dropped)
                if dropped == 0:
                    break
                dropped = (dropped - 1) & chosen
            floor = 0.0 if chosen else excluded
            if draw_uniform(stream) * (weight - floor) < without - floor:
                allowed, weight = allowed ^ bit, without
            else:
                chosen, weight = chosen | bit, weight - without
    return chosen


@inline
def _compute_parity_sign(members: int) -> int:
    members ^= members >> 16
    members ^= members >> 8
    members ^= members >> 4
    return 1 - 2 * (0x6996 >> (members & 15) & 1)


@inline_ir
def _list_layers(sums: DagSum, placed: int) -> int:
    """List in `terms` and `unions` the weight that exactly T have all parents in `placed`."""
    n_outside, _ = fill_terms(sums, placed)
    terms, n_listed = sums.terms, 0
    for index in range(n_outside):
        for block in range(0, 1 << n_outside, 2 << index):
            lower, upper = terms[block:], terms[block + (1 << index) :]
            for subset in range(1 << index):
                lower[subset] += upper[subset]
    noise = _ROUNDING_NOISE * terms[0]
    for subset in range(1, 1 << n_outside):
        weight = -_compute_parity_sign(subset) * terms[subset]
        if weight > noise:
            terms[n_listed], sums.unions[n_listed] = weight, sums.unions[subset] ^ placed
            n_listed += 1
    return n_listed


@kernel
def _place_layers(sums: DagSum, draws: _Draws, start: int, stop: int) -> None:
    cumulative, fresh = draws.cumulative, draws.fresh
    for placed in range(start, stop):
        draw, weighed_for = draws.queue[placed], -2
        n_listed = _list_layers(sums, placed) if draw >= 0 else 0
        while draw >= 0:
            earlier = draws.earlier[draw]
            if earlier != weighed_for:
                weighed_for, total = earlier, 0.0
                for variable in range(len(fresh)):
                    stale = compute_weight_ratio(sums.within, variable, max(earlier, 0), placed)
                    fresh[variable] = 1.0 if earlier < 0 else 1 - stale
                for listed in range(n_listed):
                    weight, members = sums.terms[listed], sums.unions[listed]
                    while members:
                        weight *= fresh[find_lowest_bit(members)]
                        members &= members - 1
                    total += weight
                    cumulative[listed] = total
            layer = sums.unions[draw_index(cumulative, n_listed, draws.stream)]
            for variable in range(len(fresh)):
                if layer >> variable & 1:
                    parents = _draw_parents(sums.within, variable, placed, earlier, draws.stream)
                    draws.parents[draw, variable] = parents
            following, draws.earlier[draw] = draws.following[draw], placed
            draws.following[draw] = draws.queue[placed | layer]
            draws.queue[placed | layer], draw = draw, following
