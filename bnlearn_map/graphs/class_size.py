"""How many DAGs an equivalence class has."""

import math
from collections.abc import Iterable

import cliquepicking

from bnlearn_map.graphs.dag import Edge, find_components
from bnlearn_map.graphs.pdag import Pdag, build_pdag

_ALWAYS_EXACT_VARIABLES = 16
_MAX_EXACT_STEPS = 200_000


def count_extensions(structure: Pdag) -> tuple[int, bool]:
    """The number of members, and whether it is only an estimate."""
    if not structure.undecided:
        return 1, False
    reversible = build_pdag(structure.dag).undecided
    groups = find_components({variable for edge in reversible for variable in edge}, reversible)
    group_of = {variable: number for number, group in enumerate(groups) for variable in group}
    edges_in: list[list[Edge]] = [[] for _ in groups]
    for edge in sorted(reversible):
        edges_in[group_of[edge[0]]].append(edge)
    size, estimated = 1, False
    for edges in edges_in:
        fixed = set(edges) - structure.undecided
        if not fixed:
            size *= _count_unconstrained(edges)
        elif len(fixed) < len(edges):
            orientations = _Orientations(edges, fixed)
            size *= max(1, orientations.count_orientations(frozenset(orientations.adjacent)))
            estimated |= orientations.estimated
    return size, estimated


def _count_unconstrained(edges: list[Edge]) -> int:
    variables = {variable: None for edge in edges for variable in edge}
    if len(edges) == len(variables) - 1:
        return len(variables)  # a tree: one member for each root
    number = {variable: index for index, variable in enumerate(variables)}
    both_ways = [(number[a], number[b]) for edge in edges for a, b in (edge, edge[::-1])]
    return int(cliquepicking.mec_size(both_ways))


class _Orientations:
    """Counts a chordal graph's collider-free DAGs that hold some `fixed` edges.

    Each has one root. Choosing it directs some edges and leaves smaller chordal graphs
    (He, Jia and Yu 2015). Once the steps run out, one root stands for all tails of fixed
    edges, and one for all other variables.
    """

    def __init__(self, edges: Iterable[Edge], fixed: set[Edge]) -> None:
        self.adjacent: dict[int, set[int]] = {}
        for one, other in edges:
            self.adjacent.setdefault(one, set()).add(other)
            self.adjacent.setdefault(other, set()).add(one)
        self.estimated = False
        self._fixed = fixed
        self._steps_left = math.inf if len(self.adjacent) <= _ALWAYS_EXACT_VARIABLES else 0.0
        self._steps_left += _MAX_EXACT_STEPS
        self._counts: dict[frozenset[int], int] = {}

    def count_orientations(self, variables: frozenset[int]) -> int:
        if variables not in self._counts:
            self._counts[variables] = self._sum_over_roots(variables)
        return self._counts[variables]

    def _sum_over_roots(self, variables: frozenset[int]) -> int:
        links = [(a, b) for a in sorted(variables) for b in sorted(self.adjacent[a] & variables)]
        heads = {head for _, head in self._fixed.intersection(links)}
        if not heads:
            return _count_unconstrained([(a, b) for a, b in links if a < b])
        tails = {tail for tail, _ in self._fixed.intersection(links)} - heads
        total = 0
        for roots in sorted(tails), sorted(variables - heads - tails):
            subtotal = 0
            for tried, root in enumerate(roots):
                if subtotal and self._steps_left < 0:
                    self.estimated, subtotal = True, subtotal * len(roots) // tried
                    break
                self._steps_left -= len(links)
                subtotal += self._count_from_root(root, variables, links)
            total += subtotal
        return total

    def _count_from_root(self, root: int, variables: frozenset[int], links: list[Edge]) -> int:
        directed = self._orient_from_root(root, variables)
        if any((head, tail) in self._fixed for tail, head in directed):
            return 0
        rest = [link for link in links if directed.isdisjoint((link, link[::-1]))]
        groups = find_components({variable for variable, _ in rest}, rest)
        return math.prod(self.count_orientations(frozenset(group)) for group in groups)

    def _orient_from_root(self, root: int, variables: frozenset[int]) -> set[Edge]:
        queue = [(root, other) for other in self.adjacent[root] & variables]
        directed = set(queue)
        while queue:
            tail, head = queue.pop()
            for onward in (self.adjacent[head] & variables) - self.adjacent[tail] - {tail}:
                if (head, onward) not in directed:
                    directed.add((head, onward))
                    queue.append((head, onward))
        return directed
