"""Each family's table conditioned on one row: a factor over the family's missing variables."""

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats, Ints, UInt32s
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import PackedTables, compute_cell_index
from bnlearn_map.predictor.inference.state import (
    InferenceState,
    get_child,
    get_log_probability,
    is_dense,
    read_row,
)

START, STOP, CHILD, CELLS, OFFSET, GENERATION = range(6)
"""The fields of a factor. Its scope is `columns[START:STOP]`, the first running fastest, and its
CELLS logs start at `logs[OFFSET]` if GENERATION is current. CHILD is the child if missing."""
OBSERVED_CHILD, FULLY_OBSERVED = -1, -2
"""The CHILD field when the child is observed: with and without missing parents."""

_USED, _CURRENT_GENERATION = range(2)
_CELL_COUNT_CAP = 2**40
"""Larger than any buffer, and small enough not to overflow."""


@struct
class Factors:
    fields: Ints
    """(families, fields)"""
    columns: UInt32s
    logs: Floats
    counters: Ints


def allocate_factors(tables: PackedTables, capacity: int) -> Factors:
    fields = np.zeros((len(tables.smoothing), GENERATION + 1), np.int64)
    columns = np.empty(len(tables.sparse.scopes), np.uint32)
    return Factors(fields, columns, np.empty(capacity), np.zeros(2, np.int64))


@inline
def clear_factor_logs(factors: Factors) -> None:
    factors.counters[_USED] = 0
    factors.counters[_CURRENT_GENERATION] += 1


@inline
def find_scope(
    tables: PackedTables, inference: InferenceState, family: int, factors: Factors
) -> None:
    first, last = tables.sparse.scope_offsets[family], tables.sparse.scope_offsets[family + 1] - 1
    stop, cells = first, 1
    for scope_index in range(last, first - 1, -1):
        column = tables.sparse.scopes[scope_index]
        if inference.evidence[column] == MISSING:
            factors.columns[stop] = column
            stop += 1
            cells = min(cells * tables.sparse.sizes[scope_index], _CELL_COUNT_CAP)
    child = tables.sparse.scopes[last]
    if inference.evidence[child] != MISSING:
        child = OBSERVED_CHILD if stop > first else FULLY_OBSERVED
    factors.fields[family, START], factors.fields[family, STOP] = first, stop
    factors.fields[family, CHILD], factors.fields[family, CELLS] = child, cells


@inline_ir
def load_factor_logs(
    tables: PackedTables, inference: InferenceState, families: UInt32s, factors: Factors
) -> bool:
    """Compute the logs of those factors that are not cached. False if they do not fit."""
    required_cells = 0
    for family in families:
        required_cells += factors.fields[family, CELLS]
    if required_cells > len(factors.logs):
        return False
    if factors.counters[_USED] + required_cells > len(factors.logs):
        clear_factor_logs(factors)
    for family in families:
        if factors.fields[family, GENERATION] != factors.counters[_CURRENT_GENERATION]:
            start, stop = factors.fields[family, START], factors.fields[family, STOP]
            offset = factors.fields[family, OFFSET] = factors.counters[_USED]
            factors.fields[family, GENERATION] = factors.counters[_CURRENT_GENERATION]
            factors.counters[_USED] += factors.fields[family, CELLS]
            logs = factors.logs[offset : factors.counters[_USED]]
            fill_factor_logs(tables, inference, family, factors.columns[start:stop], logs)
    return True


@subroutine
def fill_factor_logs(
    tables: PackedTables, inference: InferenceState, family: int, scope: UInt32s, logs: Floats
) -> None:
    child = get_child(tables, family)
    dense = is_dense(tables, inference, family)
    for column in scope:
        inference.states[column] = 0
    for cell in range(len(logs)):
        if dense:
            logs[cell] = tables.dense[compute_cell_index(tables, family, inference.states)]
        else:
            if scope[0] != child or inference.states[child] == 0:
                read_row(tables, inference, family)
            logs[cell] = get_log_probability(inference, child)
        for column in scope:
            inference.states[column] += 1
            if inference.states[column] < inference.n_states[column]:
                break
            inference.states[column] = 0
