"""An order of the variables, and choosing a variable's parents among those before it."""

import math

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints, UInt64s
from bnlearn_map.graphs.packed import copy_parents, find_parent_index, toggle_parent
from bnlearn_map.jit.compiler import subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.cache import HEADER, get_candidate_range
from bnlearn_map.scoring.local_score import IMPROVING
from bnlearn_map.scoring.worker import Worker, get_cache_entry
from bnlearn_map.search.local.archive import ParentSetArchive, find_first_allowed, insert_entry


@struct
class Ordering:
    """An order, and a DAG that agrees with it."""

    order: Ints
    positions: Ints
    dag: Int32s
    scores: Floats
    is_candidate: Bools
    """[x, y]: y may gain from x as a parent. It is cleared only when found untrue."""
    dirty: Bools
    """The variables that are worth moving, because a family near them changed."""
    trial: Int32s
    """Each variable's parents if the moving variable passes it; then two rows for that variable."""
    trial_scores: Floats
    candidate_stamps: Ints
    """Stamps the candidates of the family last fitted; the stamp itself comes last."""
    archive: ParentSetArchive
    stream: UInt64s


@subroutine
def select_parents(worker: Worker, state: Ordering, child: int, parents: Int32s, limit: int) -> int:
    """Improve `parents`, among the variables before `limit`, greedily and from the archive.

    Returns the offset of their cache entry.
    """
    variables, gains, positions = worker.cache.variables, worker.cache.values, state.positions
    archive = state.archive
    chosen, best, previous_score, ceiling = -1, 0.0, -math.inf, math.inf
    while True:
        offset = get_cache_entry(worker, child, parents, IMPROVING)
        score = gains[offset]
        if chosen >= 0:
            # The gain may have been an estimate. Only a removal may tie, so that the loop ends.
            is_added = find_parent_index(parents, chosen) > 0
            if score - previous_score <= (worker.tolerance if is_added else -worker.tolerance / 2):
                toggle_parent(parents, chosen)
                chosen, ceiling = -1, best
                continue
            ceiling = math.inf
        start, stop = get_candidate_range(variables, offset)
        best, chosen, previous_score = -worker.tolerance / 2, -1, score
        for entry in range(offset + HEADER, stop):
            if best < gains[entry] < ceiling and (
                entry < start or positions[variables[entry]] < limit
            ):
                best, chosen = gains[entry], variables[entry]
        worker.cost[0] += stop - start
        if chosen >= 0:
            toggle_parent(parents, chosen)
            continue
        rank = find_first_allowed(archive, child, score - worker.tolerance, positions, limit)
        worker.cost[0] += costs.ARCHIVE_PER_ENTRY * rank
        known = archive.scores[child, rank] if rank < archive.counts[child] else -math.inf
        if known <= score + worker.tolerance:
            if known < score - worker.tolerance:
                insert_entry(archive, child, rank, parents, score, state.stream)
            return offset
        copy_parents(archive.parents[child, archive.rows[child, rank]], parents)
        ceiling = math.inf


@subroutine
def assign_parents(
    worker: Worker, state: Ordering, child: int, parents: Int32s, mark_dirty: bool
) -> None:
    """Improve `parents` and assign them to `child`. `mark_dirty` flags the adjacent variables."""
    offset = select_parents(worker, state, child, parents, state.positions[child])
    start, stop = get_candidate_range(worker.cache.variables, offset)
    for entry in range(start, stop):
        state.is_candidate[worker.cache.variables[entry], child] = True
    for blocker in state.archive.blockers[: state.archive.blockers[-1]]:
        state.is_candidate[blocker, child] = True
    state.scores[child] = worker.cache.values[offset]
    state.dirty[child] |= mark_dirty
    for family in (state.dag[child], parents):
        for index in range(1, family[0] + 1):
            state.dirty[family[index]] |= mark_dirty
    copy_parents(parents, state.dag[child])
