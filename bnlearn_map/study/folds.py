"""Assigning rows to folds, invariant to row order, column order and weighting."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Ints, UInt64s
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import factorize_column, get_column_arrays
from bnlearn_map.data.lagged_table import read_series
from bnlearn_map.data.rows import read_weights, resolve_column_name
from bnlearn_map.data.series import find_history_rows
from bnlearn_map.options import Options

_MAX_HYPERGEOMETRIC_COUNT = 10**9


class Folds(NamedTuple):
    rows: Ints
    """The position of one of each set of equal rows."""
    counts: Ints
    """(folds, rows): how many of each set the fold holds out."""
    past_counts: Ints | None = None
    """For a series, (folds, rows): the counts of the rows before each fold."""

    def get_training_counts(self, fold: int, size: int | None = None, seed: int = 0) -> Ints:
        """The counts outside a fold, or before it in a series; with `size`, a random part."""
        counts: Ints = self.counts.sum(axis=0) - self.counts[fold]
        if self.past_counts is not None:
            counts = self.past_counts[fold]
        if size is None or size >= counts.sum():
            return counts
        return _sample_counts(counts, size, np.random.default_rng([seed, fold, size]))


def assign_folds(frame: pd.DataFrame, n_folds: int, options: Options) -> Folds:
    weights = read_weights(frame, options)
    weights = np.ones(len(frame), np.int64) if weights is None else weights
    if options.is_series:
        return _assign_forward_folds(frame, weights, n_folds, options)
    unused = [*options.ignore, *([] if options.weights is None else [options.weights])]
    names = set(frame.columns) - {
        resolve_column_name(name, frame.columns, "options") for name in unused
    }
    arrays, digests = get_column_arrays(frame), np.zeros(len(frame), np.uint64)
    for name in sorted(names, key=repr):
        digests = pd.util.hash_array(digests + _hash_cells(arrays[name]))
    present = np.flatnonzero(weights)
    _, start_indices, group = np.unique(digests[present], return_index=True, return_inverse=True)
    remaining = np.bincount(group, weights[present]).astype(np.int64)
    if remaining.sum() < n_folds:
        raise InputError(
            f"{n_folds} folds need at least as many rows; there are {remaining.sum()}."
        )
    rng, counts = np.random.default_rng([options.seed, 2]), []
    for folds_left in range(n_folds, 0, -1):
        counts.append(_sample_counts(remaining, int(remaining.sum()) // folds_left, rng))
        remaining = remaining - counts[-1]
    return Folds(present[start_indices], np.array(counts))


def _assign_forward_folds(
    frame: pd.DataFrame, weights: Ints, n_folds: int, options: Options
) -> Folds:
    """The times are cut into `n_folds` + 1 blocks, and each fold trains on the earlier blocks."""
    series, timeline = read_series(frame, options)
    is_scored = (find_history_rows(timeline, series)[-1] >= 0) & (weights > 0)
    times = np.unique(timeline.times[is_scored & ~np.isnan(timeline.times)])
    if len(times) <= n_folds:
        raise InputError(
            f"{n_folds} folds of a series need {n_folds + 1} times with a complete history; "
            f"there are {len(times)}. Use fewer folds."
        )
    bounds = [block[0] for block in np.array_split(times, n_folds + 1)[1:]]
    is_before = timeline.times < np.array([*bounds, np.inf])[:, None]
    heldout = weights * (is_before[1:] & ~is_before[:-1] & is_scored)
    return Folds(np.arange(len(frame)), heldout, weights * is_before[:-1])


def _hash_cells(array: Any) -> UInt64s:
    """Of each cell of a pandas array. Objects go by their text, since a list has no hash."""
    if array.dtype.kind != "O":
        return np.asarray(pd.util.hash_pandas_object(pd.Series(array), index=False), np.uint64)
    cells = factorize_column(array)
    texts = np.array([repr(value) for value in cells.values], object)
    return cells.expand_to_rows(pd.util.hash_array(texts, categorize=False), 0, np.uint64)


def _sample_counts(counts: Ints, size: int, rng: np.random.Generator) -> Ints:
    """`size` of the counted rows, without replacement; about so many past numpy's limit."""
    if counts.sum() < _MAX_HYPERGEOMETRIC_COUNT:
        return rng.multivariate_hypergeometric(counts, size)
    return rng.binomial(counts, size / counts.sum())
