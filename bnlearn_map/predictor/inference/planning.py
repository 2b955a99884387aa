"""A component's variable elimination order, and the clique sizes that it gives."""

import numpy as np

from bnlearn_map.core.arrays import Ints, UInt32s
from bnlearn_map.jit.compiler import inline_ir, subroutine
from bnlearn_map.jit.intrinsics import find_lowest_bit
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.inference.factors import START, STOP, Factors

_MAX_CLIQUE_WIDTH = 32
_INDEX_BITS = 24
_ELIMINATED = 2**62


@struct
class Plan:
    """Step s sums out column `scopes[s, 0]`, from a clique over `scopes[s, :widths[s]]`."""

    n_states: Ints
    scopes: UInt32s
    widths: Ints
    clique_offsets: Ints
    step_by_column: UInt32s
    """By column. While planning, the column's index among the missing variables."""
    neighbours: Ints
    """A bit set for each of the missing variables. A variable is its own neighbour."""
    log_sizes: Ints
    """By column, in fixed point, clear of the low `_INDEX_BITS`."""
    costs: Ints
    """The log size of each missing variable's clique, plus its index."""


def allocate_plan(n_states: Ints) -> Plan:
    n_columns = len(n_states)
    widths, clique_offsets, costs = np.zeros((3, n_columns + 1), np.int64)
    step_by_column = np.zeros(n_columns, np.uint32)
    scopes = np.empty((n_columns, _MAX_CLIQUE_WIDTH), np.uint32)
    neighbours = np.empty((n_columns // 64 + 1, n_columns), np.int64)
    log_sizes = np.rint(256 * np.log2(n_states)).astype(np.int64) << _INDEX_BITS
    return Plan(
        n_states, scopes, widths, clique_offsets, step_by_column, neighbours, log_sizes, costs
    )


@subroutine
def make_plan(
    factors: Factors, families: UInt32s, missing: UInt32s, plan: Plan, max_cells: int
) -> bool:
    """Order by the min-weight heuristic. False if the cliques exceed `max_cells`."""
    words = len(missing) // 64 + 1
    _build_moral_graph(factors, families, missing, plan)
    for step in range(len(missing)):
        min_cost = _ELIMINATED
        for index in range(len(missing)):
            min_cost = min(min_cost, plan.costs[index])
        best = min_cost & ((1 << _INDEX_BITS) - 1)
        plan.costs[best] = _ELIMINATED
        plan.neighbours[best >> 6, best] ^= 1 << (best & 63)
        column = plan.scopes[step, 0] = missing[best]
        plan.step_by_column[column] = step
        width, cells = 1, plan.n_states[column]
        for word in range(words):
            bits = plan.neighbours[word, best]
            while bits:
                other = word * 64 + find_lowest_bit(bits)
                bits &= bits - 1
                cells *= plan.n_states[missing[other]]
                if width == _MAX_CLIQUE_WIDTH or cells > max_cells:
                    return False
                plan.scopes[step, width] = missing[other]
                width += 1
                _add_fill_edges(missing, plan, best, other)
        plan.widths[step] = width
        plan.clique_offsets[step + 1] = plan.clique_offsets[step] + cells
    return bool(plan.clique_offsets[len(missing)] <= max_cells)


@inline_ir
def _build_moral_graph(factors: Factors, families: UInt32s, missing: UInt32s, plan: Plan) -> None:
    for word in range(len(missing) // 64 + 1):
        for index in range(len(missing)):
            plan.neighbours[word, index] = 0
    for index in range(len(missing)):
        plan.step_by_column[missing[index]] = index
        plan.neighbours[index >> 6, index] = 1 << (index & 63)
        plan.costs[index] = plan.log_sizes[missing[index]] + index
    for family in families:
        start, stop = factors.fields[family, START], factors.fields[family, STOP]
        for offset in range(start + 1, stop):
            one = plan.step_by_column[factors.columns[offset]]
            for earlier in range(start, offset):
                other = plan.step_by_column[factors.columns[earlier]]
                if not plan.neighbours[other >> 6, one] >> (other & 63) & 1:
                    plan.neighbours[other >> 6, one] |= 1 << (other & 63)
                    plan.neighbours[one >> 6, other] |= 1 << (one & 63)
                    plan.costs[one] += plan.log_sizes[missing[other]]
                    plan.costs[other] += plan.log_sizes[missing[one]]


@inline_ir
def _add_fill_edges(missing: UInt32s, plan: Plan, eliminated: int, neighbour: int) -> None:
    plan.neighbours[eliminated >> 6, neighbour] ^= 1 << (eliminated & 63)
    plan.costs[neighbour] -= plan.log_sizes[missing[eliminated]]
    for word in range(len(missing) // 64 + 1):
        bits = plan.neighbours[word, eliminated] & ~plan.neighbours[word, neighbour]
        plan.neighbours[word, neighbour] |= bits
        while bits:
            plan.costs[neighbour] += plan.log_sizes[missing[word * 64 + find_lowest_bit(bits)]]
            bits &= bits - 1
