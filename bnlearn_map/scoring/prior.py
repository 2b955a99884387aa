"""The penalty of a family under the four priors and the user's knowledge."""

import math
from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Int32s
from bnlearn_map.graphs.constraints import Constraints
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.jit.compiler import get_python_function, inline
from bnlearn_map.jit.structs import struct
from bnlearn_map.options import Options


@struct
class Prior:
    """Matrices are indexed [child, parent]."""

    size_costs: Floats
    """The penalty for 0, 1, ... parents; infinite past `max_parents`."""
    parameter_cost: float
    edge_costs: Floats
    """What a belief adds to an edge's penalty; infinite for a forbidden edge."""
    required: Bools


def build_prior(options: Options, constraints: Constraints, n_rows: float) -> Prior:
    n, name = len(constraints.required), options.resolved_prior
    strength = float(options.prior_strength)
    edge_cost = strength * math.log(n) if name == "edges" else 0.0
    size_costs = edge_cost * np.arange(n + 1, dtype=np.float64)
    if name == "fair":
        sizes = np.arange(1, n)
        size_costs[1:n] = strength * np.cumsum(np.log((n - sizes) / sizes))
    size_costs[n if options.max_parents is None else min(n, options.max_parents + 1) :] = np.inf
    edge_costs, required = np.zeros((n, n)), np.zeros((n, n), np.bool_)
    if name == "edges" and constraints.edge_costs is not None:
        edge_costs += strength * constraints.edge_costs
    for (parent, child), belief in constraints.beliefs.items():
        edge_costs[child, parent] = -math.log(belief / (1 - belief)) - edge_cost
    if constraints.forbidden is not None:
        edge_costs[constraints.forbidden] = np.inf
        for parent, child in list_edges(constraints.required):
            required[child, parent] = True
    parameter_cost = strength * math.log(n_rows) / 2 if name == "parameters" else 0.0
    return Prior(size_costs, parameter_cost, edge_costs, required)


@inline
def compute_penalty(prior: Prior, n_parents: Any, n_parameters: Any, edge_costs: Any) -> Any:
    """Of one family or of arrays of them. `edge_costs` is the sum over a family's edges."""
    return prior.size_costs[n_parents] + prior.parameter_cost * n_parameters + edge_costs


def compute_family_penalties(
    prior: Prior, children: Int32s, parent_sets: Int32s, parameter_counts: Floats
) -> Floats:
    """`compute_penalty` of packed families, run by the interpreter."""
    sizes, parents = parent_sets[:, 0], parent_sets[:, 1:]
    is_parent = np.arange(parents.shape[1]) < sizes[:, None]
    edge_sums = prior.edge_costs[children[:, None], parents].sum(axis=1, where=is_parent)
    return np.asarray(
        get_python_function(compute_penalty)(prior, sizes, parameter_counts, edge_sums)
    )
