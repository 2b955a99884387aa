"""Deterministic draws from weighted networks."""

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints


def resample_indices(weights: Floats, count: int) -> Ints:
    """Systematic resampling: the indices at `count` evenly spaced quantiles of `weights`."""
    levels = (np.arange(count) + 0.5) / count * weights.sum()
    return np.asarray(np.searchsorted(np.cumsum(weights), levels))
