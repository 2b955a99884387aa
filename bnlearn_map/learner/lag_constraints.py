"""What lagged copies add to the constraints, to the prior and to the choice of scales."""

from collections.abc import Hashable, Sequence

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.table import Table
from bnlearn_map.graphs.constraints import Constraints, resolve_constraints
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.graphs.knowledge import Knowledge
from bnlearn_map.scoring.dataset import Dataset

_UNIT_ROOT_LIMIT = 20.7
"""The 1% critical value of Dickey and Fuller's statistic N (1 − ρ), with an intercept."""


def resolve_lag_constraints(
    knowledge: Knowledge | None, schema: Schema, names: Sequence[Hashable], max_parents: int
) -> Constraints:
    """`resolve_constraints` over `names`, with no edge into an exogenous variable."""
    if not schema.lags.any():
        return resolve_constraints(knowledge, names, max_parents)
    copies: dict[Hashable, list[Hashable]] = {}
    for index in np.flatnonzero(schema.lags):
        copies.setdefault(schema.names[schema.base_indices[index]], []).append(schema.names[index])
    constraints = resolve_constraints(
        knowledge and knowledge.extend_to_copies(copies), names, max_parents
    )
    is_exogenous = schema.is_exogenous[list(map(schema.index, names))]
    for parent, child in list_edges(constraints.required):
        if is_exogenous[child]:
            raise InputError(
                f"The edge {names[parent]} -> {names[child]} is required, but a lagged copy or a "
                "column that is constant within each group has no parents."
            )
    forbidden = np.repeat(is_exogenous[:, None], len(names), axis=1)
    if constraints.forbidden is not None:
        forbidden |= constraints.forbidden
    return constraints._replace(forbidden=forbidden)


def find_nonstationary(dataset: Dataset, base_indices: Ints) -> Bools:
    """The numeric variables, with their copies, for which a unit root is not rejected.

    They have no marginal distribution, so normal scores would not hold for later rows.
    """
    first, weights = len(dataset.codes) - len(dataset.values), dataset.weights
    bases, is_nonstationary = base_indices[first:] - first, np.zeros(len(dataset.values), np.bool_)
    for copy in np.flatnonzero(bases != np.arange(len(bases))):
        pair = dataset.values[[copy, bases[copy]]]
        if np.ptp(pair, axis=1).all():
            [[earlier, cross], _] = np.cov(pair / np.ptp(pair), fweights=weights)
            is_nonstationary[bases[copy]] |= (
                weights.sum() * (1 - cross / earlier) < _UNIT_ROOT_LIMIT
            )
    return is_nonstationary[bases]


def compute_persistence_costs(table: Table, names: Sequence[Hashable]) -> Floats | None:
    """The extra prior cost of each edge among `names`; None without lags.

    Persistent series correlate by chance. A predictor with autocorrelation ρ carries 1 / (1 − ρ²)
    times the information of its innovations, which adds −½ ln(1 − ρ²) to the Occam factor: for a
    random walk, about ½ ln N. An edge between two columns pays the smaller of their two costs.
    """
    schema = table.schema
    if not schema.lags.any():
        return None
    costs, first = np.zeros(len(schema.columns)), len(schema.columns) - len(table.values)
    for copy in first + np.flatnonzero(schema.lags[first:] == 1):
        pair = table.values[[copy - first, schema.base_indices[copy] - first]]
        is_known = np.isfinite(pair).all(axis=0)
        if is_known.sum() > 2 and np.ptp(pair[:, is_known], axis=1).all():
            weights = None if table.weights is None else table.weights[is_known]
            [[earlier, cross], [_, later]] = np.cov(pair[:, is_known], fweights=weights)
            unexplained = max(1 - cross**2 / (earlier * later), 1 / table.rows)
            costs[schema.base_indices[copy]] = -np.log(unexplained) / 2
    bases = schema.base_indices[list(map(schema.index, names))]
    return np.where(bases[:, None] == bases, 0.0, np.minimum.outer(costs[bases], costs[bases]))
