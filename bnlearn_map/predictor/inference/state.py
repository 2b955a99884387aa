"""The state of inference on one row, and table lookups at that state."""

import math

import numpy as np

from bnlearn_map.core.arrays import MISSING, UNSEEN, Floats, Ints, UInt64s
from bnlearn_map.jit.compiler import inline, subroutine
from bnlearn_map.jit.random import extend_hash
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import (
    MIN_PROBABILITY,
    PackedTables,
    compute_cell_index,
    fill_row,
    get_scope,
    has_prior,
)
from bnlearn_map.predictor.cpds.smoothing import MAX_BASE_CONCENTRATION
from bnlearn_map.predictor.inference.distributions import draw_log_gamma, draw_state, normalise_logs


@struct
class InferenceState:
    """All arrays but the last four are indexed by column."""

    n_states: Ints
    query_offsets: Ints
    evidence: Ints
    states: Ints
    """The evidence, with a current value for each missing variable."""
    imputed: Ints
    """A complete row that drawn tables count as one more observation."""
    stream: UInt64s
    table_stream: UInt64s
    """A stream, then the seed of the drawn tables: 0 to use the tables as they are."""
    row: Floats
    logs: Floats


def allocate_state(n_states: Ints, query_offsets: Ints) -> InferenceState:
    evidence, states, imputed = np.zeros((3, len(n_states)), np.int64)
    stream, table_stream = np.zeros((2, 2), np.uint64)
    row, logs = np.zeros((2, n_states.max() + 1))
    return InferenceState(
        n_states, query_offsets, evidence, states, imputed, stream, table_stream, row, logs
    )


@inline
def get_child(tables: PackedTables, family: int) -> int:
    return int(tables.sparse.scopes[tables.sparse.scope_offsets[family + 1] - 1])


@inline
def is_dense(tables: PackedTables, inference: InferenceState, family: int) -> bool:
    """Whether the family's cells can be looked up in `tables.dense`."""
    usable = (
        tables.dense_offsets[family + 1] > tables.dense_offsets[family]
        and inference.table_stream[1] == 0
    )
    for column in get_scope(tables, family):
        usable &= inference.evidence[column] != UNSEEN
    return bool(usable)


@inline
def get_log_probability(inference: InferenceState, child: int) -> float:
    """The log probability that `inference.row` gives to the child's state."""
    state = inference.states[child]
    return math.log(
        max(inference.row[inference.n_states[child] if state == UNSEEN else state], MIN_PROBABILITY)
    )


@subroutine
def read_row(tables: PackedTables, inference: InferenceState, family: int) -> None:
    """Set `inference.row` to the child's distribution at `inference.states`, or a draw of it.

    A Dirichlet draw is determined by the seed, family and configuration, so it is repeatable.
    """
    count, concentration = fill_row(tables, family, inference.states, inference.row)
    if inference.table_stream[1] == 0:
        return
    first, last = tables.sparse.scope_offsets[family], tables.sparse.scope_offsets[family + 1] - 1
    size, imputed = tables.sparse.sizes[last], inference.imputed[tables.sparse.scopes[last]]
    inference.table_stream[0] = extend_hash(inference.table_stream[1], family)
    for parent in tables.sparse.scopes[first:last]:
        inference.table_stream[0] = extend_hash(inference.table_stream[0], inference.states[parent])
        if inference.states[parent] != inference.imputed[parent]:
            imputed = MISSING
    # A tuned base comes from these same rows, so it must not count as independent evidence.
    uniform_count = 0.0
    if not (has_prior(tables, family) or tables.is_softmax[family]):
        concentration, uniform_count = min(concentration, MAX_BASE_CONCENTRATION), 1 / size
    for state in range(size):
        shape = (
            inference.row[state] * (count + concentration)
            + uniform_count
            + (1.0 if state == imputed else 0.0)
        )
        inference.row[state] = draw_log_gamma(max(shape, MIN_PROBABILITY), inference.table_stream)
    normalise_logs(inference.row, 0, size)


@inline
def add_logs(
    tables: PackedTables,
    inference: InferenceState,
    family: int,
    column: int,
    inverse_temperature: float,
) -> None:
    """Add to `inference.logs` the family's log probability for each state of `column`."""
    previous_state = inference.states[column]
    if is_dense(tables, inference, family):
        inference.states[column] = 0
        cell = compute_cell_index(tables, family, inference.states)
        inference.states[column] = 1
        stride = compute_cell_index(tables, family, inference.states) - cell
        for state in range(inference.n_states[column]):
            inference.logs[state] += inverse_temperature * tables.dense[cell + state * stride]
    else:
        _add_computed_logs(tables, inference, family, column, inverse_temperature)
    inference.states[column] = previous_state


@subroutine
def _add_computed_logs(
    tables: PackedTables,
    inference: InferenceState,
    family: int,
    column: int,
    inverse_temperature: float,
) -> None:
    child = get_child(tables, family)
    for state in range(inference.n_states[column]):
        inference.states[column] = state
        if state == 0 or column != child:
            read_row(tables, inference, family)
        inference.logs[state] += inverse_temperature * get_log_probability(inference, child)


@inline
def clear_logs(inference: InferenceState, column: int) -> None:
    for state in range(inference.n_states[column]):
        inference.logs[state] = 0.0


@inline
def draw_from_logs(inference: InferenceState, column: int) -> None:
    """Set the column's state by the weights in `inference.logs`, which become probabilities."""
    normalise_logs(inference.logs, 0, inference.n_states[column])
    inference.states[column] = draw_state(
        inference.logs, 0, inference.n_states[column], inference.stream
    )


@inline
def draw_child(tables: PackedTables, inference: InferenceState, family: int) -> None:
    child = get_child(tables, family)
    clear_logs(inference, child)
    add_logs(tables, inference, family, child, 1.0)
    draw_from_logs(inference, child)
