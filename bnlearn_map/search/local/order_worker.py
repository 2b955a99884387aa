"""One worker's iterated local search: descend, accept or restore, perturb, and repeat."""

from typing import TypeAlias

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints
from bnlearn_map.graphs.dag import Dag, sort_by_priority
from bnlearn_map.graphs.packed import copy_parents, find_parent_index, pack_parents, unpack_parents
from bnlearn_map.jit.compiler import inline_ir, kernel, subroutine
from bnlearn_map.jit.random import create_stream, draw_integer, draw_uniform
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.worker import Worker
from bnlearn_map.search.local.archive import allocate_archive
from bnlearn_map.search.local.order_moves import ANYWHERE, move_variable
from bnlearn_map.search.local.ordering import Ordering, assign_parents
from bnlearn_map.search.local.parent_moves import perturb_parents, swap_parents, try_parent_pair

_UNFITTED, _PERTURBATIONS, _NEXT_PAIR, _PAIR_STEP, _PAIR_COST = range(5)

Outcome: TypeAlias = tuple[Dag, Floats, Bools]
"""A worker's best DAG, its families' scores, and the variables still worth moving."""


@struct
class _Incumbent:
    """The state before the last perturbation."""

    order: Ints
    dag: Int32s
    scores: Floats
    counters: Ints


class OrderWorker:
    def __init__(self, worker: Worker, max_parents: int, rng: np.random.Generator) -> None:
        self.worker, self._most_parents = worker, max_parents
        n = len(worker.has_estimated_gains)
        self._state = Ordering(
            order=np.arange(n),
            positions=rng.permutation(n),
            dag=np.zeros((n, max_parents + 1), np.int32),
            scores=np.zeros(n),
            is_candidate=np.zeros((n, n), np.bool_),
            dirty=np.zeros(n, np.bool_),
            trial=np.zeros((n + 2, max_parents + 1), np.int32),
            trial_scores=np.zeros(n),
            candidate_stamps=np.zeros(n + 1, np.int64),
            archive=allocate_archive(n, max_parents),
            stream=create_stream(rng),
        )
        counters = np.zeros(8, np.int64)
        counters[_NEXT_PAIR], counters[_PAIR_STEP] = worker.number, len(worker.cache.counters)
        self._incumbent = _Incumbent(np.arange(n), self._state.dag.copy(), np.zeros(n), counters)

    def load_dag(self, dag: Dag, scores: Floats, dirty: Bools, priority: Ints | None) -> None:
        """Continue from `dag`, in an order close to `priority`, or else to the previous one."""
        state, incumbent = self._state, self._incumbent
        order = sort_by_priority(dag, (state.positions if priority is None else priority).tolist())
        state.order[:] = incumbent.order[:] = order
        state.positions[order] = np.arange(len(order))
        state.dag[:] = incumbent.dag[:] = pack_parents(dag, self._most_parents)
        state.scores[:] = incumbent.scores[:] = scores
        state.dirty[:] = dirty
        incumbent.counters[_UNFITTED] = len(order)

    def run_round(self, cost: float, pair_fraction: float) -> Outcome:
        """Up to `pair_fraction` of the total cost goes to parents that only gain together."""
        state, incumbent = self._state, self._incumbent
        _run_iterations(self.worker, state, incumbent, self.worker.cost[0] + cost, pair_fraction)
        if state.scores.sum() >= incumbent.scores.sum():
            return unpack_parents(state.dag), state.scores.copy(), state.dirty.copy()
        return unpack_parents(incumbent.dag), incumbent.scores.copy(), np.zeros_like(state.dirty)

    @property
    def perturbation_count(self) -> int:
        return int(self._incumbent.counters[_PERTURBATIONS])

    @property
    def tried_all_pairs(self) -> bool:
        n = len(self._state.order)
        return bool(self._incumbent.counters[_NEXT_PAIR] >= n * (n - 1))


@inline_ir
def _find_dirty_variable(state: Ordering) -> int:
    """A dirty variable, from a random start, or -1."""
    n = len(state.dirty)
    first = draw_integer(state.stream, n)
    for step in range(first, first + n):
        variable = step - n if step >= n else step
        if state.dirty[variable]:
            return variable
    return -1


@inline_ir
def _accept_or_restore(worker: Worker, state: Ordering, incumbent: _Incumbent) -> None:
    n, gain = len(state.order), 0.0
    for variable in range(n):
        gain += state.scores[variable] - incumbent.scores[variable]
    worker.cost[0] += costs.RESTORE_PER_VARIABLE * n
    if gain >= -worker.tolerance:
        for variable in range(n):
            incumbent.order[variable], incumbent.scores[variable] = (
                state.order[variable],
                state.scores[variable],
            )
            copy_parents(state.dag[variable], incumbent.dag[variable])
        return
    for index in range(n):
        state.order[index], state.positions[incumbent.order[index]] = incumbent.order[index], index
    for variable in range(n):
        same = True
        for index in range(incumbent.dag[variable, 0] + 1):
            same &= state.dag[variable, index] == incumbent.dag[variable, index]
        if not same:
            copy_parents(incumbent.dag[variable], state.trial[variable])
            assign_parents(worker, state, variable, state.trial[variable], False)


@subroutine
def _draw_neighbour(state: Ordering, variable: int) -> int:
    """A random parent or child; any variable if there is none."""
    chosen, n_links = draw_integer(state.stream, len(state.dag)), 0
    for other in range(len(state.dag)):
        if find_parent_index(state.dag[other], variable) or find_parent_index(
            state.dag[variable], other
        ):
            n_links += 1
            chosen = other if draw_integer(state.stream, n_links) == 0 else chosen
    return chosen


@inline_ir
def _try_next_pair(worker: Worker, state: Ordering, counters: Ints, pair_fraction: float) -> bool:
    """False if all pairs have been tried, or have used their fraction of the cost."""
    n, pair, before = len(state.order), counters[_NEXT_PAIR], worker.cost[0]
    if pair >= n * (n - 1) or counters[_PAIR_COST] >= pair_fraction * before:
        return False
    try_parent_pair(worker, state, pair % n, (pair + pair // n + 1) % n)
    counters[_NEXT_PAIR] += counters[_PAIR_STEP]
    counters[_PAIR_COST] += int(worker.cost[0] - before)
    return True


@kernel
def _run_iterations(
    worker: Worker, state: Ordering, incumbent: _Incumbent, cost_limit: float, pair_fraction: float
) -> None:
    n, counters, remaining_moves, next_variable = len(state.order), incumbent.counters, 0, 0
    while worker.cost[0] < cost_limit:
        if counters[_UNFITTED]:
            counters[_UNFITTED] -= 1
            variable = counters[_UNFITTED]
            copy_parents(state.dag[variable], state.trial[variable])
            assign_parents(worker, state, variable, state.trial[variable], False)
            continue
        variable, target = _find_dirty_variable(state), ANYWHERE
        if remaining_moves:
            # A perturbation follows a random path and moves variables past their neighbours.
            variable, next_variable, remaining_moves = (
                next_variable,
                _draw_neighbour(state, next_variable),
                remaining_moves - 1,
            )
            far = draw_uniform(state.stream) < 0.5
            target = draw_integer(state.stream, n) if far else state.positions[next_variable]
        elif variable >= 0:
            swap_parents(worker, state, variable)
        else:
            _accept_or_restore(worker, state, incumbent)
            if not _try_next_pair(worker, state, counters, pair_fraction):
                # One step along the graph favours hubs, whose position matters most.
                next_variable = _draw_neighbour(state, draw_integer(state.stream, n))
                remaining_moves = 1 + draw_integer(state.stream, 6)
                counters[_PERTURBATIONS] += 1
            continue
        move_variable(worker, state, variable, target)
        if target != ANYWHERE and draw_uniform(state.stream) < 0.5:
            perturb_parents(worker, state, variable)
        state.dirty[variable] = target != ANYWHERE
