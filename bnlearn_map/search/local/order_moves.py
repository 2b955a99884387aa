"""Moving a variable to its best position in an order, with greedy reselection of parents."""

import math
from typing import TypeAlias

from bnlearn_map.core import costs
from bnlearn_map.graphs.packed import copy_parents, find_parent_index, toggle_parent
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.random import draw_integer
from bnlearn_map.scoring.cache import get_candidate_range
from bnlearn_map.scoring.worker import Worker
from bnlearn_map.search.local.ordering import Ordering, assign_parents, select_parents

ANYWHERE = -1

_Best: TypeAlias = tuple[float, int, int]
"""The best gain so far, its position, and the number of positions that tie for it."""


@inline
def _reselect_moved(worker: Worker, state: Ordering, variable: int, limit: int) -> float:
    """Reselect its parents before `limit`, stamp its candidates, and return its gain."""
    candidate_stamps, variables = state.candidate_stamps, worker.cache.variables
    offset = select_parents(worker, state, variable, state.trial[len(state.order)], limit)
    candidate_stamps[-1] += 1
    start, stop = get_candidate_range(variables, offset)
    for entry in range(start, stop):
        candidate_stamps[variables[entry]] = candidate_stamps[-1]
    for blocker in state.archive.blockers[: state.archive.blockers[-1]]:
        candidate_stamps[blocker] = candidate_stamps[-1]
    return float(worker.cache.values[offset] - state.scores[variable])


@inline_ir
def _reselect_passed(
    worker: Worker, state: Ordering, variable: int, position: int, step: int
) -> float:
    """The gain of the variable at `position`, which loses or may gain `variable` as a parent."""
    other = state.order[position]
    copy_parents(state.dag[other], state.trial[other])
    if step > 0:
        toggle_parent(state.trial[other], variable)
    score = worker.cache.values[select_parents(worker, state, other, state.trial[other], position)]
    if step < 0 and score == state.scores[other]:
        state.is_candidate[variable, other] = False
    else:
        state.trial_scores[other] = score
    return float(score - state.scores[other])


@inline_ir
def _find_effects(
    worker: Worker, state: Ordering, variable: int, other: int, step: int
) -> tuple[bool, bool, bool]:
    """Whether passing `other` may change `variable`'s parents, or its own, or is not allowed."""
    required = worker.prior.required
    if step < 0:
        own_changes = find_parent_index(state.trial[len(state.order)], other) > 0
        return (
            own_changes,
            state.is_candidate[variable, other],
            own_changes and required[variable, other],
        )
    is_child = find_parent_index(state.dag[other], variable) > 0
    return (
        state.candidate_stamps[other] == state.candidate_stamps[-1],
        is_child,
        is_child and required[other, variable],
    )


@inline_ir
def _scan_positions(
    worker: Worker,
    state: Ordering,
    variable: int,
    span: tuple[int, int, int],
    is_forced: bool,
    best: _Best,
) -> _Best:
    """Score each position in `span`. If `is_forced`, the last one is taken as the best."""
    (origin, end, step), (best_gain, best_position, n_ties), n = span, best, len(state.order)
    own, cost_limit = state.trial[n], worker.cost[0] + costs.MAX_POSITION_SCAN
    copy_parents(state.dag[variable], own)
    state.positions[variable] = -1 if step < 0 else n  # open to all that it passes, or closed
    own_gain, others_gain = (
        _reselect_moved(worker, state, variable, origin) if step > 0 else 0.0,
        0.0,
    )
    for position in range(origin + step, end + step, step):
        other = state.order[position]
        own_changes, other_changes, blocked = _find_effects(worker, state, variable, other, step)
        if blocked or worker.cost[0] > cost_limit:
            break
        state.trial_scores[other] = math.nan
        if own_changes:
            if step < 0:
                toggle_parent(own, other)
            own_gain = _reselect_moved(worker, state, variable, position + (step > 0))
        if other_changes:
            others_gain += _reselect_passed(worker, state, variable, position, step)
        if own_gain + others_gain > best_gain + worker.tolerance or is_forced:
            best_gain, n_ties = own_gain + others_gain, 0
        if own_gain + others_gain >= best_gain - worker.tolerance:
            n_ties += 1
            if draw_integer(state.stream, n_ties) == 0:  # drifting along ties opens new moves
                best_position = position
                copy_parents(own, state.trial[n + 1])
    return best_gain, best_position, n_ties


@inline_ir
def _shift_variable(state: Ordering, variable: int, origin: int, target: int) -> None:
    step = 1 if target > origin else -1
    for position in range(origin, target, step):
        state.order[position] = state.order[position + step]
        state.positions[state.order[position]] = position
    state.order[target], state.positions[variable] = variable, target


@subroutine
def move_variable(worker: Worker, state: Ordering, variable: int, target: int) -> None:
    """Move `variable` towards `target`; or, for `ANYWHERE`, to one of its best positions.

    Passing a variable changes the candidates of that one and of `variable` only, so one scan in
    each direction scores every position.
    """
    n, origin, is_forced = len(state.order), state.positions[variable], target != ANYWHERE
    best_own, best = state.trial[n + 1], (0.0, origin, 1)
    copy_parents(state.dag[variable], best_own)
    for step in (-1, 1):
        end = target if is_forced else 0 if step < 0 else n - 1
        best = _scan_positions(worker, state, variable, (origin, end, step), is_forced, best)
    (gain, best_position, _), worker.cost[0] = (
        best,
        worker.cost[0] + costs.POSITION_SCAN_PER_VARIABLE * n,
    )
    _shift_variable(state, variable, origin, best_position)
    for position in range(min(origin, best_position), max(origin, best_position) + 1):
        other = state.order[position]
        if other == variable or not math.isnan(state.trial_scores[other]):
            parents = best_own if other == variable else state.trial[other]
            assign_parents(worker, state, other, parents, is_forced or gain > 0)
