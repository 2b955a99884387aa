"""The training rows of the non-constant variables, before missing values are imputed."""

from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Codes, Floats, Ints
from bnlearn_map.scoring.dataset import (
    Dataset,
    build_dataset,
    build_row_keys,
    group_equal_rows,
    index_masks,
    sort_canonically,
)


class Observations(NamedTuple):
    """The fields are the arguments of `build_dataset`."""

    codes: Codes
    state_counts: Ints
    weights: Ints
    intervened: Bools | None
    values: Floats

    def take_rows(self, rows: Ints, weights: Ints | None = None) -> "Observations":
        return Observations(
            self.codes.take(rows, axis=1),
            self.state_counts,
            self.weights[rows] if weights is None else weights,
            None if self.intervened is None else self.intervened.take(rows, axis=1),
            self.values.take(rows, axis=1),
        )

    def merge_equal_rows(self) -> "Observations":
        """The distinct rows with their total weights, in a canonical order."""
        keys = build_row_keys(self.codes, self.intervened, np.nan_to_num(self.values, nan=np.inf))
        kept, totals, digests, _ = group_equal_rows(keys, self.weights)
        order = sort_canonically(kept, self.codes, self.values, digests)
        return self.take_rows(kept[order], totals[order])

    def to_dataset(self) -> Dataset:
        return build_dataset(*self)

    def to_unmerged_dataset(self) -> Dataset:
        """The weights must be equal."""
        masks = index_masks(self.intervened, self.codes.shape)
        return Dataset(self.codes, self.weights, self.state_counts, *masks, self.values)
