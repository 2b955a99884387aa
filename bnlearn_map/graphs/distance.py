"""How far one graph is from another."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from bnlearn_map.graphs.constraints import build_checked_dag
from bnlearn_map.graphs.dag import Edge, list_edges
from bnlearn_map.graphs.knowledge import NamedEdge, parse_edges
from bnlearn_map.graphs.pdag import build_pdag


class Comparison(NamedTuple):
    """A link is a pair of adjacent columns, whichever way its edge points."""

    shd: int
    """Structural Hamming distance between the equivalence classes: the last three added up."""
    true_links: int
    false_links: int
    missed_links: int
    misdirected: int
    """True links that the two classes direct differently, or that only one leaves undecided."""


def compare(
    edges: Iterable[Sequence[Hashable]], reference: Iterable[Sequence[Hashable]]
) -> Comparison:
    """Compare two DAGs, each a list of (parent, child) or a network, as equivalence classes."""
    graphs = parse_edges(edges, "edges"), parse_edges(reference, "reference")
    names = list(dict.fromkeys(name for graph in graphs for edge in graph for name in edge))
    found, true = (_mark_adjacencies(graph, names) for graph in graphs)
    shared = found.keys() & true.keys()
    false, missed = len(found) - len(shared), len(true) - len(shared)
    misdirected = sum(found[link] != true[link] for link in shared)
    return Comparison(false + missed + misdirected, len(shared), false, missed, misdirected)


def _mark_adjacencies(
    edges: list[NamedEdge], names: list[Hashable]
) -> dict[frozenset[int], Edge | None]:
    dag = build_checked_dag(edges, names, "The edges")
    undecided = build_pdag(dag).undecided
    return {frozenset(edge): None if edge in undecided else edge for edge in list_edges(dag)}
