"""A Markov chain's state, and its moves on single edges."""

import math

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats, Int32s, Ints, UInt64s
from bnlearn_map.graphs.packed import (
    copy_parents,
    find_descendants,
    find_distant,
    flip_edges,
    has_bit,
    toggle_parent,
)
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.random import draw_index, draw_integer, draw_uniform
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.cache import HEADER, get_candidate_range
from bnlearn_map.scoring.local_score import ALL_CHANGES
from bnlearn_map.scoring.worker import Worker, get_cache_entry, score_change

UNKNOWN_ENTRY = -2
_UNDERFLOW = 37.0


@struct
class ChainState:
    dag: Int32s
    children: UInt64s
    scores: Floats
    entries: Ints
    """Each family's index in `CandidateParentSets`: -1 if it has none, or `UNKNOWN_ENTRY`."""
    since: Ints
    """The step at which each variable got its parents; the current step comes last."""
    held: Floats
    """[child, parent]: the steps for which the edge was present, up to its child's last change."""
    stream: UInt64s
    bits: UInt64s
    trial: Int32s
    cumulative: Floats
    inverse_temperature: float
    """The chain samples the posterior raised to this power."""


@subroutine
def set_parents(state: ChainState, child: int, parents: Int32s, score: float, entry: int) -> None:
    """Change a family whose edges are out of `children`, and enter the new ones."""
    old, now = state.dag[child], state.since[-1]
    for index in range(1, old[0] + 1):
        state.held[child, old[index]] += now - state.since[child]
    copy_parents(parents, old)
    flip_edges(state.children, child, parents)
    state.scores[child], state.entries[child], state.since[child] = score, entry, now


@inline_ir
def redraw_one_parent(worker: Worker, state: ChainState, child: int) -> None:
    """A Gibbs step that may add, drop or replace one parent.

    A set S of parents picks a base: itself or S less one, each with probability 1 / (|S| + 1).
    Given the base, the new set is drawn from all that could have picked it. Where gains
    are estimates, that draw is a proposal, and a Metropolis-Hastings test corrects for the errors.
    """
    parents, descendants, cumulative = state.trial, state.bits[0], state.cumulative
    variables, gains = worker.cache.variables, worker.cache.values
    copy_parents(state.dag[child], parents)
    index = draw_integer(state.stream, parents[0] + 1)
    dropped = parents[index] if index else -1
    if index:
        if worker.prior.required[child, dropped]:
            return
        toggle_parent(parents, dropped)
    offset = get_cache_entry(worker, child, parents, ALL_CHANGES)
    start, stop = get_candidate_range(variables, offset)
    visited = find_descendants(state.children, child, descendants, state.bits[1])
    worker.cost[0] += costs.GIBBS_STEP + costs.TRAVERSAL_PER_WORD * visited
    worker.cost[0] += costs.GIBBS_PER_CANDIDATE * (stop - start)
    top = 0.0
    for entry in range(start, stop):
        if gains[entry] > top and not has_bit(descendants, variables[entry]):
            top = gains[entry]
    total = cumulative[0] = (
        math.exp(-top * state.inverse_temperature) * (parents[0] + 2) / (parents[0] + 1)
    )
    for entry in range(start, stop):
        log_weight = (gains[entry] - top) * state.inverse_temperature
        if log_weight > -_UNDERFLOW and not has_bit(descendants, variables[entry]):
            total += math.exp(log_weight)
        cumulative[entry - start + 1] = total
    entry = start + draw_index(cumulative, stop - start + 1, state.stream) - 1
    added = variables[entry] if entry >= start else -1
    if added == dropped:
        return
    score = gains[offset] + (gains[entry] if added >= 0 else 0.0)
    if worker.has_estimated_gains[child]:
        old_estimate = gains[offset] + (_find_gain(worker, offset, dropped) if index else 0.0)
        exact = score_change(worker, child, parents, added, ALL_CHANGES) if added >= 0 else score
        log_ratio, score = (exact - score) - (state.scores[child] - old_estimate), exact
        if not draw_uniform(state.stream) < math.exp(log_ratio * state.inverse_temperature):
            return
    if added >= 0:
        toggle_parent(parents, added)
    flip_edges(state.children, child, state.dag[child])
    set_parents(state, child, parents, score, UNKNOWN_ENTRY)


@inline
def _find_gain(worker: Worker, offset: int, variable: int) -> float:
    """The gain from toggling `variable`, in the cache entry at `offset`."""
    variables = worker.cache.variables
    stop = get_candidate_range(variables, offset)[1]
    worker.cost[0] += (stop - offset) / 2
    for entry in range(offset + HEADER, stop):
        if variables[entry] == variable:
            return float(worker.cache.values[entry])
    return -math.inf


@subroutine
def _compute_toggle_gain(worker: Worker, state: ChainState, child: int, variable: int) -> float:
    parents = state.dag[child]
    gain = _find_gain(worker, get_cache_entry(worker, child, parents, ALL_CHANGES), variable)
    if gain > -math.inf and worker.has_estimated_gains[child]:
        gain = score_change(worker, child, parents, variable, ALL_CHANGES) - state.scores[child]
    return gain


@inline
def _apply_toggle(state: ChainState, child: int, variable: int, gain: float) -> None:
    copy_parents(state.dag[child], state.trial)
    toggle_parent(state.trial, variable)
    flip_edges(state.children, child, state.dag[child])
    set_parents(state, child, state.trial, state.scores[child] + gain, UNKNOWN_ENTRY)


@inline_ir
def reverse_one_edge(worker: Worker, state: ChainState, child: int) -> None:
    """A Metropolis-Hastings step that turns round the edge from a random parent."""
    dag, distant = state.dag, state.bits[0]
    if dag[child, 0] == 0:
        return
    parent = dag[child, 1 + draw_integer(state.stream, dag[child, 0])]
    worker.cost[0] += costs.TRAVERSAL_PER_WORD * find_distant(
        state.children, parent, distant, state.bits[1]
    )
    if has_bit(distant, child):
        return
    dropping, adding = (
        _compute_toggle_gain(worker, state, child, parent),
        _compute_toggle_gain(worker, state, parent, child),
    )
    choices = dag[child, 0] / (dag[parent, 0] + 1)
    if (
        draw_uniform(state.stream)
        < math.exp((dropping + adding) * state.inverse_temperature) * choices
    ):
        _apply_toggle(state, child, parent, dropping)
        _apply_toggle(state, parent, child, adding)
