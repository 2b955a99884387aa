"""The CPDs of the other members of an equivalence class, derived from the stored member's.

Every family of an equivalent DAG lies inside one family of the stored DAG (Chickering 1995), whose
counts or covariances are therefore sufficient. So a loaded model needs no training rows.
"""

from dataclasses import replace

import numpy as np

from bnlearn_map.core.arrays import Floats, compute_offsets
from bnlearn_map.graphs.dag import Dag, Family
from bnlearn_map.predictor.cpds.interpolation import interpolate
from bnlearn_map.predictor.cpds.regression import Cpd, Cpds, Features, GaussianCpd
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.predictor.cpds.smoothing import tune_smoothing
from bnlearn_map.predictor.cpds.tables import ConditionalTable, pack_tables

_RIDGE = 1e-9
_MIN_VARIANCE = 1e-8


def derive_cpd(family: Family, stored_dag: Dag, cpds: Cpds) -> Cpd:
    """`family` belongs to a DAG that is equivalent to `stored_dag`."""
    child, parents = family
    scope = {child, *parents}
    candidates = (cpds[variable, stored_dag[variable]] for variable in sorted(scope))
    covering = next(cpd for cpd in candidates if scope <= {cpd.child, *cpd.parents})
    if isinstance(covering, GaussianCpd):
        return _derive_gaussian(covering, child, parents)
    assert isinstance(covering, ConditionalTable), "a softmax family has no reversible edge"
    return _derive_table(covering, child, parents)


def _derive_table(
    table: ConditionalTable, child: int, parents: tuple[int, ...]
) -> ConditionalTable:
    axes = [(*table.parents, table.child).index(variable) for variable in (*parents, child)]
    shape = tuple(table.shape[axis] for axis in axes)
    rows, states = np.nonzero(table.counts)
    cells = np.column_stack([table.configurations[rows], states])[:, axes].astype(np.int16)
    configurations, groups = np.unique(cells[:, :-1], axis=0, return_inverse=True)
    counts = np.zeros((len(configurations), shape[-1]))
    np.add.at(counts, (groups.ravel(), cells[:, -1]), table.counts[rows, states])
    derived = replace(
        table,
        child=child,
        parents=parents,
        shape=shape,
        configurations=configurations,
        counts=counts,
    )
    if len(table.base_measure):
        measures = np.split(table.base_measure, np.cumsum(table.shape)[:-1])
        return replace(derived, base_measure=np.concatenate([measures[axis] for axis in axes]))
    [smoothing] = tune_smoothing(pack_tables([derived], [0]).sparse).tolist()
    derived.concentration, derived.marginal_exponent, derived.parent_exponent = smoothing
    return derived


def _derive_gaussian(cpd: GaussianCpd, child: int, parents: tuple[int, ...]) -> GaussianCpd:
    """A linear regression, since only the edges of linear families are reversible."""
    scales = cpd.features.scales
    bases = {parent: cpd.features.bases[parent] for parent in cpd.parents}
    bases[cpd.child] = _compute_position_latents(cpd.scale)[:, None] - cpd.intercepts
    offsets = compute_offsets([basis.shape[1] for basis in bases.values()])
    columns = {
        variable: offset + np.arange(1 if variable in scales else bases[variable].shape[1])
        for variable, offset in zip(bases, offsets, strict=False)
    }
    loadings = np.column_stack([np.eye(len(cpd.coefficients)), cpd.coefficients])
    joint = loadings.T @ cpd.features.build_covariance(cpd.parents) @ loadings
    joint[-1, -1] += cpd.noise_variance

    [response] = columns[child]
    inputs = np.array([column for parent in parents for column in columns[parent]], np.int64)
    gram = joint[np.ix_(inputs, inputs)] + _RIDGE * np.eye(len(inputs))
    slopes = np.linalg.solve(gram, joint[inputs, response])
    variance = max(joint[response, response] - slopes @ joint[inputs, response], _MIN_VARIANCE)
    mean = np.median(_compute_position_latents(scales[child]) - bases[child][:, 0])
    features = Features(
        {parent: bases[parent][:, : len(columns[parent])] for parent in parents},
        scales,
        {(u, v): joint[np.ix_(columns[u], columns[v])] for u in parents for v in parents if u <= v},
    )
    return GaussianCpd(
        child=child,
        parents=parents,
        features=features,
        intercepts=np.array([mean]),
        coefficients=slopes[:, None],
        information=cpd.information * cpd.noise_variance / variance,
        prior_precisions=np.full(len(inputs), _RIDGE),
        noise=np.array([[1.0, 0.0, np.sqrt(variance)]]),
    )


def _compute_position_latents(scale: Scale) -> Floats:
    """The latent value at each row of the variable's basis."""
    return interpolate(np.arange(scale.positions[-1] + 1), scale.positions, scale.latents)
