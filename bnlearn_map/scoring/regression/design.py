"""A dataset's features, and their Gram matrices."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from bnlearn_map.core.arrays import Bools, Float32s, Floats, Ints, compute_offsets
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.regression.basis import Basis
from bnlearn_map.scoring.regression.transform import Transform

_CELLS_PER_CHUNK = 2**22


class Design:
    def __init__(self, dataset: Dataset, bases: Sequence[Basis]) -> None:
        self.dataset, self.bases = dataset, bases
        self.first_numeric = len(dataset.codes) - len(dataset.values)
        self.offsets = compute_offsets([basis.table.shape[1] for basis in bases])
        """The first feature column of each variable."""
        self.linear_counts: Ints = np.array([basis.linear_count for basis in bases], np.int64)
        self.is_gaussian: Bools = np.array([not basis.is_sparse for basis in bases])
        """By child. The others have a softmax score: a sparse variable's is over its bins."""
        self.is_gaussian[: self.first_numeric] = False
        self.weights: Floats = np.where(dataset.intervention_masks, 0.0, dataset.weights)
        """(masks, rows): a row counts for the children that were not intervened on in it."""
        self.sample_sizes: Floats = self.weights.sum(axis=1)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """For each mask, the features' means and their centred Gram matrix."""
        shape = len(self.weights), int(self.offsets[-1])
        sums, grams = np.zeros(shape), np.zeros((*shape, shape[1]))
        for rows, features in self.iterate_features():
            for mask, weights in enumerate(self.weights[:, rows]):
                sums[mask] += features @ weights
                scaled = features if (weights == 1).all() else features * np.sqrt(weights)
                grams[mask] += scaled @ scaled.T
        means = sums / self.sample_sizes.clip(min=1)[:, None]
        grams -= sums[:, :, None] * means[:, None]
        return means, grams

    @cached_property
    def features(self) -> Float32s:
        """(columns, rows)"""
        features = np.empty((self.offsets[-1], len(self.dataset.weights)), np.float32)
        for rows, chunk in self.iterate_features():
            features[:, rows] = chunk
        return features

    def iterate_features(self) -> Iterator[tuple[slice, Floats]]:
        cells = [*self.dataset.codes[: self.first_numeric], *self.dataset.values]
        step = max(1024, _CELLS_PER_CHUNK // int(self.offsets[-1]))
        for start in range(0, len(self.dataset.weights), step):
            rows = slice(start, start + step)
            pairs = zip(self.bases, cells, strict=True)
            yield rows, np.vstack([basis.compute_features(own[rows]) for basis, own in pairs])

    def get_transform(self, variable: int) -> Transform:
        return cast(Transform, self.bases[variable].transform)

    def list_columns(self, variables: Sequence[int], counts: Ints) -> Ints:
        """The first `counts[v]` columns of each variable v."""
        columns = [self.offsets[v] + column for v in variables for column in range(counts[v])]
        return np.array(columns, np.int64)

    def find_fixed_pairs(self) -> Bools:
        """The pairs of different types, or that were intervened on in different rows."""
        classes = 2 * self.dataset.mask_indices + self.is_gaussian
        fixed_pairs: Bools = np.not_equal.outer(classes, classes)
        return fixed_pairs
