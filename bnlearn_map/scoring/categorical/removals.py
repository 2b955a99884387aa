"""The log likelihood of a tabulated family, and of each that has one parent fewer.

A cell's key is the sum of a hash of each member's state. Taking a parent's hash out again gives
equal keys to the cells that then merge. In a large family most configurations are trivial and
merge with none, so a hash filter excludes those first.
"""

import numpy as np
from numpy.typing import NDArray

from bnlearn_map.core.arrays import Bools, Floats, Int32s, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.random import extend_hash
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.categorical.contingency import (
    CONFIGURATION_COUNT,
    PARENT_COUNT,
    Contingency,
    count_possible_configurations,
)
from bnlearn_map.scoring.categorical.likelihood import Likelihood, compute_constant_term
from bnlearn_map.scoring.categorical.terms import DIRICHLET, MAXIMUM, add_terms

_MARKS_PER_CONFIGURATION = 8


@struct
class Margin:
    """The workspace to merge a `Contingency`'s cells and configurations over one parent."""

    whole_keys: UInt64s
    full_base_measure: Floats
    """Each configuration's key and base measure, with all the parents."""
    trivial: Bools
    reduced_keys: UInt64s
    marks: NDArray[np.uint8]
    """The hash filter: 1 where a single key falls, and more where several do."""
    filtered: UInt32s
    slots: Int32s
    """A hash table of entries, counted from 1. The fields below are indexed by entry."""
    keys: UInt64s
    counts: Floats
    base_measure: Floats
    signs: Floats
    """1 for a cell and -1 for a configuration."""
    terms: Floats


def allocate_margin(n_rows: int) -> Margin:
    whole = np.empty(n_rows, np.uint64), np.empty(n_rows), np.empty(n_rows, np.bool_)
    marks = np.empty(2 * _MARKS_PER_CONFIGURATION * n_rows + 2, np.uint8)
    filter_buffers = np.empty(n_rows, np.uint64), marks, np.empty(n_rows, np.uint32)
    slots, keys = np.empty(8 * n_rows + 8, np.int32), np.empty(2 * n_rows + 1, np.uint64)
    return Margin(*whole, *filter_buffers, slots, keys, *np.empty((4, 2 * n_rows + 1)))


@inline
def get_base_measure(likelihood: Likelihood, table: Contingency, member: int, cell: int) -> float:
    first = likelihood.offsets[table.members[member]]
    return float(likelihood.base_measure[first + table.states[member, cell]])


@inline
def _hash_state(member: int, state: int | np.uint16) -> np.uint64:
    return extend_hash(np.uint64(0), member << 16 | int(state))


@inline
def is_trivial(table: Contingency, kind: int, configuration: int) -> bool:
    """Whether a configuration's terms cancel, however its rows are split."""
    first, stop = (
        table.configuration_starts[configuration],
        table.configuration_starts[configuration + 1],
    )
    lone_row = (kind == DIRICHLET) & (table.counts[first] == 1)
    return bool((stop == first + 1) & ((kind == MAXIMUM) | lone_row))


@subroutine
def describe_configurations(likelihood: Likelihood, table: Contingency, margin: Margin) -> None:
    firsts = table.configuration_starts[: table.sizes[CONFIGURATION_COUNT]]
    keys, base_measure = margin.whole_keys, margin.full_base_measure
    for configuration in range(len(firsts)):
        keys[configuration], base_measure[configuration] = 0, 1.0
        margin.trivial[configuration] = is_trivial(table, likelihood.kind, configuration)
    for member in range(table.sizes[PARENT_COUNT]):
        states = table.states[member]
        own_base_measure = likelihood.base_measure[likelihood.offsets[table.members[member]] :]
        for configuration in range(len(firsts)):
            state = np.uint16(states[np.uint32(firsts[configuration])])
            keys[configuration] += _hash_state(member, state)
            base_measure[configuration] *= (
                1.0 if likelihood.observed_only else own_base_measure[state]
            )


@inline
def _clear_table(table: Int32s | NDArray[np.uint8], least: int) -> np.uint64:
    """Clear a power of two of slots, above `least`. Returns the bit mask for a slot index."""
    wrap = 1
    while wrap < least:
        wrap = 2 * wrap + 1
    for index in range(wrap + 1):
        table[index] = 0
    return np.uint64(wrap)


@inline_ir
def _filter_configurations(table: Contingency, skip: int, margin: Margin) -> tuple[int, int]:
    """List the configurations that may have terms without `skip`; count them and their cells."""
    n_configurations = table.sizes[CONFIGURATION_COUNT]
    firsts, states, marks = table.configuration_starts, table.states[skip], margin.marks
    whole_keys, keys = margin.whole_keys, margin.reduced_keys[:n_configurations]
    dropping = np.uint64(skip < table.sizes[PARENT_COUNT])
    for configuration in range(n_configurations):
        dropped = _hash_state(skip, states[np.uint32(firsts[configuration])])
        keys[configuration] = whole_keys[configuration] - dropping * dropped
    wrap = _clear_table(marks, _MARKS_PER_CONFIGURATION * n_configurations)
    for key in keys:
        marks[key & wrap] = marks[key & wrap] << 1 | 1
    trivial, filtered, n_listed, n_cells = margin.trivial, margin.filtered, 0, 0
    for configuration in range(n_configurations):
        kept = (marks[keys[configuration] & wrap] > 1) | (not trivial[configuration])
        filtered[np.uint32(n_listed)] = configuration
        n_listed += kept
        n_cells += kept * (firsts[configuration + 1] - firsts[configuration])
    return n_listed, n_cells


@inline
def _add_entry(
    margin: Margin,
    wrap: np.uint64,
    key: np.uint64,
    count: float,
    share: float,
    sign: float,
    end: int,
) -> int:
    """Add `count` to the key's entry, which is number `end` if it is new. Returns 1 if so."""
    slots, slot = margin.slots, key & wrap
    while slots[slot] and margin.keys[np.uint32(slots[slot] - 1)] != key:
        slot = (slot + np.uint64(1)) & wrap
    if slots[slot]:
        margin.counts[np.uint32(slots[slot] - 1)] += count
        return 0
    slots[slot], margin.keys[end] = end + 1, key
    margin.counts[end], margin.base_measure[end], margin.signs[end] = count, share, sign
    return 1


@subroutine
def score_removal(likelihood: Likelihood, table: Contingency, skip: int, margin: Margin) -> float:
    """The log likelihood without parent number `skip`; whole if there are only so many parents.

    `describe_configurations` comes first.
    """
    size, (n_listed, n_cells) = (
        table.sizes[PARENT_COUNT],
        _filter_configurations(table, skip, margin),
    )
    child, wrap = table.members[size], _clear_table(margin.slots, 2 * (n_listed + n_cells))
    end, n_observed = 0, table.sizes[CONFIGURATION_COUNT] - n_listed
    for configuration in margin.filtered[:n_listed]:
        key, share = margin.reduced_keys[configuration], margin.full_base_measure[configuration]
        first, total = table.configuration_starts[configuration], 0.0
        if skip < size and not likelihood.observed_only:
            share /= get_base_measure(likelihood, table, skip, first)
        for cell in range(first, table.configuration_starts[configuration + 1]):
            own_key, count = key + _hash_state(size, table.states[size, cell]), table.counts[cell]
            own_share, total = (
                share * get_base_measure(likelihood, table, size, cell),
                total + count,
            )
            end += _add_entry(margin, wrap, own_key, count, own_share, 1.0, end)
        new = _add_entry(
            margin, wrap, key, total, share * likelihood.base_measure_sums[child], -1.0, end
        )
        end, n_observed = end + new, n_observed + new
    scale = likelihood.total / (n_observed if likelihood.observed_only else 1)
    possible = count_possible_configurations(table) / (table.radices[skip] if skip < size else 1)
    return compute_constant_term(likelihood, child, possible) + _sum_terms(
        likelihood, margin, end, scale
    )


@inline
def _sum_terms(likelihood: Likelihood, margin: Margin, n_entries: int, scale: float) -> float:
    counts, base_measure, signs, kept = margin.counts, margin.base_measure, margin.signs, 0
    for entry in range(n_entries):
        counts[kept], base_measure[kept], signs[kept] = (
            counts[entry],
            base_measure[entry],
            signs[entry],
        )
        margin.terms[kept] = 0
        kept += counts[kept] > 1
    add_terms(likelihood.kind, counts[:kept], base_measure, scale, 1.0, margin.terms)
    total = 0.0
    for entry in range(kept):
        total += signs[entry] * margin.terms[entry]
    return total
