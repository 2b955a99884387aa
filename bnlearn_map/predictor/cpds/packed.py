"""Tables in the form that kernels read, and the formula that turns counts into probabilities."""

import math

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints
from bnlearn_map.jit.compiler import inline, inline_ir, kernel, subroutine
from bnlearn_map.jit.random import GOLDEN_GAMMA, mix_bits
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.counting import SparseCounts
from bnlearn_map.predictor.cpds.interactions import (
    IS_NEGATED,
    LOWER,
    MAX_CONDITIONS,
    UPPER,
    VARIABLE,
    PackedInteractions,
    check_position,
)
from bnlearn_map.predictor.cpds.smoothing import UNIFORM_FRACTION, fill_log_marginals

MIN_PROBABILITY = 1e-280
"""A floor that prevents a product of probabilities from underflowing to 0."""


@struct
class PackedTables:
    """Several tables, concatenated, laid out as in `SparseCounts`."""

    sparse: SparseCounts
    smoothing: Floats
    """(concentration, marginal exponent, parent exponent) of each table."""
    is_softmax: Bools
    """Such a table has no counts, and its logits take the place of `log_marginals`."""
    interactions: PackedInteractions
    base_measure_offsets: Ints
    base_measure: Floats
    marginal_offsets: Ints
    log_marginals: Floats
    dense_offsets: Ints
    dense: Floats
    """The log probability of every cell; nothing for a table too large for that."""
    slot_offsets: Ints
    slots: Int32s
    """For each table, a hash table of its configurations' 1-based indices."""


@kernel
def prepare_tables(tables: PackedTables, states: Ints, row: Floats) -> None:
    """Fill `log_marginals`, `dense` and `slots`, which starts as zeros."""
    sparse = tables.sparse
    for family in range(len(tables.smoothing)):
        if not tables.is_softmax[family]:
            log_marginals = tables.log_marginals[tables.marginal_offsets[family] :]
            fill_log_marginals(sparse, family, 0.0, log_marginals)
        _index_configurations(tables, family, states)
        first, last = sparse.scope_offsets[family], sparse.scope_offsets[family + 1] - 1
        size = sparse.sizes[last]
        for offset in range(tables.dense_offsets[family], tables.dense_offsets[family + 1], size):
            configuration = (offset - tables.dense_offsets[family]) // size
            for scope_index in range(last - 1, first - 1, -1):
                states[sparse.scopes[scope_index]] = configuration % sparse.sizes[scope_index]
                configuration //= sparse.sizes[scope_index]
            fill_row(tables, family, states, row)
            for state in range(size):
                tables.dense[offset + state] = math.log(row[state])


@subroutine
def fill_row(tables: PackedTables, family: int, states: Ints, row: Floats) -> tuple[float, float]:
    """Write the child's distribution given the parents' `states`, which are indexed by column.

    One more entry follows it: the probability of a state with no counts. A parent's state may be
    UNSEEN. Returns the configuration's count and its pseudo-count.
    """
    sparse = tables.sparse
    size = sparse.sizes[sparse.scope_offsets[family + 1] - 1]
    if has_prior(tables, family):
        concentration = _fill_prior_base(tables, family, states, row)
    else:
        concentration = tables.smoothing[family, 0]
        _fill_tuned_base(tables, family, states, row)
    base_total = 0.0
    for state in range(size):
        base_total += row[state]
        row[size] = min(row[size], row[state])
    ordinal = tables.slots[_find_slot(tables, family, states)]
    offset = sparse.count_offsets[family] + (ordinal - 1) * size
    total = 0.0
    for state in range(size + 1):
        count = sparse.counts[offset + state] if ordinal and state < size else 0.0
        row[state] = count + concentration * row[state] / base_total
        total += count
    for state in range(size + 1):
        row[state] /= total + concentration
    return total, concentration


@inline
def compute_cell_index(tables: PackedTables, family: int, states: Ints) -> int:
    """The index in `tables.dense` of the family's cell at `states`, which is indexed by column."""
    sparse, cell = tables.sparse, 0
    # Unsigned indices skip numba's check for negative ones.
    start = np.uint64(sparse.scope_offsets[family])
    for scope_index in range(start, np.uint64(sparse.scope_offsets[family + 1])):
        cell = cell * sparse.sizes[scope_index] + states[np.uint64(sparse.scopes[scope_index])]
    return int(tables.dense_offsets[family] + cell)


@inline_ir  # a separately compiled function cannot return a slice
def get_scope(tables: PackedTables, family: int) -> Ints:
    offsets = tables.sparse.scope_offsets
    return tables.sparse.scopes[offsets[family] : offsets[family + 1]]


@inline
def has_prior(tables: PackedTables, family: int) -> bool:
    """Whether the table is smoothed by the likelihood's own prior, and not tuned."""
    return bool(tables.base_measure_offsets[family + 1] > tables.base_measure_offsets[family])


@inline_ir
def _fill_prior_base(tables: PackedTables, family: int, states: Ints, row: Floats) -> float:
    sparse = tables.sparse
    first, last = sparse.scope_offsets[family], sparse.scope_offsets[family + 1] - 1
    offset, scale = tables.base_measure_offsets[family], tables.smoothing[family, 0]
    for scope_index in range(first, last):
        scale *= tables.base_measure[offset + max(states[sparse.scopes[scope_index]], 0)]
        offset += sparse.sizes[scope_index]
    total = 0.0
    for state in range(sparse.sizes[last]):
        row[state] = tables.base_measure[offset + state]
        total += row[state]
    row[sparse.sizes[last]] = total
    return float(max(scale * total, MIN_PROBABILITY))


@inline_ir
def _fill_tuned_base(tables: PackedTables, family: int, states: Ints, row: Floats) -> None:
    sparse = tables.sparse
    first, last = sparse.scope_offsets[family], sparse.scope_offsets[family + 1] - 1
    width = sparse.sizes[last] + 1
    marginal_exponent, parent_exponent = tables.smoothing[family, 1], tables.smoothing[family, 2]
    offset = tables.marginal_offsets[family]
    for state in range(width):
        row[state] = marginal_exponent * tables.log_marginals[offset + state]
    offset += width
    for scope_index in range(first, last):
        parent_state = states[sparse.scopes[scope_index]]
        if parent_state >= 0:
            for state in range(width):
                row[state] += (
                    parent_exponent * tables.log_marginals[offset + parent_state * width + state]
                )
        offset += sparse.sizes[scope_index] * width
    _add_interactions(tables.interactions, family, states, row)
    peak = -math.inf
    for state in range(width - 1):
        peak = max(peak, row[state])
    total = 0.0
    for state in range(width):
        row[state] = math.exp(row[state] - peak)
        total += row[state] if state < width - 1 else 0.0
    uniform = MIN_PROBABILITY if tables.is_softmax[family] else UNIFORM_FRACTION
    for state in range(width):
        row[state] = (1 - uniform) * row[state] / total + uniform / (width - 1)


@inline_ir
def _add_interactions(terms: PackedInteractions, family: int, states: Ints, row: Floats) -> None:
    for term in range(terms.offsets[family], terms.offsets[family + 1]):
        holds = True
        for slot in range(MAX_CONDITIONS):
            own = terms.conditions[term, slot]
            state = states[np.uint64(own[VARIABLE])]
            holds &= check_position(state, own[LOWER], own[UPPER], own[IS_NEGATED])
        row[terms.states[term]] += holds * terms.effects[term]


@inline_ir
def _index_configurations(tables: PackedTables, family: int, states: Ints) -> None:
    sparse = tables.sparse
    first, last = sparse.scope_offsets[family], sparse.scope_offsets[family + 1] - 1
    offset = sparse.configuration_offsets[family]
    n_counts = sparse.count_offsets[family + 1] - sparse.count_offsets[family]
    for ordinal in range(n_counts // sparse.sizes[last]):
        for scope_index in range(first, last):
            states[sparse.scopes[scope_index]], offset = sparse.configurations[offset], offset + 1
        tables.slots[_find_slot(tables, family, states)] = ordinal + 1


@inline
def _find_slot(tables: PackedTables, family: int, states: Ints) -> int:
    """The slot that holds the parents' configuration, or a free one if it never occurred."""
    sparse, start = tables.sparse, tables.slot_offsets[family]
    parents = get_scope(tables, family)[:-1]
    key, slot_mask = np.uint64(0), tables.slot_offsets[family + 1] - start - 1
    for parent in parents:
        key = key * GOLDEN_GAMMA + np.uint64(states[np.uint64(parent)])
    slot = np.int64(mix_bits(key)) & slot_mask
    while tables.slots[start + slot]:
        offset = sparse.configuration_offsets[family] + (tables.slots[start + slot] - 1) * len(
            parents
        )
        is_equal = True
        for index in range(len(parents)):
            is_equal &= states[parents[index]] == sparse.configurations[offset + index]
        if is_equal:
            break
        slot = (slot + 1) & slot_mask
    return int(start + slot)
