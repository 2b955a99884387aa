"""Bucket elimination (Dechter 1999) of one row under many similar networks.

All networks eliminate the row's missing variables in the first network's order. A bucket's key is
a hash of the factors in it, so the networks share most messages, which are computed once.

Nothing is pruned, and values are not in logs. So a row with large cliques or tiny probabilities is
left to `missing.py`.
"""

import numpy as np

from bnlearn_map.core.arrays import MISSING, Bools, Floats, Ints, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline_ir, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import PackedTables
from bnlearn_map.predictor.inference.components import draw_family_hashes
from bnlearn_map.predictor.inference.distributions import normalise_logs
from bnlearn_map.predictor.inference.factors import (
    CHILD,
    FULLY_OBSERVED,
    START,
    STOP,
    Factors,
    allocate_factors,
    find_scope,
)
from bnlearn_map.predictor.inference.messages import (
    FAILED,
    Messages,
    allocate_messages,
    clear_messages,
    compute_message,
    find_message,
    get_family_message,
    is_nearly_full,
)
from bnlearn_map.predictor.inference.planning import Plan, allocate_plan, make_plan
from bnlearn_map.predictor.inference.state import InferenceState, allocate_state
from bnlearn_map.predictor.inference.task import Block, Task

_MAX_CELLS_PER_VARIABLE = 256


@struct
class _Buckets:
    """An item is one of a network's families or, numbered after those, a step's message."""

    inference: InferenceState
    factors: Factors
    plan: Plan
    messages: Messages
    target: int
    """The queried variable, or -1. It comes last, and is not summed out."""
    order: UInt32s
    family_steps: UInt32s
    """The bucket of each family. The one after the last takes those with no missing variable."""
    family_hashes: UInt64s
    keys: UInt64s
    heads: Ints
    """By step: the first item of its list, or -1."""
    next_items: Ints
    step_messages: Ints
    inputs: UInt32s
    network_logs: Floats
    answers: Floats
    """(networks, the target's states)"""


def solve_with_shared_messages(tables: PackedTables, task: Task, block: Block) -> Bools:
    """Average over the networks, with at most one queried variable. Returns the solved rows."""
    n, family_count = len(task.n_states), len(tables.smoothing)
    target = int(np.flatnonzero(task.query_offsets >= 0).max(initial=-1))
    buckets = _Buckets(
        allocate_state(task.n_states, task.query_offsets),
        allocate_factors(tables, 0),
        allocate_plan(task.n_states),
        allocate_messages(task.n_states, family_count),
        target,
        np.empty(n, np.uint32),
        np.empty(family_count, np.uint32),
        draw_family_hashes(family_count),
        np.zeros(n + 1, np.uint64),
        np.empty(n + 1, np.int64),
        np.empty(2 * n, np.int64),
        np.empty(n, np.int64),
        np.empty(2 * n, np.uint32),
        np.empty(len(task.networks)),
        np.empty((len(task.networks), block.answers.shape[1])),
    )
    is_solved = np.zeros(block.codes.shape[1], np.bool_)
    _solve_rows(tables, task, block, buckets, is_solved)
    return is_solved


@kernel
def _solve_rows(
    tables: PackedTables, task: Task, block: Block, buckets: _Buckets, is_solved: Bools
) -> None:
    for row in range(len(is_solved)):
        step_count = _plan_row(tables, task, block, buckets, row)
        is_solved[row] = step_count >= 0
        for network in range(len(task.networks)):
            if is_solved[row]:
                if network == 0 or is_nearly_full(buckets.messages):
                    clear_messages(buckets.messages)
                is_solved[row] = _solve_network(tables, task, buckets, network, step_count)
        if is_solved[row]:
            _store_row(block, buckets, row)


@inline_ir
def _plan_row(tables: PackedTables, task: Task, block: Block, buckets: _Buckets, row: int) -> int:
    """Assign the steps. Returns their number, or -1 if the cliques are too large."""
    inference, factors, plan = buckets.inference, buckets.factors, buckets.plan
    order, steps, count, family_count = buckets.order, buckets.messages.steps, 0, 0
    for column in range(len(order)):
        inference.evidence[column] = inference.states[column] = block.codes[column, row]
        order[count] = column
        count += block.codes[column, row] == MISSING
    for family in range(len(factors.fields)):
        find_scope(tables, inference, family, factors)
    for family in task.networks[0]:
        buckets.inputs[family_count] = family
        family_count += factors.fields[family, CHILD] != FULLY_OBSERVED
    max_cells = min(_MAX_CELLS_PER_VARIABLE * count, task.max_cells)
    if not make_plan(factors, buckets.inputs[:family_count], order[:count], plan, max_cells):
        return -1
    filled = 0
    for step in range(count):
        order[filled] = plan.scopes[step, 0]
        filled += order[filled] != buckets.target
    if filled < count:
        order[filled] = buckets.target
    for step in range(count):
        steps[order[step]] = step
    for family in range(len(factors.fields)):
        first = count
        for column in factors.columns[factors.fields[family, START] : factors.fields[family, STOP]]:
            first = min(first, steps[column])
        buckets.family_steps[family] = first
    return count


@inline_ir
def _solve_network(
    tables: PackedTables, task: Task, buckets: _Buckets, network: int, step_count: int
) -> bool:
    families, messages, log = task.networks[network], buckets.messages, 0.0
    keys, heads, next_items = buckets.keys, buckets.heads, buckets.next_items
    for step in range(step_count):
        keys[step], heads[step] = 0, -1
    for item in range(len(families)):
        family = families[item]
        own = buckets.family_steps[family]
        keys[own] += buckets.family_hashes[family]
        next_items[item], heads[own] = heads[own], item
    for step in range(step_count):
        message = find_message(messages, keys[step])
        if message < 0:
            message = _process_bucket(tables, buckets, families, step)
            if message == FAILED:
                return False
        buckets.step_messages[step], index = message, np.uint64(message)
        receiver = min(messages.receivers[index], np.uint32(step_count))
        log += messages.logs[index]
        keys[receiver] += messages.hashes[index]
        next_items[len(families) + step], heads[receiver] = heads[receiver], len(families) + step
    buckets.network_logs[network] = log
    for state in range(buckets.answers.shape[1]):
        offset = messages.offsets[buckets.step_messages[step_count - 1]]
        buckets.answers[network, state] = messages.values[offset + state]
    return True


@inline_ir
def _process_bucket(tables: PackedTables, buckets: _Buckets, families: UInt32s, step: int) -> int:
    item, count, log = buckets.heads[step], 0, 0.0
    while item >= 0:
        if item < len(families):
            family = families[np.uint64(item)]
            message = get_family_message(
                tables, buckets.inference, buckets.factors, buckets.messages, family
            )
            if message == FAILED:
                return FAILED
            log += buckets.messages.logs[np.uint64(message)]
        else:
            message = buckets.step_messages[np.uint64(item - len(families))]
        buckets.inputs[count], count, item = message, count + 1, buckets.next_items[np.uint64(item)]
    column = buckets.order[step]
    bucket = buckets.keys[step], column, column == buckets.target
    return compute_message(buckets.messages, bucket, buckets.inputs[:count], log)


@inline_ir
def _store_row(block: Block, buckets: _Buckets, row: int) -> None:
    logs, answers = buckets.network_logs, buckets.answers
    for network in range(len(logs)):
        logs[network] = block.logs[network, row] = block.logs[network, row] + logs[network]
    normalise_logs(logs, 0, len(logs))
    for network in range(len(logs)):
        for state in range(answers.shape[1]):
            block.answers[row, state] += logs[network] * answers[network, state]
