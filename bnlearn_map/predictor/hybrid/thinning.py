"""A few networks that stand for a whole mixture, by kernel herding (Chen et al. 2010).

They are chosen so that edges, adjacencies and pairs that share a family are about as frequent
among them as in the mixture. Their error is about that of a random sample of twice as many.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from bnlearn_map.core.arrays import Floats, Ints, compute_offsets
from bnlearn_map.graphs.dag import Family
from bnlearn_map.predictor.resampling import resample_indices

_STEP_COUNT = 64
"""Each step replaces one network by the best."""


def thin_networks(
    families: Sequence[Family], family_indices: Ints, weights: Floats, count: int
) -> Floats:
    """New weights, which are multiples of 1 / `count`. `family_indices` has a row for a network."""
    memberships = _build_incidence(family_indices.tolist())
    features = memberships @ _build_incidence(_index_features(families))
    features.data[:] = 1
    sizes, chosen = np.diff(features.indptr), resample_indices(weights, count)
    for step in range(_STEP_COUNT):
        others = np.bincount(np.delete(chosen, step % count), minlength=len(weights))
        excess = (others - count * weights) @ features
        # The squared distance from the mixture's features with each candidate, less a constant.
        chosen[step % count] = np.argmin((sizes + 2 * (features @ excess)).round(6))
    return np.bincount(chosen, minlength=len(weights)) / count


def _index_features(families: Sequence[Family]) -> list[list[int]]:
    indices: dict[tuple[object, ...], int] = {}
    by_family = (
        [
            *(("edge", parent, child) for parent in parents),
            *(("adjacency", *sorted((parent, child))) for parent in parents),
            *(("pair", *pair) for pair in combinations(sorted((child, *parents)), 2)),
        ]
        for child, parents in families
    )
    return [[indices.setdefault(feature, len(indices)) for feature in own] for own in by_family]


def _build_incidence(rows: list[list[int]]) -> csr_array:
    columns = np.array([column for row in rows for column in row], np.int64)
    shape = len(rows), columns.max(initial=0) + 1
    return csr_array((np.ones(len(columns)), columns, compute_offsets([*map(len, rows)])), shape)
