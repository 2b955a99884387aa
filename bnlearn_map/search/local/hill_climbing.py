"""Greedy hill climbing over DAGs: add, drop or reverse the one edge that gains most."""

import math

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s, UInt64s
from bnlearn_map.graphs.dag import Dag, build_dag, list_edges
from bnlearn_map.graphs.packed import (
    allocate_bit_matrix,
    build_child_bits,
    find_distant,
    find_parent_index,
    flip_bit,
    has_bit,
    pack_parents,
    toggle_parent,
    unpack_parents,
)
from bnlearn_map.jit.compiler import inline, inline_ir, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.cache import HEADER, get_candidate_range, publish_entries
from bnlearn_map.scoring.local_score import IMPROVING
from bnlearn_map.scoring.worker import Worker, get_cache_entry, score_change, score_families
from bnlearn_map.search.context import SearchContext


@struct
class _ClimbState:
    dag: Int32s
    children: UInt64s
    bits: UInt64s
    bounds: Floats
    """For each child, a bound on the gain of the moves that give it a parent or take one."""
    drops: Floats
    """The gain from dropping each parent, laid out like `dag`."""
    unscored: Bools
    scores: Floats


def climb_hill(context: SearchContext, start: Dag) -> Dag:
    """Climb from `start` until no single move gains."""
    n, worker = len(start), context.workers[0]
    dag = pack_parents(start, context.scorer.max_parents)
    _score_in_threads(context, dag)
    bounds, drops = np.full(n, np.inf), np.empty(dag.shape)
    state = _ClimbState(
        dag,
        build_child_bits(dag),
        allocate_bit_matrix(2, n),
        bounds,
        drops,
        np.ones(n, np.bool_),
        np.zeros(n),
    )
    while True:
        is_optimal = _apply_best_moves(worker, state, worker.cost[0] + costs.ROUND)
        publish_entries(context.cache)
        if is_optimal or context.monitor.is_past_deadline():
            return unpack_parents(dag)
        context.monitor.report("Climbing", float(np.mean(bounds <= worker.tolerance)))


def climb_with_restarts(context: SearchContext, restarts: int) -> Dag:
    """Each restart removes the edges of a few variables from the best DAG, and climbs again."""
    scorer, required, n = (
        context.scorer,
        context.scorer.constraints.required,
        context.scorer.variable_count,
    )
    best = climb_hill(context, required)
    for _ in range(restarts):
        if context.monitor.is_past_deadline():
            break
        selected = set(context.rng.choice(n, min(n, 2 + int(math.log(n))), replace=False).tolist())
        kept = [edge for edge in list_edges(best) if selected.isdisjoint(edge)]
        found = climb_hill(context, build_dag(kept + list_edges(required), n))
        if scorer.score_dag(found) > scorer.score_dag(best) + scorer.tolerance:
            best = found
    return best


def _score_in_threads(context: SearchContext, dag: Int32s) -> None:
    """The first families do not depend on each other, so all workers can count them."""
    workers, family_cost = context.workers, context.scorer.family_cost
    if len(dag) * family_cost < costs.MIN_THREADED:
        return
    step = len(workers) * max(1, int(costs.ROUND / family_cost))
    for first in range(0, len(dag), step):
        if context.monitor.is_past_deadline():
            break
        batch = np.arange(first, min(first + step, len(dag)), dtype=np.int32)
        jobs = zip(workers, np.array_split(batch, len(workers)), strict=True)
        context.run_round(
            lambda job: score_families(*job, dag[job[1]], IMPROVING, np.empty((len(job[1]), 3))),
            jobs,
        )


@inline_ir
def _propose_move(
    worker: Worker, state: _ClimbState, child: int, offset: int, ceiling: float
) -> tuple[float, int]:
    """The best legal gain below `ceiling`, and the variable to add, remove, or make a parent."""
    dag, children, distant = state.dag, state.children, state.bits[0]
    variables, gains = worker.cache.variables, worker.cache.values
    start, stop = get_candidate_range(variables, offset)
    best, chosen = 0.0, -1
    for entry in range(offset + HEADER, start):
        # A tie goes to fewer parameters, so a parent that adds nothing is removed.
        is_harmless = gains[entry] > -worker.tolerance / 2
        gain = max(gains[entry], 2 * worker.tolerance) if is_harmless else 0.0
        if best + worker.tolerance < gain < ceiling:
            best, chosen = gain, variables[entry]
    if start < stop:
        worker.cost[0] += find_distant(children, child, distant, state.bits[1]) + stop - start
    for entry in range(start, stop):
        variable, gain = variables[entry], gains[entry]
        if has_bit(children[child], variable):
            gain += state.drops[variable, find_parent_index(dag[variable], child)]
        if best + worker.tolerance < gain < ceiling and not has_bit(distant, variable):
            best, chosen = gain, variable
    return best, chosen


@inline_ir
def _find_best_move(
    worker: Worker, state: _ClimbState, child: int, offset: int
) -> tuple[float, int]:
    """The best proposed move that also gains by the exact scores."""
    dag, gain = state.dag, math.inf
    while True:
        gain, variable = _propose_move(worker, state, child, offset, gain)
        if variable < 0 or not (
            worker.has_estimated_gains[child] or worker.has_estimated_gains[variable]
        ):
            return gain, variable
        exact = score_change(worker, child, dag[child], variable, IMPROVING) - state.scores[child]
        if has_bit(state.children[child], variable):
            exact += score_change(worker, variable, dag[variable], child, IMPROVING)
            exact -= state.scores[variable]
        if exact > worker.tolerance:
            return exact, variable
        offset = get_cache_entry(worker, child, dag[child], IMPROVING)


@inline
def _toggle_edge(state: _ClimbState, parent: int, child: int) -> None:
    toggle_parent(state.dag[child], parent)
    flip_bit(state.children[parent], child)
    state.unscored[child], state.bounds[child] = True, math.inf


@inline_ir
def _select_next_child(state: _ClimbState, last: int, tolerance: float) -> int:
    """The child to look at next: a changed one, then one with no bound, then the highest."""
    bounds, n = state.bounds, len(state.bounds)
    changed = False
    for variable in range(n):
        changed |= state.unscored[variable]
    for step in range(last, last + n):
        variable = step - n if step >= n else step
        if state.unscored[variable] if changed else bounds[variable] == math.inf:
            return variable
    best = 0
    for variable in range(n):
        if bounds[variable] > bounds[best] + tolerance:
            best = variable
    return best


@kernel
def _apply_best_moves(worker: Worker, state: _ClimbState, cost_limit: float) -> bool:
    """Apply moves until none gains (True) or `cost_limit` is reached (False)."""
    dag, bounds, unscored = state.dag, state.bounds, state.unscored
    child = 0
    while worker.cost[0] < cost_limit:
        child = _select_next_child(state, child, worker.tolerance)
        if bounds[child] <= worker.tolerance:
            return True
        worker.cost[0] += len(dag) if bounds[child] < math.inf else 0
        offset = get_cache_entry(worker, child, dag[child], IMPROVING)
        if unscored[child]:
            unscored[child], state.scores[child] = False, worker.cache.values[offset]
            for index in range(1, dag[child, 0] + 1):
                state.drops[child, index] = worker.cache.values[offset + HEADER + index - 1]
                bounds[dag[child, index]] = math.inf  # reversing that edge now gains otherwise
            continue
        gain, variable = _find_best_move(worker, state, child, offset)
        if gain < bounds[child]:
            bounds[child] = gain
            continue
        reversing = has_bit(state.children[child], variable)
        if reversing or find_parent_index(dag[child], variable):
            for other in range(len(dag)):  # with an edge gone, more moves may be legal
                bounds[other] = math.inf
        if reversing:
            _toggle_edge(state, child, variable)
        _toggle_edge(state, variable, child)
    return False
