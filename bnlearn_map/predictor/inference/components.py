"""Splitting a row's missing variables into independent connected components."""

from functools import lru_cache
from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Bools, Ints, UInt32s, UInt64s
from bnlearn_map.jit.compiler import inline_ir
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.inference.factors import (
    CHILD,
    FULLY_OBSERVED,
    OBSERVED_CHILD,
    START,
    STOP,
    Factors,
)


@struct
class Components:
    """A union-find forest over the missing variables, joined when they share a factor."""

    is_relevant: Bools
    """By CHILD field. False for a barren variable: no descendant of it is queried or observed."""
    roots_by_column: UInt32s
    key: UInt64s
    """By root: a hash of the component's set of families."""
    is_queried: Bools
    """By root: whether any of its missing variables is queried."""
    head: Ints
    """By root: the first node of its list of families, or -1."""
    family: UInt32s
    next_node: Ints
    roots: UInt32s
    gathered_families: UInt32s
    gathered_variables: UInt32s
    family_hashes: UInt64s
    list_lengths: Ints
    """The number of relevant families, and how many of them are in the lists."""


def allocate_components(n_columns: int, n_families: int) -> Components:
    is_relevant, is_queried = np.zeros((2, n_columns + 2), np.bool_)
    is_relevant[OBSERVED_CHILD], is_relevant[FULLY_OBSERVED] = True, False
    head, next_node = np.empty((2, n_columns + 1), np.int64)
    roots_by_column, family, roots, families, variables = np.empty((5, n_columns + 1), np.uint32)
    return Components(
        is_relevant,
        roots_by_column,
        np.empty(n_columns, np.uint64),
        is_queried,
        head,
        family,
        next_node,
        roots,
        families,
        variables,
        draw_family_hashes(n_families),
        np.zeros(2, np.int64),
    )


@lru_cache(maxsize=8)
def draw_family_hashes(count: int) -> UInt64s:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


@inline_ir
def split_components(
    factors: Factors,
    network: UInt32s,
    missing: UInt32s,
    query_offsets: Ints,
    components: Components,
) -> int:
    """List the `roots` under `network`, whose families are in topological order; count them."""
    is_relevant, keys, roots = components.is_relevant, components.key, components.roots_by_column
    for column in missing:
        is_relevant[column] = components.is_queried[column] = query_offsets[column] >= 0
        roots[column], keys[column], components.head[column] = column, 0, -1
    n_list_nodes, index = np.uint64(0), np.uint64(len(network))
    while index:
        index -= np.uint64(1)
        family = network[index]
        if is_relevant[factors.fields[family, CHILD]]:
            components.family[n_list_nodes] = family
            n_list_nodes += np.uint64(1)
            _union_scope(factors, family, components)
    components.list_lengths[0], components.list_lengths[1] = n_list_nodes, 0
    for column in missing:
        if roots[column] != column:
            root = roots[column] = _find_root(roots, column)
            components.is_queried[root] |= components.is_queried[column]
            keys[root] += keys[column]
    n_roots = np.uint64(0)
    for column in missing:
        components.roots[n_roots] = column
        n_roots += np.uint64((roots[column] == column) & (keys[column] != 0))
    return int(n_roots)


@inline_ir
def gather_component(factors: Factors, components: Components, root: int) -> tuple[int, int]:
    """List a component's families and variables in topological order. Returns their counts."""
    for node in range(components.list_lengths[1], components.list_lengths[0]):  # at the first call
        first = factors.columns[np.uint64(factors.fields[components.family[node], START])]
        own_root = components.roots_by_column[first]
        components.next_node[node], components.head[own_root] = components.head[own_root], node
    components.list_lengths[1] = components.list_lengths[0]
    n_families = n_missing = 0
    list_node = components.head[root]
    while list_node >= 0:
        family = components.gathered_families[n_families] = components.family[np.uint64(list_node)]
        components.gathered_variables[n_missing] = factors.fields[family, CHILD]
        n_families += 1
        n_missing += factors.fields[family, CHILD] >= 0
        list_node = components.next_node[np.uint64(list_node)]
    return n_families, n_missing


@inline_ir
def _union_scope(factors: Factors, family: int, components: Components) -> None:
    start, stop = np.uint64(factors.fields[family, START]), np.uint64(factors.fields[family, STOP])
    first, roots = factors.columns[start], components.roots_by_column
    components.is_relevant[first] = True
    components.key[first] += components.family_hashes[family]
    for offset in range(start + np.uint64(1), stop):
        components.is_relevant[factors.columns[offset]] = True
        roots[_find_root(roots, factors.columns[offset])] = _find_root(roots, first)


@inline_ir
def _find_root(roots: UInt32s, column: Any) -> Any:
    root = column
    while roots[root] != root:
        roots[root] = roots[roots[root]]
        root = roots[root]
    return root
