"""The distinct networks and families of a mixture."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.graphs.dag import Dag, Family


class IndexedNetworks(NamedTuple):
    dags: list[Dag]
    weights: Floats
    families: list[Family]
    family_indices: Ints
    """(networks, variables)"""


def index_networks(dags: Sequence[Dag], weights: Sequence[float] | Floats) -> IndexedNetworks:
    """Equal networks are merged, those of weight 0 dropped, and the weights normalised."""
    weight_by_dag: dict[Dag, float] = {}
    for dag, weight in zip(dags, weights, strict=True):
        if weight > 0:
            weight_by_dag[dag] = weight_by_dag.get(dag, 0.0) + weight
    indices: dict[Family, int] = {}
    rows = [[indices.setdefault(f, len(indices)) for f in enumerate(d)] for d in weight_by_dag]
    normalized = np.array(list(weight_by_dag.values())) / math.fsum(weight_by_dag.values())
    return IndexedNetworks(list(weight_by_dag), normalized, list(indices), np.array(rows, np.int64))
