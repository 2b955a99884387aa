"""Ways out of a greedy choice of parents, under the same order."""

import math

from bnlearn_map.core.arrays import Int32s
from bnlearn_map.graphs.packed import copy_parents, find_parent_index, toggle_parent
from bnlearn_map.jit.compiler import inline_ir, subroutine
from bnlearn_map.jit.random import draw_integer
from bnlearn_map.scoring.cache import get_candidate_range
from bnlearn_map.scoring.local_score import IMPROVING
from bnlearn_map.scoring.worker import Worker, get_cache_entry
from bnlearn_map.search.local.archive import find_first_allowed, insert_entry
from bnlearn_map.search.local.ordering import Ordering, assign_parents, select_parents

_MAX_PAIR_LOSS = 5.0
"""A pair that loses fewer nats is scored too, which makes it a candidate of the sampler."""


@subroutine
def _select_parents_without(worker: Worker, state: Ordering, child: int, excluded: Int32s) -> float:
    """Refit `child` into its trial row without the `excluded` variables. Returns the score."""
    parents, positions, n = state.trial[child], state.positions, len(state.positions)
    copy_parents(state.dag[child], parents)
    for variable in excluded:
        if not worker.prior.required[child, variable]:
            positions[variable] += n
            if find_parent_index(parents, variable):
                toggle_parent(parents, variable)
    offset = select_parents(worker, state, child, parents, positions[child])
    for variable in excluded:
        positions[variable] %= n
    return float(worker.cache.values[offset])


@inline_ir
def swap_parents(worker: Worker, state: Ordering, child: int) -> None:
    """Try to do without each parent in turn: the greedy first choice may hide a better set."""
    index = 1
    while index <= state.dag[child, 0]:
        score = _select_parents_without(worker, state, child, state.dag[child, index : index + 1])
        if score > state.scores[child] + worker.tolerance:
            assign_parents(worker, state, child, state.trial[child], True)
        index += 1


@inline_ir
def perturb_parents(worker: Worker, state: Ordering, child: int) -> None:
    """Reselect with a random two thirds of the parents excluded."""
    excluded, count = state.trial[-1], 0
    for index in range(1, state.dag[child, 0] + 1):
        excluded[count] = state.dag[child, index]
        count += draw_integer(state.stream, 3) > 0
    _select_parents_without(worker, state, child, excluded[:count])
    assign_parents(worker, state, child, state.trial[child], True)


@inline_ir
def try_parent_pair(worker: Worker, state: Ordering, child: int, parent: int) -> None:
    """Look for a second parent with which `parent` gains, though neither does alone.

    The order is ignored. The archive keeps the set until a move allows it.
    """
    variables, values, parents = worker.cache.variables, worker.cache.values, state.trial[child]
    copy_parents(state.dag[child], parents)
    if (
        parents[0] + 2 >= len(parents)
        or find_parent_index(parents, parent)
        or worker.prior.edge_costs[child, parent] == math.inf
    ):
        return
    toggle_parent(parents, parent)
    offset = get_cache_entry(worker, child, parents, IMPROVING)
    if values[offset] > state.scores[child]:
        return
    start, stop = get_candidate_range(variables, offset)
    needed, second = state.scores[child] - values[offset] - _MAX_PAIR_LOSS, -1
    for entry in range(start, stop):
        if values[entry] > needed and not state.is_candidate[variables[entry], child]:
            needed, second = values[entry], variables[entry]
    if second < 0:
        return
    toggle_parent(parents, second)
    score = worker.cache.values[get_cache_entry(worker, child, parents, IMPROVING)]
    if score <= state.scores[child] + worker.tolerance:
        return
    archive = state.archive
    rank = find_first_allowed(archive, child, score + worker.tolerance, state.positions, 0)
    if rank == archive.counts[child] or archive.scores[child, rank] < score - worker.tolerance:
        insert_entry(archive, child, rank, parents, score, state.stream)
        state.dirty[parent] = state.dirty[second] = True
        copy_parents(state.dag[child], parents)
        assign_parents(worker, state, child, parents, True)
