"""Redrawing the parents of several linked variables at once, which is how chains cross modes.

With the block's incoming edges cut, a parent set affects acyclicity only through its dependencies:
the members of the block that it descends from (Goudie and Mukherjee 2016). Summing candidates by
dependencies leaves a small DAG problem. Proposals come from a sum over the block's orders.
That counts each DAG once for every order it agrees with, and Metropolis-Hastings divides it out.
"""

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats, Ints, UInt64s
from bnlearn_map.graphs.packed import find_descendants, flip_edges
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.intrinsics import find_lowest_bit
from bnlearn_map.jit.random import draw_index, draw_integer, draw_uniform
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.subsets import remove_bit
from bnlearn_map.search.mcmc.candidates import CandidateParentSets, find_entry
from bnlearn_map.search.mcmc.edge_moves import UNKNOWN_ENTRY, ChainState, set_parents
from bnlearn_map.search.scaled import (
    ZERO_EXPONENT,
    Scaled,
    add_scaled,
    allocate_scaled,
    compute_power_of_two,
    sum_over_subsets,
)

MAX_BLOCK_SIZE = 8
_NEGLIGIBLE_NATS = 12.0
_PROPOSALS = 2


@struct
class Block:
    """The workspace of one move. Sets of members are bit masks over indices into `members`."""

    members: Ints
    variable_dependencies: Ints
    entry_dependencies: Ints
    """(members, entries)"""
    n_entries: Ints
    within: Scaled
    """(members, sets): the weight of the entries whose dependencies lie within a set."""
    orders: Scaled
    """The weight of all orders of a set, with their parents."""
    current: Ints
    proposed: Ints
    extensions: Floats
    cumulative: Floats


def allocate_block(candidates: CandidateParentSets) -> Block:
    longest, n_sets = int(np.diff(candidates.starts).max()) + MAX_BLOCK_SIZE, 1 << MAX_BLOCK_SIZE
    members, n_entries, current, proposed = np.zeros((4, MAX_BLOCK_SIZE), np.int64)
    dependencies = (
        np.zeros(len(candidates.starts), np.int64),
        np.zeros((MAX_BLOCK_SIZE, longest), np.int64),
    )
    sums = allocate_scaled((MAX_BLOCK_SIZE, n_sets // 2)), allocate_scaled(n_sets)
    capacity = np.zeros(n_sets), np.zeros(longest)
    return Block(members, *dependencies, n_entries, *sums, current, proposed, *capacity)


@subroutine
def _choose_members(state: ChainState, candidates: CandidateParentSets, members: Ints) -> int:
    """Grow a block along `candidates.links`, then keep the variables whose family is listed."""
    stream, n = state.stream, len(state.dag)
    target_size, size = 2 + draw_integer(stream, MAX_BLOCK_SIZE - 1), 1
    members[0] = draw_integer(stream, n)
    for _ in range(4 * target_size):
        source = members[size - 1 if draw_uniform(stream) < 0.4 else draw_integer(stream, size)]
        first, n_links = candidates.link_starts[source], candidates.link_starts[source + 1]
        n_links -= first
        joining = (
            candidates.links[first + draw_integer(stream, n_links)]
            if n_links
            else draw_integer(stream, n)
        )
        new = True
        for index in range(size):
            new &= members[index] != joining
        members[size], size = joining, size + new
        if size == target_size:
            break
    kept = 0
    for variable in members[:size]:
        if state.entries[variable] == UNKNOWN_ENTRY:
            state.entries[variable] = find_entry(candidates, variable, state.dag[variable])
        members[kept] = variable
        kept += state.entries[variable] >= 0
    return kept


@subroutine
def _sum_by_dependencies(
    candidates: CandidateParentSets, block: Block, size: int, index: int
) -> None:
    """Fill a member's `within`, skipping entries far below one that has no dependencies."""
    child, variable_dependencies = block.members[index], block.variable_dependencies
    n_sets, first = 1 << (size - 1), candidates.starts[child]
    mantissas = block.within.mantissas[index, :n_sets]
    exponents = block.within.exponents[index, :n_sets]
    for subset in range(n_sets):
        mantissas[subset], exponents[subset] = 0.0, ZERO_EXPONENT
    entry, floor = first, -np.inf
    while entry < candidates.starts[child + 1] and candidates.scores[entry] > floor:
        dependencies = 0
        for slot in range(1, candidates.widths[child] + 1):
            dependencies |= variable_dependencies[np.uint32(candidates.parents[entry, slot])]
        block.entry_dependencies[index, entry - first] = dependencies
        if not dependencies >> index & 1:
            weight = candidates.weights.mantissas[entry], candidates.weights.exponents[entry]
            add_scaled(mantissas, exponents, remove_bit(dependencies, index), *weight)
            floor = max(
                floor, candidates.scores[entry] - _NEGLIGIBLE_NATS if dependencies == 0 else floor
            )
        entry += 1
    block.n_entries[index] = entry - first
    sum_over_subsets(mantissas, exponents)


@inline
def _weigh_orders(block: Block, members: int, last: int) -> tuple[float, int]:
    """The weight of the orders of `members` that end with `last`."""
    before, within, orders = members ^ 1 << last, block.within, block.orders
    mantissa = orders.mantissas[before] * within.mantissas[last, remove_bit(before, last)]
    exponent = orders.exponents[before] + within.exponents[last, remove_bit(before, last)]
    return mantissa, max(exponent, ZERO_EXPONENT)


@inline_ir
def _sum_orders(block: Block, size: int) -> None:
    mantissas, exponents = block.orders.mantissas, block.orders.exponents
    mantissas[0], exponents[0] = 1.0, 0
    for members in range(1, 1 << size):
        mantissas[members], exponents[members], rest = 0.0, ZERO_EXPONENT, members
        while rest:
            add_scaled(
                mantissas, exponents, members, *_weigh_orders(block, members, find_lowest_bit(rest))
            )
            rest &= rest - 1


@subroutine
def _propose_parents(
    candidates: CandidateParentSets, block: Block, size: int, stream: UInt64s
) -> None:
    """Draw an order from its end, and for each member an entry whose dependencies precede it."""
    members, cumulative = (1 << size) - 1, block.cumulative
    while members:
        total = 0.0
        for index in range(size):
            if members >> index & 1:
                mantissa, exponent = _weigh_orders(block, members, index)
                total += mantissa * compute_power_of_two(exponent - block.orders.exponents[members])
            cumulative[index] = total
        last = draw_index(cumulative, size, stream)
        members ^= 1 << last
        first, before = candidates.starts[block.members[last]], remove_bit(members, last)
        remaining = draw_uniform(stream) * block.within.mantissas[last, before]
        top = block.within.exponents[last, before]
        for entry in range(block.n_entries[last]):
            if block.entry_dependencies[last, entry] & ~members == 0:
                block.proposed[last] = entry
                scale = compute_power_of_two(candidates.weights.exponents[first + entry] - top)
                remaining -= candidates.weights.mantissas[first + entry] * scale
                if remaining < 0:
                    break


@subroutine
def _count_orders(block: Block, entries: Ints, size: int) -> float:
    """The number of orders of the block that agree with each member's entry."""
    counts = block.extensions
    for members in range(1 << size):
        counts[members] = members == 0
    for members in range(1 << size):
        if counts[members]:
            for index in range(size):
                blocked = (block.entry_dependencies[index, entries[index]] & ~members) != 0
                if not (blocked or members >> index & 1):
                    counts[members | 1 << index] += counts[members]
    return float(counts[(1 << size) - 1])


@inline_ir
def _find_dependencies(state: ChainState, block: Block, size: int) -> int:
    """Mark each variable with the members that it descends from. Returns the words visited."""
    descendants, visited = state.bits[0], 0
    for variable in range(len(block.variable_dependencies)):
        block.variable_dependencies[variable] = 0
    for index in range(size):
        member = block.members[index]
        block.variable_dependencies[member] |= 1 << index
        visited += find_descendants(state.children, member, descendants, state.bits[1])
        for word in range(len(descendants)):
            while descendants[word]:
                block.variable_dependencies[64 * word + find_lowest_bit(descendants[word])] |= (
                    1 << index
                )
                descendants[word] &= descendants[word] - np.uint64(1)
    return visited


@inline_ir
def _run_metropolis_steps(
    candidates: CandidateParentSets, block: Block, size: int, stream: UInt64s
) -> None:
    """A few Metropolis-Hastings steps on `block.current`."""
    _sum_orders(block, size)
    n_orders = _count_orders(block, block.current, size)
    for _ in range(_PROPOSALS):
        _propose_parents(candidates, block, size, stream)
        n_proposed_orders = _count_orders(block, block.proposed, size)
        if draw_uniform(stream) * n_proposed_orders < n_orders:
            n_orders = n_proposed_orders
            for index in range(size):
                block.current[index] = block.proposed[index]


@inline_ir
def redraw_block(state: ChainState, candidates: CandidateParentSets, block: Block) -> float:
    """Returns the cost."""
    members, current = block.members, block.current
    size = _choose_members(state, candidates, members)
    for child in members[:size]:
        flip_edges(state.children, child, state.dag[child])
    cost = costs.BLOCK_MOVE + len(state.dag) / 4 + (size * (size + 12) << size) / 2
    cost += costs.BLOCK_PER_WORD * _find_dependencies(state, block, size)
    reachable = True
    for index in range(size):
        _sum_by_dependencies(candidates, block, size, index)
        current[index] = state.entries[members[index]] - candidates.starts[members[index]]
        reachable &= current[index] < block.n_entries[index]
        cost += costs.BLOCK_PER_ENTRY * block.n_entries[index]
    if reachable:  # else no proposal could lead back here
        _run_metropolis_steps(candidates, block, size, state.stream)
    for index in range(size):
        entry = candidates.starts[members[index]] + current[index]
        set_parents(
            state, members[index], candidates.parents[entry], candidates.scores[entry], entry
        )
    return cost
