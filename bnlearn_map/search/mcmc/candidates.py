"""The parent sets among which block moves choose, and the links along which blocks grow.

They only affect how fast chains mix. Single-parent moves reach every allowed parent set.
"""

import numpy as np

from bnlearn_map.core.arrays import Floats, Int32s, Ints, UInt64s
from bnlearn_map.graphs.packed import toggle_parent
from bnlearn_map.jit.compiler import inline, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.cache import (
    END,
    FIRST,
    HEADER,
    SLOTS_USED,
    Cache,
    get_candidate_range,
    hash_family,
)
from bnlearn_map.scoring.local_score import ALL_CHANGES
from bnlearn_map.scoring.worker import Worker
from bnlearn_map.search.scaled import Scaled, scale_log_weights

_MAX_LOSS = 5.0
"""A family is left out if it scores this many nats below one of its subsets."""
_ADDITIONS_PER_FAMILY = 6
_MAX_ENTRIES = 40_000
_MIN_PER_VARIABLE = 400
_MAX_GATHERED = 2_000_000
_MAX_PARENTS = 12


@struct
class CandidateParentSets:
    """Entries are grouped by child, best first."""

    starts: Ints
    parents: Int32s
    """As in a packed DAG, but padded with n, the number of variables."""
    widths: Ints
    """The most parents in any of a child's entries."""
    scores: Floats
    weights: Scaled
    sorted_keys: UInt64s
    sorted_entries: Ints
    link_starts: Ints
    links: Ints


@struct
class _FamilyList:
    children: Ints
    parents: Int32s
    scores: Floats
    keys: UInt64s
    rank_keys: Floats


def build_candidates(worker: Worker, typical_scores: Floats, edges: Floats) -> CandidateParentSets:
    """Candidates from the cached families, with neighbours in proportion to `edges`."""
    n, entry_count = len(typical_scores), int(worker.cache.counters[:, SLOTS_USED].sum())
    capacity = min(_MAX_GATHERED, (1 + _ADDITIONS_PER_FAMILY) * entry_count + 1)
    children, keys = np.empty(capacity, np.int64), np.empty(capacity, np.uint64)
    scores, rank_keys = np.empty((2, capacity))
    parents = np.empty((capacity, _MAX_PARENTS + 2), np.int32)
    families = _FamilyList(children, parents, scores, keys, rank_keys)
    count = _gather_families(worker, typical_scores, families)
    chosen = np.argsort(rank_keys[:count], kind="stable")
    chosen = chosen[np.sort(np.unique(keys[chosen], return_index=True)[1])]
    chosen = chosen[np.argsort(children[chosen].astype(np.int16), kind="stable")]
    rank = np.arange(len(chosen)) - np.searchsorted(children[chosen], children[chosen])
    chosen = chosen[rank < max(_MIN_PER_VARIABLE, _MAX_ENTRIES // n)]
    chosen = chosen[np.lexsort((-scores[chosen], children[chosen]))]
    children, parents, scores, keys = (
        children[chosen],
        parents[chosen],
        scores[chosen],
        keys[chosen],
    )
    parents[np.arange(parents.shape[1]) > parents[:, :1]] = n
    widths = np.zeros(n, np.int64)
    np.maximum.at(widths, children, parents[:, 0])
    by_key = np.argsort(keys)
    return CandidateParentSets(
        np.searchsorted(children, np.arange(n + 1)),
        np.ascontiguousarray(parents[:, : widths.max() + 1]),
        widths,
        scores,
        scale_log_weights(scores),
        keys[by_key],
        by_key,
        *_build_neighbour_lists(edges),
    )


def _build_neighbour_lists(edges: Floats) -> tuple[Ints, Ints]:
    """Each variable's neighbours, a likelier one more often."""
    children, parents = np.nonzero(edges > 0.01)
    repeats = np.tile(np.ceil(4 * np.sqrt(edges[children, parents])).astype(np.int64), 2)
    ends = np.repeat([np.r_[children, parents], np.r_[parents, children]], repeats, axis=1)
    order = np.argsort(ends[0], kind="stable")
    return np.searchsorted(ends[0, order], np.arange(len(edges) + 1)), ends[1][order]


@inline
def _append_family(
    cache: Cache, offset: int, toggled: int, rank_key: float, found: _FamilyList, count: int
) -> int:
    """List the family of the cache entry at `offset`, with the change at `toggled` if not 0."""
    parents = found.parents[count]
    parents[0] = cache.variables[offset + 1]
    for index in range(parents[0]):
        parents[index + 1] = cache.variables[offset + HEADER + index]
    found.children[count], found.scores[count] = cache.variables[offset], cache.values[offset]
    if toggled:
        toggle_parent(parents, cache.variables[toggled])
        found.scores[count] += cache.values[toggled]
    found.keys[count] = hash_family(found.children[count], parents)
    found.rank_keys[count] = rank_key
    return min(count + 1, len(found.keys) - 1)


@kernel
def _gather_families(worker: Worker, typical_scores: Floats, found: _FamilyList) -> int:
    """List the families that chains met, with their best neighbours, and those of the search."""
    cache = worker.cache
    variables, values, count = cache.variables, cache.values, 0
    for counters in cache.counters:
        offset = counters[FIRST]
        while offset < counters[END]:
            start, stop = get_candidate_range(variables, offset)
            loss = 0.0
            for entry in range(offset + HEADER, start):
                loss = max(loss, values[entry])
            distance = abs(values[offset] - typical_scores[variables[offset]])
            visited = values[offset + 2] == ALL_CHANGES
            rank_key = loss + np.log1p(distance) / 4 + variables[offset + 1] / 2 + (not visited)
            if variables[offset + 1] <= _MAX_PARENTS and loss < _MAX_LOSS * (1 + visited):
                count = _append_family(cache, offset, 0, rank_key, found, count)
                ceiling = np.inf
                is_exact = not worker.has_estimated_gains[variables[offset]]
                for _ in range(_ADDITIONS_PER_FAMILY if visited and is_exact else 0):
                    best, gain = 0, loss - _MAX_LOSS
                    for entry in range(start, stop):
                        if gain < values[entry] < ceiling:
                            best, gain = entry, values[entry]
                    if best == 0:
                        break
                    ceiling = gain
                    count = _append_family(
                        cache, offset, best, rank_key + 1 - min(gain, 0.0), found, count
                    )
            offset = stop
    return count


@inline
def find_entry(candidates: CandidateParentSets, child: int, parents: Int32s) -> int:
    """The family's entry, or -1."""
    key, low, high = hash_family(child, parents), 0, len(candidates.sorted_keys)
    while low < high:
        middle = (low + high) // 2
        if candidates.sorted_keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    found = low < len(candidates.sorted_keys) and candidates.sorted_keys[low] == key
    return int(candidates.sorted_entries[low]) if found else -1
