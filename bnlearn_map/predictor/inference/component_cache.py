"""The components solved so far for one row, so that networks which agree on one share it."""

from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.structs import struct

_MAX_ENTRIES = 2**13
_MAX_VALUES = 2**18
_GENERATION, _ENTRY_COUNT, _VALUE_COUNT = range(3)


@struct
class ComponentCache:
    """An open-addressed hash table. A slot is in use if it was filled in the current generation."""

    n_states: Ints
    query_offsets: Ints
    answer: Floats
    """The queried variables' distributions under the current network."""
    keys: UInt64s
    generations: Ints
    spans: Ints
    """Where each slot's part of `values` starts and stops."""
    logs: Floats
    values: Floats
    """For each queried variable: its column, then its distribution."""
    counters: Ints


def allocate_cache(n_states: Ints, query_offsets: Ints, n_networks: int) -> ComponentCache:
    n_columns, n_answers = len(n_states), n_states[query_offsets >= 0].sum()
    entries = min(n_columns * n_networks, _MAX_ENTRIES) + n_columns
    slots = 2 << entries.bit_length()
    return ComponentCache(
        n_states,
        query_offsets,
        np.zeros(n_answers),
        np.empty(slots, np.uint64),
        np.zeros(slots, np.int64),
        np.empty((slots, 2), np.int64),
        np.empty(slots),
        np.empty(min(_MAX_VALUES, n_networks * (n_columns + n_answers)) + n_columns + n_answers),
        np.zeros(3, np.int64),
    )


@inline
def clear_cache(cache: ComponentCache) -> None:
    cache.counters[_GENERATION] += 1
    cache.counters[_ENTRY_COUNT] = cache.counters[_VALUE_COUNT] = 0


@inline
def ensure_capacity(cache: ComponentCache) -> None:
    """Ensure that all the components of one more network fit."""
    if cache.counters[_ENTRY_COUNT] > _MAX_ENTRIES or cache.counters[_VALUE_COUNT] > _MAX_VALUES:
        clear_cache(cache)


@inline
def find_slot(cache: ComponentCache, key: np.uint64) -> tuple[Any, bool]:
    """The key's slot, and whether it is filled."""
    mask = np.uint64(len(cache.keys) - 1)
    slot = key & mask
    while cache.generations[slot] == cache.counters[_GENERATION]:
        if cache.keys[slot] == key:
            return np.int64(slot), True
        slot = (slot + np.uint64(1)) & mask
    return np.int64(slot), False


@inline
def store_result(
    cache: ComponentCache, slot: int, key: np.uint64, log: float, missing: UInt32s
) -> None:
    cache.keys[slot], cache.generations[slot], cache.logs[slot] = (
        key,
        cache.counters[_GENERATION],
        log,
    )
    offset = cache.spans[slot, 0] = cache.counters[_VALUE_COUNT]
    for column in missing:
        if cache.query_offsets[column] >= 0:
            cache.values[offset] = column
            for state in range(cache.n_states[column]):
                cache.values[offset + 1 + state] = cache.answer[cache.query_offsets[column] + state]
            offset += 1 + cache.n_states[column]
    cache.spans[slot, 1] = cache.counters[_VALUE_COUNT] = offset
    cache.counters[_ENTRY_COUNT] += 1


@inline
def load_result(cache: ComponentCache, slot: int) -> float:
    """Write the cached distributions into `answer`, and return the cached log."""
    offset = cache.spans[slot, 0]
    while offset < cache.spans[slot, 1]:
        column = int(cache.values[offset])
        for state in range(cache.n_states[column]):
            cache.answer[cache.query_offsets[column] + state] = cache.values[offset + 1 + state]
        offset += 1 + cache.n_states[column]
    return float(cache.logs[slot])
