"""The high-scoring parent sets that a worker has visited.

Greedy selection misses sets whose members gain little one by one. Once a perturbation has found
such a set, the archive offers it under every order that allows it.
"""

import numpy as np

from bnlearn_map.core.arrays import Floats, Int32s, Ints, UInt64s
from bnlearn_map.graphs.packed import copy_parents
from bnlearn_map.jit.compiler import inline_ir
from bnlearn_map.jit.random import draw_integer
from bnlearn_map.jit.structs import struct

_MAX_ENTRIES = 8192
_MIN_PER_VARIABLE = 24


@struct
class ParentSetArchive:
    """For each child, `scores` and `rows` list its entries best first."""

    counts: Ints
    scores: Floats
    rows: Ints
    parents: Int32s
    """(children, rows, packed parents)"""
    blockers: Ints
    """For each better entry that the last look-up passed, a parent that came too late.

    Their number comes last.
    """


def allocate_archive(n: int, max_parents: int) -> ParentSetArchive:
    capacity = max(_MIN_PER_VARIABLE, _MAX_ENTRIES // n)
    parents = np.empty((n, capacity, max_parents + 1), np.int32)
    rows = np.empty((n, capacity), np.int64)
    return ParentSetArchive(
        np.zeros(n, int), np.empty((n, capacity)), rows, parents, np.zeros(capacity + 1, int)
    )


@inline_ir
def find_first_allowed(
    archive: ParentSetArchive, child: int, floor: float, positions: Ints, limit: int
) -> int:
    """The first rank whose parents all come before `limit`, or whose score is below `floor`."""
    rank = 0
    while rank < archive.counts[child] and archive.scores[child, rank] >= floor:
        parents = archive.parents[child, archive.rows[child, rank]]
        index = parents[0]
        while index > 0 and positions[parents[index]] < limit:
            index -= 1
        if index == 0:
            break
        archive.blockers[rank] = parents[index]
        rank += 1
    archive.blockers[-1] = rank
    return rank


@inline_ir
def insert_entry(
    archive: ParentSetArchive, child: int, rank: int, parents: Int32s, score: float, stream: UInt64s
) -> None:
    """Insert an entry before `rank`. In a full archive it replaces a random one."""
    scores, rows = archive.scores[child], archive.rows[child]
    gap = row = archive.counts[child]
    if gap == len(rows):
        gap = draw_integer(stream, gap)
        row, rank = rows[gap], rank - (gap < rank)
    else:
        archive.counts[child] += 1
    step = 1 if gap < rank else -1
    for index in range(gap, rank, step):
        scores[index], rows[index] = scores[index + step], rows[index + step]
    scores[rank], rows[rank] = score, row
    copy_parents(parents, archive.parents[child, row])
