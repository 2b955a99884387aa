"""Splitting an equivalence class by the parents of some variables."""

from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.graphs.class_size import count_extensions
from bnlearn_map.graphs.dag import Dag, Edge, list_edges
from bnlearn_map.graphs.pdag import Pdag, build_pdag, get_extension


def split_class(
    structure: Pdag, variables: Collection[int], max_count: int
) -> list[tuple[Dag, float]]:
    """A member for each combination of parent sets of `variables`, and its fraction of the class.

    Members that agree on those parent sets answer an intervention on `variables` alike. Beyond
    `max_count` combinations, that many are selected by systematic sampling.
    """
    parts = list(islice(_iterate_subclasses(structure, variables), max_count + 1))
    if len(parts) == 1:
        return [(structure.dag, 1.0)]
    if len(parts) > max_count:
        levels = (np.arange(max_count) + 0.5) / max_count
        counts = list(_sample_subclasses(structure, variables, levels))
    else:
        counts = [(part.dag, count_extensions(part)[0]) for part in parts]
    total = sum(count for _, count in counts)
    return [(dag, count / total) for dag, count in counts]


def fix_edges(structure: Pdag, edges: Collection[Edge]) -> Pdag:
    """The subclass whose members have `edges` in the same direction as `structure.dag`."""
    is_fixed = np.zeros((len(structure.dag),) * 2, np.bool_)
    for edge in list_edges(structure.dag):
        if edge in edges or edge not in structure.undecided:
            is_fixed[edge] = is_fixed[edge[::-1]] = True
    return build_pdag(structure.dag, is_fixed)


def _split_on_edge(structure: Pdag, variables: Collection[int]) -> list[Pdag]:
    """The subclasses for both directions of an undecided edge of `variables`; none without one."""
    incident = [edge for edge in structure.undecided if any(end in variables for end in edge)]
    if not incident:
        return []
    parent, child = min(incident)
    priority = [0.0] * len(structure.dag)
    priority[parent], priority[child] = 1.0, -1.0
    reversed_member = get_extension(structure, priority)
    return [fix_edges(structure, [(parent, child)]), fix_edges(reversed_member, [(child, parent)])]


def _iterate_subclasses(structure: Pdag, variables: Collection[int]) -> Iterator[Pdag]:
    if not (halves := _split_on_edge(structure, variables)):
        yield structure
    for half in halves:
        yield from _iterate_subclasses(half, variables)


def _sample_subclasses(
    structure: Pdag, variables: Collection[int], levels: Floats
) -> Iterator[tuple[Dag, int]]:
    """Each subclass that holds some of the quantiles `levels` of the members, and how many."""
    if not len(levels):
        return
    if not (halves := _split_on_edge(structure, variables)):
        yield structure.dag, len(levels)
        return
    first_size, second_size = (count_extensions(half)[0] for half in halves)
    fraction = first_size / (first_size + second_size)
    yield from _sample_subclasses(halves[0], variables, levels[levels < fraction] / fraction)
    rest = (levels[levels >= fraction] - fraction) / (1 - fraction)
    yield from _sample_subclasses(halves[1], variables, rest)
