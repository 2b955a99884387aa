"""One thread's access to scores: cache entries with a family's score and each change's gain."""

import math

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints
from bnlearn_map.graphs.packed import copy_parents, toggle_parent
from bnlearn_map.jit.compiler import inline, inline_ir, kernel, subroutine
from bnlearn_map.jit.intrinsics import call_address
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.cache import HEADER, Cache, begin_entry, end_entry, find_cache_entry
from bnlearn_map.scoring.local_score import (
    ALL_CHANGES,
    FAMILY_ONLY,
    IMPROVING,
    REMOVALS,
    FamilyScores,
)
from bnlearn_map.scoring.prior import Prior, compute_penalty


@struct
class Worker:
    """Its type does not depend on the local scores, so searches compile once."""

    kernels: Ints
    """(local scores, 2): the addresses of each `ScoreKernel`'s function and context."""
    scores: FamilyScores
    has_estimated_gains: Bools
    """By child."""
    prior: Prior
    cache: Cache
    writer: int
    """The address of `write_cache_entry`. A call by address keeps its code out of its callers."""
    number: int
    tolerance: float
    """Gains up to this are rounding error."""
    changed_parents: Int32s
    cost: Floats
    """The modelled cost so far; then the part of it that was spent in scoring."""


@inline_ir
def _run_kernels(worker: Worker, child: int, parents: Int32s, scope: int) -> None:
    log_likelihoods = worker.scores.log_likelihoods
    for variable in range(len(log_likelihoods)):
        log_likelihoods[variable] = -math.inf
    cost = costs.CACHE_ENTRY + costs.CACHE_ENTRY_PER_VARIABLE * len(log_likelihoods)
    for index in range(len(worker.kernels)):
        arguments = worker.kernels[index, 1], child, parents, scope, worker.scores
        cost += call_address(worker.kernels[index, 0], arguments)
    worker.cost[0] += cost
    worker.cost[1] += cost


@kernel
def write_cache_entry(worker: Worker, child: int, parents: Int32s, scope: int) -> int:
    """Score the family that `find_cache_entry` has just missed. Returns its entry's offset."""
    prior, cache, size = worker.prior, worker.cache, parents[0]
    is_full = size + 1 == len(worker.changed_parents)
    _run_kernels(worker, child, parents, min(scope, REMOVALS) if is_full else scope)
    values, parameter_counts = worker.scores.log_likelihoods, worker.scores.parameter_counts
    edge_costs, edge_sum = prior.edge_costs[child], 0.0
    for index in range(1, size + 1):
        edge_sum += edge_costs[parents[index]]
    score = values[child] - compute_penalty(prior, size, parameter_counts[child], edge_sum)
    offset = begin_entry(cache, worker.number, child, parents, scope)
    cache.values[offset], cache.values[offset + 1] = score, values[child]
    cache.variables[offset + 3] = worker.scores.is_equivalent[child]
    cache.values[offset + 3] = parameter_counts[child]
    stop, values[child] = offset + HEADER, -math.inf
    for index in range(1, size + 1):
        parent = parents[index]
        remaining = edge_sum - edge_costs[parent]
        penalty = compute_penalty(prior, size - 1, parameter_counts[parent], remaining)
        gain = -math.inf if prior.required[child, parent] else values[parent] - penalty - score
        cache.values[stop], values[parent], stop = gain, -math.inf, stop + 1
    min_gain = worker.tolerance if scope == IMPROVING else -math.inf
    for variable in range(len(values) if scope >= IMPROVING and not is_full else 0):
        extended = edge_sum + edge_costs[variable]
        penalty = compute_penalty(prior, size + 1, parameter_counts[variable], extended)
        gain = values[variable] - penalty - score
        if gain > min_gain:
            cache.variables[stop], cache.values[stop] = variable, gain
            stop += 1
    if scope != FAMILY_ONLY:  # those would fill the cache during exact search
        end_entry(cache, worker.number, offset, stop)
    return offset


@inline
def get_cache_entry(worker: Worker, child: int, parents: Int32s, scope: int) -> int:
    """The offset of the family's entry. It is valid until the worker's next lookup."""
    worker.cost[0] += costs.CACHE_LOOKUP
    offset = find_cache_entry(worker.cache, worker.number, child, parents, scope)
    return offset if offset else call_address(worker.writer, (worker, child, parents, scope))


@subroutine
def score_change(worker: Worker, child: int, parents: Int32s, toggled: int, scope: int) -> float:
    """The exact score of the family with one parent added or removed."""
    copy_parents(parents, worker.changed_parents)
    toggle_parent(worker.changed_parents, toggled)
    return float(worker.cache.values[get_cache_entry(worker, child, worker.changed_parents, scope)])


@kernel
def score_families(
    worker: Worker, children: Int32s, families: Int32s, scope: int, results: Floats
) -> int:
    """Fill a row of `results` for each family. Returns the offset of the last entry."""
    cache, offset = worker.cache, 0
    for index in range(len(children)):
        child, parents = children[index], families[index]
        for cached_scope in range(ALL_CHANGES, scope - 1, -1):  # ends with the entry to be written
            offset = find_cache_entry(cache, worker.number, child, parents, cached_scope)
            if offset and (scope == FAMILY_ONLY or cached_scope == scope):
                break
        if not offset:
            offset = call_address(worker.writer, (worker, child, parents, scope))
        results[index, 0], results[index, 1] = cache.values[offset + 1], cache.values[offset + 3]
        results[index, 2] = cache.variables[offset + 3]
    return offset
