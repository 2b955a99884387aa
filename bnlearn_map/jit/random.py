"""Seeded random numbers for kernels (SplitMix64). A stream is an array of one word."""

import numpy as np

from bnlearn_map.core.arrays import Floats, UInt64s
from bnlearn_map.jit.compiler import inline

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio: the increment of a stream, and a multiplier for hashing."""
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def create_stream(rng: np.random.Generator) -> UInt64s:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@inline
def mix_bits(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * _FIRST
    word = (word ^ (word >> np.uint64(27))) * _SECOND
    return word ^ (word >> np.uint64(31))


@inline
def extend_hash(digest: np.uint64, item: int) -> np.uint64:
    """`digest` extended by one more item."""
    return mix_bits(digest + GOLDEN_GAMMA * np.uint64(item + 3))  # codes start at -2


@inline
def draw_uniform(stream: UInt64s) -> float:
    """A number strictly between 0 and 1."""
    stream[0] += GOLDEN_GAMMA
    return (float(np.int64(mix_bits(stream[0]) >> np.uint64(12))) + 0.5) * 2.0**-52


@inline
def draw_integer(stream: UInt64s, limit: int) -> int:
    return int(draw_uniform(stream) * limit)


@inline
def draw_index(cumulative: Floats, count: int, stream: UInt64s) -> int:
    """An index below `count`, drawn in proportion to weights that are given as running sums."""
    target, low, high = draw_uniform(stream) * cumulative[count - 1], 0, count - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] > target:
            high = middle
        else:
            low = middle + 1
    return low
