"""The scale on which a numeric variable is modelled: standardised values, or normal scores."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints

_MAX_KNOTS = 64
_POINT_MASS = 0.02
"""A value with this fraction of the rows gets knots beside it, where the scale jumps."""
_NORMAL = NormalDist()


@dataclass(frozen=True, eq=False)
class Transform:
    """An increasing, piecewise linear function from values to scores of about unit variance."""

    values: Floats
    scores: Floats

    @property
    def is_linear(self) -> bool:
        return len(self.values) == 2

    def apply(self, values: Floats) -> Floats:
        """It is constant outside the range of the training values."""
        if self.is_linear:  # several times as fast as `interp`
            slope = (self.scores[1] - self.scores[0]) / (self.values[1] - self.values[0])
            scores: Floats = (values.clip(*self.values) - self.values[0]) * slope + self.scores[0]
            return scores
        return np.interp(values, self.values, self.scores)

    def compute_log_slopes(self, values: Floats) -> Floats:
        """The log Jacobian, which turns a density of scores into one of values."""
        log_slopes = np.log(np.diff(self.scores) / np.diff(self.values))
        if self.is_linear:
            return np.broadcast_to(log_slopes, values.shape)
        return log_slopes.take(np.searchsorted(self.values[1:-1], values))


def fit_standardization(values: Floats, weights: Ints) -> Transform:
    ends = np.array([values.min(), values.max()])
    span = ends[1] - ends[0] or 1.0
    unit_values = (values - ends[0]) / span  # squares of the values themselves could overflow
    mean = unit_values @ weights / weights.sum()
    deviation = math.sqrt(np.square(unit_values - mean) @ weights / weights.sum()) or 1.0
    return Transform(np.array([ends[0], ends[0] + span]), (np.arange(2) - mean) / deviation)


def fit_normal_scores(values: Floats, weights: Ints) -> Transform:
    """Knots are training values, about evenly spaced in their normal scores."""
    order = np.argsort(values)
    is_last = np.append(np.diff(values[order]) > 0, True)
    distinct, cumulative = values[order][is_last], np.cumsum(weights[order])[is_last]
    if len(distinct) <= 2:
        return fit_standardization(values, weights)
    bounds = np.append(0, cumulative / cumulative[-1])
    knot_count = min(_MAX_KNOTS, round(2.5 * cumulative[-1] ** (1 / 3)))
    # Beyond this score, too few values lie between knots to estimate a slope.
    limit = -_NORMAL.inv_cdf(min(0.25, 3 / cumulative[-1]))
    levels = [_NORMAL.cdf(score) for score in np.linspace(-limit, limit, knot_count)]
    knots = np.concatenate([[0, len(distinct) - 1], np.searchsorted(bounds[1:], levels)])
    masses = np.flatnonzero(np.diff(bounds) > max(_POINT_MASS, 3 / cumulative[-1]))
    knots = np.unique(np.concatenate([knots, masses - 1, masses, masses + 1]).clip(0, knots[1]))
    return Transform(distinct[knots], compute_normal_scores(bounds[knots], bounds[knots + 1]))


def compute_normal_scores(lower: Floats, upper: Floats) -> Floats:
    """The mean of a standard normal variable between each pair of quantiles."""
    densities = [
        np.array([_NORMAL.pdf(_NORMAL.inv_cdf(p)) if 0 < p < 1 else 0.0 for p in levels.tolist()])
        for levels in (lower, upper)
    ]
    scores: Floats = (densities[0] - densities[1]) / (upper - lower)
    return scores
