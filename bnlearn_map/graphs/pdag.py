"""Equivalence classes, as PDAGs: the DAGs that reversals of covered edges join.

`fixed_pairs` flags the pairs whose edge may not be reversed. By Chickering (1995) a class is then
the part of a Markov equivalence class that agrees with a DAG on its fixed edges, and Meek's
(1995) four rules find the other compelled edges.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Int32s, UInt64s
from bnlearn_map.graphs.dag import Dag, Edge, build_dag, list_children, list_edges
from bnlearn_map.graphs.packed import (
    DagSet,
    copy_parents,
    find_parent_index,
    pack_parents,
    stack_dags,
)
from bnlearn_map.jit.compiler import inline_ir, kernel
from bnlearn_map.jit.random import extend_hash

_NO_EDGE_WEIGHTS = np.empty((0, 0, 0))
_VARIABLES_PER_CALL = 2**18


class Pdag(NamedTuple):
    dag: Dag
    """Any member."""
    undecided: frozenset[Edge]
    """The member's edges that another member has the other way round."""
    key: int
    """A 64-bit hash that all members share."""


def build_pdag(
    dag: Dag, fixed_pairs: Bools | None = None, fixed_variables: Bools | None = None
) -> Pdag:
    """No edge of one of `fixed_variables` is reversed."""
    n, packed = len(dag), pack_parents(dag, max(map(len, dag), default=0))
    compelled, key = np.empty(packed.shape, np.bool_), np.empty(1, np.uint64)
    fixed_pairs = np.zeros((n, n), np.bool_) if fixed_pairs is None else fixed_pairs
    fixed_variables = np.zeros(n, np.bool_) if fixed_variables is None else fixed_variables
    fixed, buffers = (fixed_pairs, fixed_variables[None]), (packed.copy(), compelled)
    _classify_dags(stack_dags(packed[None]), fixed, buffers, np.ones(1), key, _NO_EDGE_WEIGHTS)
    is_parent = np.arange(packed.shape[1] - 1) < packed[:, :1]
    children, indices = np.nonzero(~compelled[:, 1:] & is_parent)
    undecided = zip(packed[children, indices + 1].tolist(), children.tolist(), strict=True)
    return Pdag(dag, frozenset(undecided), int(key[0]))


def classify_dags(
    dags: DagSet, weights: Floats, fixed_pairs: Bools, fixed_variables: Bools
) -> tuple[UInt64s, Floats, Floats]:
    """Each DAG's key; and by [child, parent], the weight of an edge, and of its being compelled."""
    dag_count, n = dags.choices.shape
    keys, edge_weights = np.empty(dag_count, np.uint64), np.zeros((2, n, n))
    shape = n, dags.parent_sets.shape[1]
    buffers = np.empty(shape, np.int32), np.empty(shape, np.bool_)
    step = max(1, _VARIABLES_PER_CALL // n)
    for start in range(0, dag_count, step):
        part = slice(start, start + step)
        batch = DagSet(dags.choices[part], dags.parent_sets)
        fixed = fixed_pairs, fixed_variables[part]
        _classify_dags(batch, fixed, buffers, weights[part], keys[part], edge_weights)
    return keys, edge_weights[0], edge_weights[1]


@inline_ir
def _is_compelled(dag: Int32s, compelled: Bools, tail: int, head: int) -> bool:
    """Whether a collider or one of Meek's rules compels tail → head."""
    for index in range(1, dag[tail, 0] + 1):
        if compelled[tail, index] and not find_parent_index(dag[head], dag[tail, index]):
            return True  # rule 1
    for index in range(1, dag[head, 0] + 1):
        other = dag[head, index]
        before, after = find_parent_index(dag[tail], other), find_parent_index(dag[other], tail)
        if other == tail:
            continue
        if not before and not after:
            return True  # a collider
        if not compelled[head, index]:
            continue
        if after and compelled[other, after]:
            return True  # rule 2
        for second in range(1, dag[head, 0] + 1 if after else 0):
            third = dag[head, second]
            joined = find_parent_index(dag[other], third) or find_parent_index(dag[third], other)
            if compelled[head, second] and third != other and not joined:
                return True  # rule 3
        for second in range(1, dag[other, 0] + 1):
            third = dag[other, second]
            apart = compelled[other, second] and not find_parent_index(dag[head], third)
            if apart and (
                find_parent_index(dag[tail], third) or find_parent_index(dag[third], tail)
            ):
                return True  # rule 4
    return False


@inline_ir
def _mark_compelled(dag: Int32s, fixed_pairs: Bools, is_fixed: Bools, compelled: Bools) -> None:
    for child in range(len(dag)):
        for index in range(1, dag[child, 0] + 1):
            parent = dag[child, index]
            compelled[child, index] = (
                fixed_pairs[child, parent] | is_fixed[child] | is_fixed[parent]
            )
    changed = True
    while changed:
        changed = False
        for child in range(len(dag)):
            for index in range(1, dag[child, 0] + 1):
                if not compelled[child, index] and _is_compelled(
                    dag, compelled, dag[child, index], child
                ):
                    compelled[child, index] = changed = True


@kernel
def _classify_dags(
    dags: DagSet,
    fixed: tuple[Bools, Bools],
    workspace: tuple[Int32s, Bools],
    weights: Floats,
    keys: UInt64s,
    edge_weights: Floats,
) -> None:
    (fixed_pairs, fixed_variables), (dag, compelled) = fixed, workspace
    for dag_index in range(len(keys)):
        for child in range(len(dag)):
            copy_parents(dags.parent_sets[dags.choices[dag_index, child]], dag[child])
        _mark_compelled(dag, fixed_pairs, fixed_variables[dag_index], compelled)
        keys[dag_index] = 0
        for child in range(len(dag)):
            for index in range(1, dag[child, 0] + 1):
                parent = dag[child, index]
                pair = min(parent, child) * len(dag) + max(parent, child)
                mark = compelled[child, index] * (1 + (parent < child))
                keys[dag_index] += extend_hash(np.uint64(0), 3 * pair + mark)
                if len(edge_weights):
                    edge_weights[0, child, parent] += weights[dag_index]
                    edge_weights[1, child, parent] += weights[dag_index] * compelled[child, index]


def get_extension(structure: Pdag, priority: Sequence[float]) -> Pdag:
    """The member that puts variables of high `priority` last (Dor and Tarsi 1992)."""
    if not structure.undecided:
        return structure
    dag, undecided = structure.dag, structure.undecided
    selected = {variable for edge in undecided for variable in edge}
    children = list_children(dag)
    adjacent = {variable: {*dag[variable], *children[variable]} & selected for variable in selected}
    reversible = undecided | {(child, parent) for parent, child in undecided}
    chosen, queue = [], sorted((-priority[variable], variable) for variable in selected)
    while queue:
        sink = heapq.heappop(queue)[1]
        others = adjacent.get(sink)
        if others is None or any((sink, c) not in reversible for c in others & {*children[sink]}):
            continue
        free = [other for other in others if (other, sink) in reversible]
        if all(others - {other} <= adjacent[other] for other in free):
            chosen += [(other, sink) for other in free]
            for other in adjacent.pop(sink):
                adjacent[other].remove(sink)
                heapq.heappush(queue, (-priority[other], other))
    fixed = [edge for edge in list_edges(dag) if edge not in undecided]
    return Pdag(build_dag(fixed + chosen, len(dag)), frozenset(chosen), structure.key)
