"""DAGs as kernels hold them.

A packed DAG is an int32 matrix with a row for each variable: the number of parents, then the sorted
parents. `children` is a bit matrix with a row of words for each variable.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Int32s, UInt64s
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.jit.compiler import inline, kernel, subroutine
from bnlearn_map.jit.intrinsics import find_lowest_bit


class DagSet(NamedTuple):
    """Many DAGs that share their parent sets: DAG i is `parent_sets[choices[i]]`."""

    choices: Int32s
    parent_sets: Int32s


def get_dag(dags: DagSet, index: int) -> Dag:
    return unpack_parents(dags.parent_sets[dags.choices[index]])


def stack_dags(packed_dags: Int32s) -> DagSet:
    """The set of a stack of packed DAGs."""
    n_dags, variable_count, width = packed_dags.shape
    choices = np.arange(n_dags * variable_count, dtype=np.int32).reshape(n_dags, variable_count)
    return DagSet(choices, packed_dags.reshape(-1, width))


def unpack_masks(masks: Int32s) -> DagSet:
    """The set of DAGs whose parents are given as bit masks, shaped (DAGs, variables)."""
    variable_count = masks.shape[1]
    occurs = np.zeros(1 << variable_count, np.bool_)
    occurs[masks] = True
    members = np.flatnonzero(occurs)[:, None] >> np.arange(variable_count) & 1
    parents = np.argsort(-members, axis=1, kind="stable")
    parent_sets = np.column_stack([members.sum(axis=1), parents]).astype(np.int32, order="C")
    return DagSet((np.cumsum(occurs, dtype=np.int32) - 1)[masks], parent_sets)


def pack_parents(parent_sets: Sequence[tuple[int, ...]], max_parents: int) -> Int32s:
    packed = np.zeros((len(parent_sets), max_parents + 1), np.int32)
    for row, parents in enumerate(parent_sets):
        if parents:
            packed[row, : len(parents) + 1] = len(parents), *parents
    return packed


def unpack_parents(packed: Int32s) -> Dag:
    rows = packed[:, : packed[:, 0].max(initial=0) + 1].tolist()
    return tuple([tuple(row[1 : row[0] + 1]) for row in rows])


def allocate_bit_matrix(n_rows: int, variable_count: int) -> UInt64s:
    return np.zeros((n_rows, -(-variable_count // 64)), np.uint64)


@inline
def has_bit(bits: UInt64s, variable: int) -> bool:
    return bool(bits[variable >> 6] >> np.uint64(variable & 63) & np.uint64(1))


@inline
def flip_bit(bits: UInt64s, variable: int) -> None:
    bits[variable >> 6] ^= np.uint64(1) << np.uint64(variable & 63)


@inline
def find_parent_index(parents: Int32s, variable: int) -> int:
    """Where `variable` stands among the parents, counting from 1; 0 if it is not one."""
    index: int = parents[0]
    while index > 0 and parents[index] != variable:
        index -= 1
    return index


@inline
def copy_parents(source: Int32s, target: Int32s) -> None:
    for index in range(source[0] + 1):
        target[index] = source[index]


@subroutine
def toggle_parent(parents: Int32s, variable: int) -> None:
    """Drop `variable` if it is a parent; else add it."""
    index = find_parent_index(parents, variable)
    if index:
        for later in range(index, parents[0]):
            parents[later] = parents[later + 1]
        parents[0] -= 1
        return
    parents[0] += 1
    index = parents[0]
    while index > 1 and parents[index - 1] > variable:
        parents[index] = parents[index - 1]
        index -= 1
    parents[index] = variable


@inline
def flip_edges(children: UInt64s, child: int, parents: Int32s) -> None:
    """Enter a family's edges in `children`, or take them out again."""
    for index in range(1, parents[0] + 1):
        flip_bit(children[parents[index]], child)


def build_child_bits(dag: Int32s) -> UInt64s:
    children = allocate_bit_matrix(len(dag), len(dag))
    _insert_edges(dag, children)
    return children


@kernel
def _insert_edges(dag: Int32s, children: UInt64s) -> None:
    for child in range(len(dag)):
        flip_edges(children, child, dag[child])


@subroutine
def find_distant(children: UInt64s, variable: int, distant: UInt64s, queue: UInt64s) -> int:
    """Set `distant` to what `variable` reaches by two edges or more. Returns the words visited."""
    n_words, steps = len(distant), 1
    for word in range(n_words):
        distant[word], queue[word] = 0, children[variable, word]
    word = 0
    while word < n_words:
        if queue[word] == 0:
            word += 1
            continue
        reached = 64 * word + find_lowest_bit(queue[word])
        queue[word] &= queue[word] - np.uint64(1)
        for other in range(n_words):
            queue[other] |= children[reached, other] & ~(distant[other] | children[variable, other])
            distant[other] |= children[reached, other]
        word, steps = 0, steps + 1
    return steps * n_words


@inline
def find_descendants(children: UInt64s, variable: int, descendants: UInt64s, queue: UInt64s) -> int:
    visited = find_distant(children, variable, descendants, queue)
    for word in range(len(descendants)):
        descendants[word] |= children[variable, word]
    return visited
