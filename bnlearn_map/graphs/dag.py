"""A DAG over variables 0..n-1, held as each variable's sorted parents."""

import heapq
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from typing import TypeAlias

Dag: TypeAlias = tuple[tuple[int, ...], ...]
Edge: TypeAlias = tuple[int, int]
"""(parent, child)"""
Family: TypeAlias = tuple[int, tuple[int, ...]]
"""(child, sorted parents): an item of `enumerate(dag)`."""


def list_edges(dag: Dag) -> list[Edge]:
    return sorted((parent, child) for child, parents in enumerate(dag) for parent in parents)


def build_dag(edges: Iterable[Edge], variable_count: int) -> Dag:
    parents: list[set[int]] = [set() for _ in range(variable_count)]
    for parent, child in edges:
        parents[child].add(parent)
    return tuple(tuple(sorted(members)) for members in parents)


def sort_topologically(dag: Dag) -> list[int]:
    """Parents before children. Raises `graphlib.CycleError` if there is a cycle."""
    return list(TopologicalSorter(dict(enumerate(dag))).static_order())


def list_children(dag: Sequence[tuple[int, ...]]) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in dag]
    for child, parents in enumerate(dag):
        for parent in parents:
            children[parent].append(child)
    return children


def sort_by_priority(dag: Dag, priority: Sequence[float]) -> list[int]:
    """The topological order that always takes the free variable of lowest `priority`."""
    children, waiting_counts = list_children(dag), [len(parents) for parents in dag]
    free = sorted(
        (priority[variable], variable) for variable, count in enumerate(waiting_counts) if not count
    )
    order = []
    while free:
        order.append(heapq.heappop(free)[1])
        for child in children[order[-1]]:
            waiting_counts[child] -= 1
            if not waiting_counts[child]:
                heapq.heappush(free, (priority[child], child))
    return order


def is_ancestor(dag: Sequence[tuple[int, ...]], ancestor: int, variables: Iterable[int]) -> bool:
    """Whether `ancestor` is one of `variables` or has a path to one."""
    seen = frontier = set(variables)
    while frontier and ancestor not in frontier:
        frontier = {parent for variable in frontier for parent in dag[variable]} - seen
        seen |= frontier
    return bool(frontier)


def find_components(variables: Iterable[int], links: Iterable[Edge]) -> list[list[int]]:
    """The connected components that `links` make among `variables`, each sorted."""
    group_of = {variable: [variable] for variable in variables}
    for one, other in links:
        if one in group_of and other in group_of and group_of[one] is not group_of[other]:
            smaller, larger = sorted((group_of[one], group_of[other]), key=len)
            larger += smaller
            group_of.update(dict.fromkeys(smaller, larger))
    return sorted(sorted(group) for group in {id(g): g for g in group_of.values()}.values())
