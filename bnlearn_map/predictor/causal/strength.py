"""How much each link explains, and in which direction, from the CPDs' counts and covariances.

An edge's strength is a partial R²: the fraction of the child's variance, left by its other parents,
that this parent explains. A categorical child's variance is that of its states' indicators.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints, compute_offsets
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.variable import Variable
from bnlearn_map.graphs.dag import Dag, Edge, Family
from bnlearn_map.predictor.cpds.regression import Cpds, GaussianCpd, Regression
from bnlearn_map.predictor.cpds.tables import ConditionalTable

_MIN_TREND = 0.5**0.5
"""A link has a sign if a trend along the parent's order holds most of its effect's variance."""
_MIN_FAMILY_WEIGHT = 1e-4
_RIDGE = 1e-9
_LOGIT_POINTS = 16


class LinkStrength(NamedTuple):
    strength: float = 0.0
    sign: int = 0


def compute_link_strengths(
    schema: Schema, networks: Iterable[tuple[Dag, float]], cpds: Cpds
) -> dict[Edge, LinkStrength]:
    """By sorted pair: the mean over the weighted `networks`, where an absent link counts as 0."""
    weights: dict[Family, float] = defaultdict(float)
    for dag, weight in networks:
        for family in enumerate(dag):
            weights[family] += weight
    sums: dict[Edge, Floats] = defaultdict(lambda: np.zeros(2))
    for (child, parents), weight in weights.items():
        if not parents or weight < _MIN_FAMILY_WEIGHT:
            continue
        cpd = cpds[child, parents]
        edges = _measure_table(cpd) if isinstance(cpd, ConditionalTable) else _measure_effects(cpd)
        for parent, (strength, trend) in zip(parents, edges, strict=True):
            pair = min(parent, child), max(parent, child)
            sums[pair] += weight * min(max(strength, 0.0), 1.0) * np.array([1, trend])
    has_order = [_has_order(variable) for variable in schema.columns]
    return {
        (one, other): LinkStrength(
            min(float(strength), 1.0),
            int(np.sign(trend))
            if has_order[one] and has_order[other] and abs(trend) > _MIN_TREND * strength
            else 0,
        )
        for (one, other), (strength, trend) in sums.items()
    }


def _has_order(variable: Variable) -> bool:
    is_binary = len(variable.states) == 2 and not (variable.pooled or variable.blank_is_state)
    return variable.is_numeric or variable.is_ordered or is_binary


def _measure_table(table: ConditionalTable) -> Iterator[tuple[float, float]]:
    """Each parent's strength, and the partial correlation of its rank with its effect.

    The strength is the larger of the two directions', so that equivalent DAGs agree on it.
    """
    rows, states = np.nonzero(table.counts)
    counts, configurations = table.counts[rows, states], table.configurations[rows]
    for index, own in enumerate(configurations.T):
        strata = np.zeros(len(counts), np.int64)
        for other in set(range(len(table.parents))) - {index}:
            strata = strata * table.shape[other] + configurations[:, other]
        strata = np.unique(strata, return_inverse=True)[1]
        ranks, effects = (
            values - _average_by_group(values, strata, counts)
            for values in (own, _average_by_group(states, rows, counts))
        )
        yield (
            max(_compute_tau(x, y, strata, counts) for x, y in [(own, states), (states, own)]),
            _compute_correlation(ranks, effects, counts * ranks, counts * effects),
        )


def _average_by_group(values: Any, groups: Ints, counts: Floats) -> Floats:
    sums, totals = np.bincount(groups, counts * values), np.bincount(groups, counts)
    return np.asarray(sums[groups] / totals[groups])


def _split_groups(groups: Ints, states: Any) -> Ints:
    return np.unique(groups * (int(states.max(initial=0)) + 1) + states, return_inverse=True)[1]


def _compute_tau(predictor: Any, response: Any, strata: Ints, counts: Floats) -> float:
    """Goodman and Kruskal's partial τ, from cells with positive `counts`."""
    before = _estimate_variance(response, strata, counts)
    after = _estimate_variance(response, _split_groups(strata, predictor), counts)
    return 1 - after / before if before > _RIDGE else 0.0


def _estimate_variance(states: Any, groups: Ints, counts: Floats) -> float:
    """Within `groups`. Each costs a degree of freedom, so sparse tables gain nothing."""
    cells, totals = _split_groups(groups, states), np.bincount(groups, counts)
    squares = counts @ (1 - np.bincount(cells, counts)[cells] / totals[groups])
    return float(squares / max(totals.sum() - np.minimum(totals, 1).sum(), 1))


def _measure_effects(cpd: Regression) -> Iterator[tuple[float, float]]:
    """The same for a regression, from the part of each parent that the others do not predict."""
    covariance = cpd.features.build_covariance(cpd.parents)
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))
    bases = [cpd.features.bases[parent] for parent in cpd.parents]
    offsets = compute_offsets([basis.shape[1] for basis in bases])
    additive = cpd.additive_coefficients
    total = additive.T @ covariance @ additive
    ranks = np.arange(len(cpd.intercepts)) - (len(cpd.intercepts) - 1) / 2
    for index, (parent, basis) in enumerate(zip(cpd.parents, bases, strict=True)):
        own = slice(offsets[index], offsets[index + 1])
        partial, coefficients = np.linalg.inv(precision[own, own]), additive[own]
        explained = coefficients.T @ partial @ coefficients
        if isinstance(cpd, GaussianCpd):
            strength = explained.item() / (explained.item() + cpd.noise_variance)
            effect = coefficients[:, 0]
        else:
            strength = _measure_logits(cpd.intercepts, total - explained, explained)
            effect = coefficients @ ranks
        if parent in cpd.features.scales:
            order = np.eye(basis.shape[1])[0]
        else:
            centred = np.arange(len(basis)) - (len(basis) - 1) / 2
            order = np.linalg.lstsq(basis - basis.mean(axis=0), centred)[0]
        yield strength, _compute_correlation(order, effect, partial @ order, partial @ effect)


def _measure_logits(intercepts: Floats, other: Floats, own: Floats) -> float:
    """The partial R² of a softmax, whose logits are taken as Gaussian with these covariances."""
    rng, points = np.random.default_rng(0), []
    for covariance in (other, own):
        variances, vectors = np.linalg.eigh(covariance)
        variances, vectors = variances[-_LOGIT_POINTS:].clip(min=0), vectors[:, -_LOGIT_POINTS:]
        # Orthonormal antithetic points have exactly this mean and covariance.
        normals = np.linalg.qr(rng.standard_normal((_LOGIT_POINTS, len(variances))))[0]
        half = normals * np.sqrt(_LOGIT_POINTS * variances) @ vectors.T
        points.append(np.vstack([half, -half]))
    logits = intercepts + points[0][:, None] + points[1]
    probabilities = np.exp(logits - logits.max(axis=2, keepdims=True))
    probabilities /= probabilities.sum(axis=2, keepdims=True)
    after = 1 - np.square(probabilities).sum(axis=2).mean()
    before = 1 - np.square(probabilities.mean(axis=1)).sum(axis=1).mean()
    return float(1 - after / before) if before > 0 else 0.0


def _compute_correlation(x: Floats, y: Floats, weighted_x: Floats, weighted_y: Floats) -> float:
    variances = float(x @ weighted_x) * float(y @ weighted_y)
    return float(x @ weighted_y / np.sqrt(variances)) if variances > 0 else 0.0
