"""A cache of family scores, which threads share without changing each other's results.

Each worker appends to its own part of one arena. It sees another worker's entries only once they
are published, between rounds, so its cost never depends on timing.

An entry is a run of (variable, value) pairs:

    (child, score)  (number of parents, log likelihood)  (number of candidates, scope)
    (whether the CPD is score-equivalent, number of parameters)
    (parent, gain from removing it) ...  (candidate, gain from adding it) ...
"""

import numpy as np

from bnlearn_map.core.arrays import Floats, Int32s, Ints
from bnlearn_map.jit.compiler import inline, subroutine
from bnlearn_map.jit.random import extend_hash
from bnlearn_map.jit.structs import struct

HEADER = 4
_MAX_PAIRS = 2**27


@struct
class Cache:
    variables: Int32s
    values: Floats
    slots: Int32s
    """(workers, slots): open-addressing tables of entry offsets; 0 is free."""
    counters: Ints
    """(workers, 8): see the names below. A row fills a cache line."""


FIRST, PUBLISHED, END, LIMIT, SLOTS_USED, FREE_SLOT = range(6)


def allocate_cache(worker_count: int, entry_capacity: int, max_length: int) -> Cache:
    """`entry_capacity` entries of up to `max_length` pairs for each worker, within a limit."""
    slot_count = 1 << (2 * entry_capacity).bit_length()
    part_size = min(_MAX_PAIRS // worker_count, entry_capacity * max_length) + max_length + 1
    counters = np.zeros((worker_count, 8), np.int64)
    counters[:, [FIRST, PUBLISHED, END]] = part_size * np.arange(worker_count)[:, None] + 1
    counters[:, LIMIT] = counters[:, FIRST] + part_size - max_length - 1
    arena = np.empty(worker_count * part_size, np.int32), np.empty(worker_count * part_size)
    return Cache(*arena, np.zeros((worker_count, slot_count), np.int32), counters)


def publish_entries(cache: Cache) -> None:
    """Make new entries visible to all workers; or clear the cache if one part is nearly full."""
    first, _, end, limit, slots_used = cache.counters.T[:FREE_SLOT]
    if ((end - first > 0.9 * (limit - first)) | (slots_used > 0.45 * cache.slots.shape[1])).any():
        cache.slots.fill(0)
        end[:], slots_used[:] = first, 0
    cache.counters[:, PUBLISHED] = end


@inline
def hash_family(child: int, parents: Int32s) -> np.uint64:
    key = extend_hash(np.uint64(0), child)
    for index in range(1, parents[0] + 1):
        key = extend_hash(key, parents[index])
    return key


@inline
def _has_capacity(cache: Cache, worker: int) -> bool:
    counters = cache.counters[worker]
    return bool(counters[END] < counters[LIMIT] and 2 * counters[SLOTS_USED] < cache.slots.shape[1])


@subroutine
def find_cache_entry(cache: Cache, worker: int, child: int, parents: Int32s, scope: int) -> int:
    """The offset of the family's entry, or 0 if it has none."""
    variables, slots, counters = cache.variables, cache.slots, cache.counters
    size, wrap = parents[0], slots.shape[1] - 1
    first_slot = (np.int64(hash_family(child, parents) >> np.uint64(1)) + scope) & wrap
    own_slot, found = first_slot, 0
    for step in range(len(slots)):
        owner = worker + step - (len(slots) if worker + step >= len(slots) else 0)
        slot = first_slot
        while slots[owner, slot] and not found:
            offset = slots[owner, slot]
            visible = step == 0 or counters[owner, FIRST] <= offset < counters[owner, PUBLISHED]
            if visible and variables[offset] == child and variables[offset + 1] == size:
                same = cache.values[offset + 2] == scope
                for index in range(size):
                    same &= variables[offset + HEADER + index] == parents[index + 1]
                found = offset if same else 0
            slot = (slot + 1) & wrap
        if step == 0:
            if found:
                return found
            own_slot = slot
    counters[worker, FREE_SLOT] = own_slot
    if found and _has_capacity(cache, worker):
        _claim_slot(cache, worker, found)
    return found


@inline
def _claim_slot(cache: Cache, worker: int, offset: int) -> None:
    cache.slots[worker, cache.counters[worker, FREE_SLOT]] = offset
    cache.counters[worker, SLOTS_USED] += 1


@inline
def begin_entry(cache: Cache, worker: int, child: int, parents: Int32s, scope: int) -> int:
    """Start the entry that `find_cache_entry` has just missed."""
    offset: int = cache.counters[worker, END]
    cache.variables[offset], cache.variables[offset + 1] = child, parents[0]
    cache.values[offset + 2] = scope
    for index in range(parents[0]):
        cache.variables[offset + HEADER + index] = parents[index + 1]
    return offset


@inline
def end_entry(cache: Cache, worker: int, offset: int, stop: int) -> None:
    """Keep the entry if there is capacity. If not, it is valid until the worker's next one."""
    cache.variables[offset + 2] = stop - offset - HEADER - cache.variables[offset + 1]
    if _has_capacity(cache, worker):
        _claim_slot(cache, worker, offset)
        cache.counters[worker, END] = stop


@inline
def get_candidate_range(variables: Int32s, offset: int) -> tuple[int, int]:
    """Where an entry's candidates start and stop. Its parents end where they start."""
    start = offset + HEADER + variables[offset + 1]
    return start, start + variables[offset + 2]
