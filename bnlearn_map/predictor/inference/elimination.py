"""Exact inference on one component: variable elimination in logs, and marginals."""

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline, inline_ir
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.inference.distributions import draw_state, normalise_logs
from bnlearn_map.predictor.inference.factors import OFFSET, START, STOP, Factors
from bnlearn_map.predictor.inference.planning import Plan


@struct
class Cliques:
    cells: Floats
    """Every step's clique, with the first column of its scope running fastest."""
    unary_logs: Floats
    """By column: the sum of the factors and messages that are over that column alone."""
    message: Floats
    strides: Ints
    """Each column's stride in a factor or message; 0 between uses."""
    cell_map: UInt32s
    """For each cell of a clique, the matching cell of that factor or message."""


def allocate_cliques(n_states: Ints, max_cells: int) -> Cliques:
    return Cliques(
        np.empty(max_cells),
        np.empty((len(n_states), n_states.max())),
        np.empty(max_cells),
        np.zeros(len(n_states), np.int64),
        np.empty(max_cells, np.uint32),
    )


@inline_ir
def eliminate_variables(
    factors: Factors, families: UInt32s, n_steps: int, plan: Plan, cliques: Cliques
) -> float:
    """The log of the factors' product, summed over the missing variables.

    Each clique is left holding its first column's distribution given the rest of its scope.
    """
    for cell in range(plan.clique_offsets[n_steps]):
        cliques.cells[cell] = 0.0
    for step in range(n_steps):
        column = plan.scopes[step, 0]
        for state in range(plan.n_states[column]):
            cliques.unary_logs[column, state] = 0.0
    for family in families:
        scope = factors.columns[factors.fields[family, START] : factors.fields[family, STOP]]
        _add_factor(plan, cliques, scope, factors.logs[factors.fields[family, OFFSET] :])
    for step in range(n_steps):
        column, offset, given = plan.scopes[step, 0], plan.clique_offsets[step], 0
        size = plan.n_states[column]
        while offset < plan.clique_offsets[step + 1]:
            for state in range(size):
                cliques.cells[offset + state] += cliques.unary_logs[column, state]
            cliques.message[given] = normalise_logs(cliques.cells, offset, size)
            offset += size
            given += 1
        if step < n_steps - 1:
            _add_factor(plan, cliques, plan.scopes[step][1 : plan.widths[step]], cliques.message)
    return float(cliques.message[0])


@inline_ir
def draw_eliminated(
    n_steps: int, plan: Plan, cliques: Cliques, stream: UInt64s, states: Ints
) -> None:
    """After `eliminate_variables`, draw the missing variables jointly into `states`."""
    for step in range(n_steps - 1, -1, -1):
        cell = 0
        for index in range(plan.widths[step] - 1, 0, -1):
            column = plan.scopes[step, index]
            cell = cell * plan.n_states[column] + states[column]
        column = plan.scopes[step, 0]
        size = plan.n_states[column]
        states[column] = draw_state(
            cliques.cells, plan.clique_offsets[step] + cell * size, size, stream
        )


@inline_ir
def find_marginals(
    n_steps: int, plan: Plan, cliques: Cliques, query_offsets: Ints, answer: Floats
) -> None:
    """After `eliminate_variables`, write each queried marginal into `answer`."""
    earliest = 0
    while query_offsets[plan.scopes[earliest, 0]] < 0:
        earliest += 1
    for step in range(n_steps - 1, earliest - 1, -1):
        column, start = plan.scopes[step, 0], plan.clique_offsets[step]
        size = plan.n_states[column]
        n_given = (plan.clique_offsets[step + 1] - start) // size
        for given in range(n_given):
            cliques.message[given] = 0.0 if step < n_steps - 1 else 1.0
        if step < n_steps - 1:
            receiver = _map_clique_cells(plan, cliques, plan.scopes[step][1 : plan.widths[step]])
            offset = plan.clique_offsets[receiver]
            for cell in range(plan.clique_offsets[receiver + 1] - offset):
                cliques.message[cliques.cell_map[cell]] += cliques.cells[offset + cell]
        for state in range(size):
            total = 0.0
            for given in range(n_given):
                cliques.cells[start + given * size + state] *= cliques.message[given]
                total += cliques.cells[start + given * size + state]
            if query_offsets[column] >= 0:
                answer[query_offsets[column] + state] = total


@inline
def _add_factor(plan: Plan, cliques: Cliques, scope: UInt32s, logs: Floats) -> None:
    """Add a factor or a message to the step that takes it."""
    if len(scope) == 1:
        for state in range(plan.n_states[scope[0]]):
            cliques.unary_logs[scope[0], state] += logs[state]
        return
    step = _map_clique_cells(plan, cliques, scope)
    offset = plan.clique_offsets[step]
    for cell in range(plan.clique_offsets[step + 1] - offset):
        cliques.cells[offset + cell] += logs[cliques.cell_map[cell]]


@inline
def _map_clique_cells(plan: Plan, cliques: Cliques, scope: UInt32s) -> int:
    """The first step that sums out a column of `scope`. Fills `cell_map` for its clique."""
    step = len(plan.n_states)
    for column in scope:
        step = min(step, plan.step_by_column[column])
    clique_scope = plan.scopes[step][: plan.widths[step]]
    fill_cell_map(clique_scope, scope, plan.n_states, cliques.strides, cliques.cell_map)
    return step


@inline
def fill_cell_map(
    clique_scope: UInt32s, scope: UInt32s, n_states: Ints, strides: Ints, cell_map: UInt32s
) -> None:
    """For each cell of a clique, its cell in a subset `scope`. `strides` is left all zeros."""
    stride, length, cell_map[0] = 1, np.uint64(1), 0
    for column in scope:
        strides[column] = stride
        stride *= n_states[column]
    for column in clique_scope:
        stride, next_length = strides[column], length * np.uint64(n_states[column])
        strides[column] = 0
        for cell in range(length, next_length):
            cell_map[cell] = cell_map[cell - length] + stride
        length = next_length
