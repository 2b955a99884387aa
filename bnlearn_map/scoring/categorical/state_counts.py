"""Counting the states of all variables within one cell, and adding up their terms.

Each row is packed with one bit for every state of every variable, so that adding up a cell's rows
counts all candidates at once. A few rows of many-state variables are quicker to count one by one.
"""

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Codes, Floats, Ints, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline, inline_ir, kernel, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.jit.vectors import MAX_ROWS_PER_COUNT, WORDS_PER_VECTOR, count_bits
from bnlearn_map.scoring.categorical.terms import DIRICHLET, OCCUPIED, add_terms
from bnlearn_map.scoring.dataset import Dataset

_MAX_PACKED_STATES_PER_VARIABLE = 48
_TILE = 512


@struct
class CountBuffers:
    """One worker's buffers. All but `packed` have an entry for each state of each variable."""

    packed: UInt64s
    """(rows, words), shared between threads. It has no words if the variables have many states."""
    cell: Floats
    configuration: Floats
    rest: Floats
    """The counts of the rows not yet visited, which give the largest cell for free."""
    base_measure: Floats
    totals: Floats
    every: Ints
    touched: Ints
    chosen: Ints
    gathered: Floats


def allocate_count_buffers(packed: UInt64s, n_states: int) -> CountBuffers:
    capacity = n_states + 64
    cell, configuration, rest, base_measure, totals = np.zeros((5, capacity))
    lists = np.arange(capacity), np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    return CountBuffers(
        packed, cell, configuration, rest, base_measure, totals, *lists, np.zeros((4, capacity))
    )


def pack_rows(codes: Codes, offsets: Ints) -> UInt64s:
    worthwhile = offsets[-1] <= _MAX_PACKED_STATES_PER_VARIABLE * len(codes)
    n_words = -(-offsets[-1] // 64) if worthwhile else 0
    packed = np.empty((codes.shape[1] + WORDS_PER_VECTOR, n_words), np.uint64)[:-WORDS_PER_VECTOR]
    _pack_bits(codes, offsets, np.empty(_TILE, np.uint64), packed)
    return packed


@kernel
def _pack_bits(codes: Codes, offsets: Ints, tile: UInt64s, packed: UInt64s) -> None:
    for start in range(0, len(packed), _TILE):
        size, column = min(_TILE, len(packed) - start), 0
        for word in range(packed.shape[1]):
            for row in range(size):
                tile[row] = 0
            while column < len(codes) and offsets[column] < 64 * word + 64:
                first, states = offsets[column] - 64 * word, codes[column, start:]
                for row in range(size):
                    index = np.uint64(first + states[row])
                    # The transposed bit comes out of `count_bits` in the state's own position.
                    bit = (index << np.uint64(3) | index >> np.uint64(3)) & np.uint64(63)
                    tile[row] |= np.uint64(index < np.uint64(64)) << bit
                column += 1
            column -= 1  # it may go on in the next word
            for row in range(size):
                packed[start + row, word] = tile[row]


@subroutine
def count_packed(packed: UInt64s, weights: Ints, listed: UInt32s, counts: Floats) -> float:
    """Add up rows, a run of equal weights at a time. Returns the cost."""
    start, n_words, n_runs = 0, (len(counts) + 63) // 64, 0
    while start < len(listed):
        stop, weight = min(len(listed), start + MAX_ROWS_PER_COUNT), weights[listed[start]]
        if weights[listed[stop - 1]] != weight:
            stop = start + 1
            while weights[listed[stop]] == weight:
                stop += 1
        for word in range(0, n_words, WORDS_PER_VECTOR):
            count_bits(packed, listed, counts, (start, stop), (word, n_words), weight)
        start, n_runs = stop, n_runs + 1
    return (
        (costs.PACKED_PER_ROW + costs.PACKED_PER_WORD * n_words) * len(listed)
        + costs.PACKED_PER_STATE * len(counts)
        + costs.PACKED_PER_RUN * n_words * (n_runs - 1)
    )


@inline_ir
def _count_sparse(
    rows: Dataset, offsets: Ints, listed: UInt32s, counts: Floats, touched: Ints
) -> int:
    n_touched = 0
    for column in range(len(offsets) - 1):
        first, states = offsets[column], rows.codes[column]
        for row in listed:
            state = np.uint64(first + states[row])
            touched[n_touched] = state
            n_touched += counts[state] == 0
            counts[state] += rows.weights[row]
    return n_touched


@subroutine
def _add_listed_terms(
    kind: int, buffers: CountBuffers, counts: Floats, listed: Ints, scale: float, sign: float
) -> float:
    """Add the terms of those `listed` states that have any. Returns the cost."""
    states, gathered = buffers.chosen, buffers.gathered
    kept, least = 0, 0.0 if kind == OCCUPIED else 1.0
    for state in listed:
        states[kept] = state
        kept += counts[np.uint64(state)] > least
    for index in range(kept):
        state = np.uint64(states[index])
        gathered[0, index], gathered[1, index] = counts[state], buffers.base_measure[state]
        gathered[2, index] = 0
    add_terms(kind, gathered[0, :kept], gathered[1], scale, sign, gathered[2])
    for index in range(kept):
        buffers.totals[np.uint64(states[index])] += gathered[2, index]
    return costs.FILTER_PER_STATE * len(listed) + kept * (
        costs.SPARSE_PER_VALUE + _get_term_cost(kind)
    )


@inline
def _get_term_cost(kind: int) -> float:
    return costs.DIRICHLET_TERM if kind == DIRICHLET else costs.MAXIMUM_TERM


@subroutine
def add_all_terms(
    kind: int, buffers: CountBuffers, counts: Floats, mean_count: float, scale: float, sign: float
) -> float:
    """Add every state's term; where most are 0, the others are picked out first."""
    if kind == DIRICHLET and mean_count < 8:
        return _add_listed_terms(kind, buffers, counts, buffers.every[: len(counts)], scale, sign)
    add_terms(kind, counts, buffers.base_measure, scale, sign, buffers.totals)
    return len(counts) * _get_term_cost(kind)


@subroutine
def add_sparse_cell(
    kind: int,
    rows: Dataset,
    offsets: Ints,
    listed: UInt32s,
    buffers: CountBuffers,
    scale: float,
    sign: float,
    into: Floats,
) -> float:
    """Count a few rows, add their terms, and add `sign` times their counts to `into`."""
    touched = buffers.touched[: _count_sparse(rows, offsets, listed, buffers.cell, buffers.touched)]
    cost = costs.SPARSE_PER_VALUE * len(listed) * len(offsets) + len(touched)
    if kind != OCCUPIED or sign < 0:
        cost += _add_listed_terms(kind, buffers, buffers.cell, touched, scale, sign)
    for state in touched:
        into[np.uint64(state)] += sign * buffers.cell[np.uint64(state)]
        buffers.cell[np.uint64(state)] = 0
    return cost


@inline
def move_counts(counts: Floats, sign: float, into: Floats) -> None:
    for state in range(len(counts)):
        into[state] += sign * counts[state]
        counts[state] = 0
