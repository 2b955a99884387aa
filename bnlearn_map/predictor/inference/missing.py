"""Inference on incomplete rows: per network and component, exact where the cliques fit."""

import math
from dataclasses import replace

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats, Ints, UInt32s
from bnlearn_map.jit.compiler import inline, inline_ir, kernel
from bnlearn_map.jit.functions import compute_exp
from bnlearn_map.jit.random import extend_hash
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import PackedTables
from bnlearn_map.predictor.inference.annealing import SWEEPS, estimate_by_annealing
from bnlearn_map.predictor.inference.component_cache import (
    ComponentCache,
    allocate_cache,
    clear_cache,
    ensure_capacity,
    find_slot,
    load_result,
    store_result,
)
from bnlearn_map.predictor.inference.components import (
    Components,
    allocate_components,
    gather_component,
    split_components,
)
from bnlearn_map.predictor.inference.elimination import (
    Cliques,
    allocate_cliques,
    draw_eliminated,
    eliminate_variables,
    find_marginals,
)
from bnlearn_map.predictor.inference.factors import (
    Factors,
    allocate_factors,
    clear_factor_logs,
    find_scope,
    load_factor_logs,
)
from bnlearn_map.predictor.inference.planning import Plan, allocate_plan, make_plan
from bnlearn_map.predictor.inference.state import InferenceState, allocate_state
from bnlearn_map.predictor.inference.task import AVERAGE, DRAW_MISSING, DRAW_TABLES, Block, Task

_COST_PER_CALL = 2**24
"""About how many cells are visited before the kernel returns to Python."""
_INITIAL_CAPACITY = 2**13
"""The cells that the clique and factor buffers start with."""

_ROW, _NETWORK, _COMPONENT, _COST = range(4)
_LOG, _VARIANCE, _PEAK, _TOTAL = range(4)


@struct
class _InferenceWorkspace:
    inference: InferenceState
    factors: Factors
    components: Components
    plan: Plan
    cliques: Cliques
    cache: ComponentCache
    missing: UInt32s
    """The row's missing columns, with their count in the last element."""
    cursor: Ints
    """The row, network and component at which the kernel resumes, and its cost so far."""
    sums: Floats
    """The network's log and variance so far; the row's top log weight and total relative to it."""


def solve_block(tables: PackedTables, task: Task, block: Block) -> int:
    """Solve rows in order until `_COST_PER_CALL` is spent. Returns their count, at least 1.

    The kernel stops at each component that is too large and resumes once that has been sampled,
    so the sampler is compiled only when needed.
    """
    capacity = min(_INITIAL_CAPACITY, task.max_cells)
    workspace = _InferenceWorkspace(
        allocate_state(task.n_states, task.query_offsets),
        allocate_factors(tables, capacity),
        allocate_components(len(task.n_states), len(tables.smoothing)),
        allocate_plan(task.n_states),
        allocate_cliques(task.n_states, capacity),
        allocate_cache(task.n_states, task.query_offsets, len(task.networks)),
        np.empty(len(task.n_states) + 1, np.uint32),
        np.zeros(4, np.int64),
        np.zeros(4),
    )
    while True:
        n_families, n_missing = _solve_rows(tables, task, block, workspace)
        if n_families == 0:
            return int(workspace.cursor[_ROW])
        if capacity < task.max_cells:  # retry the component with larger buffers
            capacity = min(8 * capacity, task.max_cells)
            factors = replace(workspace.factors, logs=np.resize(workspace.factors.logs, capacity))
            workspace = replace(
                workspace, factors=factors, cliques=allocate_cliques(task.n_states, capacity)
            )
            workspace.cursor[_COMPONENT] -= 1
            continue
        families = workspace.components.gathered_families[:n_families]
        missing = workspace.components.gathered_variables[:n_missing]
        particles = task.particles[workspace.cursor[_NETWORK] if task.mode == AVERAGE else 0]
        # Not cached: independent estimates for each network average out.
        estimate = estimate_by_annealing(
            tables, workspace.inference, families, missing, particles, workspace.cache.answer
        )
        workspace.sums[[_LOG, _VARIANCE]] += estimate
        workspace.cursor[_COST] += 4 * particles * SWEEPS * n_families


@kernel
def _solve_rows(
    tables: PackedTables, task: Task, block: Block, workspace: _InferenceWorkspace
) -> tuple[int, int]:
    """Returns the numbers of families and variables gathered for the sampler, or 0 when done."""
    components, cursor = workspace.components, workspace.cursor
    n_networks = len(task.networks) if task.mode == AVERAGE else 1
    # With one network, only the queried components affect the answer.
    only_queried = n_networks == 1 and len(workspace.cache.answer) > 0
    while cursor[_ROW] < block.codes.shape[1]:
        row = cursor[_ROW]
        network = task.networks[
            cursor[_NETWORK] if task.mode == AVERAGE else block.network_indices[row]
        ]
        if cursor[_NETWORK] == 0 and cursor[_COMPONENT] == 0:
            if cursor[_COST] > _COST_PER_CALL:
                break
            _load_row(task, block, row, workspace.inference, workspace.missing)
            _start_row(tables, network, n_networks, workspace)
        missing = workspace.missing[: workspace.missing[-1]]
        n_roots = split_components(
            workspace.factors, network, missing, task.query_offsets, components
        )
        for root in components.roots[cursor[_COMPONENT] : n_roots]:
            cursor[_COMPONENT] += 1
            if components.is_queried[root] or not only_queried:
                unsolved_size = _solve_component(tables, task, workspace, root)
                if unsolved_size[0]:
                    return unsolved_size
        if task.mode == DRAW_MISSING:
            _store_draws(block, row, missing, workspace)
        else:
            _update_averages(
                task, block, row, cursor[_NETWORK], missing, workspace.cache.answer, workspace.sums
            )
        ensure_capacity(workspace.cache)
        _advance_cursor(cursor, n_networks, len(network))
    return 0, 0


@inline_ir
def _start_row(
    tables: PackedTables, network: UInt32s, n_networks: int, workspace: _InferenceWorkspace
) -> None:
    for offset in range(len(workspace.factors.fields) if n_networks > 1 else len(network)):
        find_scope(
            tables,
            workspace.inference,
            offset if n_networks > 1 else network[offset],
            workspace.factors,
        )
    clear_factor_logs(workspace.factors)
    clear_cache(workspace.cache)
    workspace.sums[_PEAK], workspace.sums[_TOTAL] = -math.inf, 0.0


@inline_ir
def _solve_component(
    tables: PackedTables, task: Task, workspace: _InferenceWorkspace, root: int
) -> tuple[int, int]:
    """Load or eliminate a component. If it is too large, returns its family and variable counts."""
    factors, components, plan, cliques, cache = (
        workspace.factors,
        workspace.components,
        workspace.plan,
        workspace.cliques,
        workspace.cache,
    )
    slot, is_cached = find_slot(cache, components.key[root])
    if is_cached:
        workspace.sums[_LOG] += load_result(cache, slot)
        return 0, 0
    n_families, n_steps = gather_component(factors, components, root)
    families, steps = (
        components.gathered_families[:n_families],
        components.gathered_variables[:n_steps],
    )
    fits = make_plan(factors, families, steps, plan, len(cliques.cells))
    if not (fits and load_factor_logs(tables, workspace.inference, families, factors)):
        return n_families, n_steps
    log = eliminate_variables(factors, families, n_steps, plan, cliques)
    if components.is_queried[root]:
        find_marginals(n_steps, plan, cliques, task.query_offsets, cache.answer)
    if task.mode == DRAW_MISSING:
        draw_eliminated(
            n_steps, plan, cliques, workspace.inference.stream, workspace.inference.states
        )
    store_result(cache, slot, components.key[root], log, steps)
    workspace.sums[_LOG] += log
    workspace.cursor[_COST] += plan.clique_offsets[n_steps] + n_families
    return 0, 0


@inline_ir
def _store_draws(block: Block, row: int, missing: UInt32s, workspace: _InferenceWorkspace) -> None:
    for column in missing:
        if workspace.components.is_relevant[column]:
            block.imputed[column, row] = workspace.inference.states[column]


@inline
def _advance_cursor(cursor: Ints, n_networks: int, n_columns: int) -> None:
    cursor[_COST] += n_columns
    cursor[_COMPONENT] = 0
    cursor[_NETWORK] = cursor[_NETWORK] + 1 if cursor[_NETWORK] + 1 < n_networks else 0
    cursor[_ROW] += cursor[_NETWORK] == 0


@inline
def _load_row(
    task: Task, block: Block, row: int, inference: InferenceState, missing: UInt32s
) -> None:
    # Only DRAW_MISSING seeds each row separately. An answer must not depend on its row's index,
    # and drawn tables that share their particles gain little variance from them.
    row_seed = extend_hash(np.uint64(task.seed), block.positions[row])
    inference.stream[0] = row_seed if task.mode == DRAW_MISSING else np.uint64(task.seed)
    if task.mode == DRAW_TABLES:
        inference.table_stream[1] = row_seed | np.uint64(1)
    n_missing = 0
    for column in range(len(inference.evidence)):
        inference.evidence[column] = inference.states[column] = block.codes[column, row]
        inference.imputed[column] = block.imputed[column, row]
        missing[n_missing] = column
        n_missing += block.codes[column, row] == MISSING
    missing[-1] = n_missing


@inline
def _update_averages(
    task: Task, block: Block, row: int, network: int, missing: UInt32s, answer: Floats, sums: Floats
) -> None:
    """Move the row's running averages towards the network that has just been solved."""
    log = block.logs[network, row] = block.logs[network, row] + sums[_LOG]
    ratio, is_peak = compute_exp(-abs(log - sums[_PEAK])), log > sums[_PEAK]
    weight = 1.0 if is_peak else ratio
    sums[_TOTAL] = sums[_TOTAL] * (ratio if is_peak else 1.0) + weight
    sums[_PEAK] = max(sums[_PEAK], log)
    fraction = weight / sums[_TOTAL]
    for column in missing:
        start = task.query_offsets[column]
        if start >= 0:
            for offset in range(start, start + task.n_states[column]):
                block.answers[row, offset] = (
                    block.answers[row, offset] * (1 - fraction) + answer[offset] * fraction
                )
    block.variances[row] = (
        block.variances[row] * (1 - fraction) ** 2 + sums[_VARIANCE] * fraction**2
    )
    sums[_LOG] = sums[_VARIANCE] = 0.0
