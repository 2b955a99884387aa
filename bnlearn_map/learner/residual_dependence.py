"""A score test for the dependence that a network of tables leaves unexplained."""

import math

import numpy as np

from bnlearn_map.core.arrays import Float32s, Floats, compute_offsets
from bnlearn_map.graphs.dag import Dag, sort_topologically
from bnlearn_map.scoring.dataset import Dataset, group_equal_rows
from bnlearn_map.scoring.regression.basis import Basis

_MAX_TESTED_CHILDREN = 16
_MAX_TESTED_COLUMNS = 4
"""Of each variable, the leading columns only."""
_ROWS_PER_CHUNK = 2**13


def estimate_residual_gain(dataset: Dataset, bases: list[Basis], dag: Dag) -> float:
    """Nats from a child's best further parent in a softmax, averaged over some children."""
    variable_count = len(bases)
    tables = [basis.table[:, : min(basis.linear_count, _MAX_TESTED_COLUMNS)] for basis in bases]
    order = sort_topologically(dag)
    offsets = compute_offsets([tables[variable].shape[1] for variable in order])
    positions = range(variable_count - 1, 0, -math.ceil(variable_count / _MAX_TESTED_CHILDREN))
    residuals = [_compute_residuals(dataset, dag, order[p], tables[order[p]]) for p in positions]
    if not residuals:
        return 0.0
    stacked = np.vstack(residuals)
    products, variances = np.zeros((2, len(stacked), offsets[-1]))
    for start in range(0, len(dataset.weights), _ROWS_PER_CHUNK):
        rows = slice(start, start + _ROWS_PER_CHUNK)
        features = np.vstack(
            [tables[v].T.astype(np.float32).take(dataset.codes[v, rows], axis=1) for v in order]
        )
        weighted = stacked[:, rows] * dataset.weights[rows].astype(np.float32)
        products += weighted @ features.T
        variances += (weighted * stacked[:, rows]) @ np.square(features).T
    # Each score statistic is penalised as a parameter, and each candidate as an edge.
    terms = (products**2 / (variances + 1) - math.log(dataset.weights.sum() + 1)) / 2
    terms = np.add.reduceat(terms, compute_offsets([*map(len, residuals)])[:-1])
    gains = np.add.reduceat(terms, offsets[:-1], axis=1) - math.log(variable_count)
    best = [own[:position].max(initial=0) for own, position in zip(gains, positions, strict=True)]
    return float(np.mean(best))


def _compute_residuals(dataset: Dataset, dag: Dag, child: int, table: Floats) -> Float32s:
    """The child's features, less their means in each configuration of its parents."""
    is_observed = ~dataset.intervention_masks[dataset.mask_indices[child]]
    weights, features = dataset.weights * is_observed, table.T.take(dataset.codes[child], axis=1)
    _, totals, _, groups = group_equal_rows(dataset.codes[list(dag[child])], weights)
    means = np.array([np.bincount(groups, weights * column) for column in features])
    features -= (means / totals.clip(min=1)).take(groups, axis=1)
    return np.asarray(features * is_observed, np.float32)
