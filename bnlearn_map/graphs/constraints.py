"""Knowledge on variable numbers, checked for contradictions."""

from collections.abc import Hashable, Sequence
from graphlib import CycleError
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats
from bnlearn_map.core.errors import InputError
from bnlearn_map.graphs.dag import Dag, Edge, build_dag, sort_topologically
from bnlearn_map.graphs.knowledge import Knowledge, NamedEdge


class Constraints(NamedTuple):
    required: Dag
    forbidden: Bools | None
    """Indexed [child, parent]; None where there is no knowledge at all."""
    beliefs: dict[Edge, float]
    edge_costs: Floats | None = None
    """Symmetric: what each edge adds to the penalty of the "edges" prior at strength 1."""


def build_checked_dag(edges: Sequence[NamedEdge], names: Sequence[Hashable], what: str) -> Dag:
    """The DAG of `edges`, or an error that spells out a cycle."""
    number = {name: position for position, name in enumerate(names)}
    dag = build_dag(((number[parent], number[child]) for parent, child in edges), len(names))
    try:
        sort_topologically(dag)
    except CycleError as error:
        cycle = " -> ".join(str(names[variable]) for variable in error.args[1])
        raise InputError(f"{what} form a cycle: {cycle}.") from None
    return dag


def resolve_constraints(
    knowledge: Knowledge | None, names: Sequence[Hashable], max_parents: int
) -> Constraints:
    """Resolve `knowledge` over `names`. What it says of any other variable is passed over."""
    if knowledge is None or not knowledge.columns:
        return Constraints(((),) * len(names), None, {})
    number = {name: position for position, name in enumerate(names)}

    def is_known_edge(edge: NamedEdge) -> bool:
        return edge[0] in number and edge[1] in number

    forbidden = _find_tier_violations(knowledge, number)
    for parent, child in filter(is_known_edge, knowledge.forbidden):
        forbidden[number[child], number[parent]] = True
    for parent, child in knowledge.required:
        edge = f"The edge {parent} -> {child}"
        if not is_known_edge((parent, child)):
            raise InputError(f"{edge} is required, but a column with one value has no edges.")
        if (parent, child) in knowledge.forbidden:
            raise InputError(f"{edge} is both required and forbidden.")
        if forbidden[number[child], number[parent]]:
            raise InputError(f"{edge} is required, but first, last or the tiers forbid it.")
    required = build_checked_dag(knowledge.required, names, "The required edges")
    for name, parents in zip(names, required, strict=True):
        if len(parents) > max_parents:
            raise InputError(
                f"{name} has {len(parents)} required parents, but max_parents is {max_parents}."
            )
    beliefs = {
        (number[edge[0]], number[edge[1]]): float(belief)
        for edge, belief in knowledge.beliefs.items()
        if is_known_edge(edge)
    }
    return Constraints(required, forbidden, beliefs)


def _find_tier_violations(knowledge: Knowledge, number: dict[Hashable, int]) -> Bools:
    """The edges that point to an earlier tier. Variables in no tier lie between first and last."""
    tiers = [knowledge.first, *knowledge.tiers, knowledge.last]
    tier_of = np.full(len(number), np.nan)
    seen: dict[Hashable, int] = {}
    for level, tier in enumerate(tiers):
        for name in tier:
            if seen.setdefault(name, level) != level:
                raise InputError(f"{name} is in more than one of first, last and the tiers.")
            if name in number:
                tier_of[number[name]] = level
    as_child = np.nan_to_num(tier_of, nan=len(tiers) - 1.5)
    as_parent = np.nan_to_num(tier_of, nan=0.5)
    backwards: Bools = as_child[:, None] < as_parent
    return backwards
