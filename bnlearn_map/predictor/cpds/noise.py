"""Fitting a Gaussian mixture to each regression's residuals, for skewed or heavy-tailed noise."""

import numpy as np
from scipy.special import ndtr

from bnlearn_map.core.arrays import Floats

_GROUP_LEVELS = ndtr(np.linspace(-3.2, 3.2, 39))
_ITERATIONS = 30
_MIN_VARIANCE = 0.005
"""Of a component, relative to the noise's. It keeps tied residuals from forming a spike."""
_STARTS = np.array(
    [
        [(0.5, -0.7, 0.7), (0.5, 0.7, 0.7), (0, 0, 1)],
        [(0.8, 0, 0.6), (0.2, 0, 1.9), (0, 0, 1)],
        [(0.4, -0.6, 0.4), (0.4, 0.6, 0.4), (0.2, 0, 1.7)],
    ]
)
STANDARD_NOISE = np.array([[1.0, 0.0, 1.0]])


def summarize_residuals(residuals: Floats, weights: Floats) -> Floats:
    """(3, groups): the weight, mean and mean square of quantile groups, after standardising."""
    order = np.argsort(residuals)
    weights = weights[order] / weights.sum()
    residuals = residuals[order] - residuals[order] @ weights
    residuals /= np.sqrt(np.square(residuals) @ weights) or 1.0
    groups = np.searchsorted(_GROUP_LEVELS, np.cumsum(weights) - weights / 2)
    sums: Floats = np.array(
        [np.bincount(groups, weights * residuals**k, len(_GROUP_LEVELS) + 1) for k in range(3)]
    )
    sums[1:] /= sums[0].clip(min=1e-300)
    return sums


def fit_noise_shapes(summaries: Floats, sample_sizes: Floats) -> list[Floats]:
    """For each summary, a `GaussianCpd.noise` of unit variance. BIC selects 1 to 3 components."""
    # Axes: regression, start, component, group.
    masses, means, squares = summaries.transpose(1, 0, 2)[:, :, None, None]
    weights, centres, deviations = _STARTS.transpose(2, 0, 1)[:, None, ..., None]
    variances = deviations**2
    for _ in range(_ITERATIONS):
        distances = (squares - 2 * means * centres + centres**2) / variances
        densities = weights / np.sqrt(variances) * np.exp(-distances.clip(max=600) / 2)
        totals = densities.sum(axis=2, keepdims=True)
        responsibilities = densities * (masses / totals)
        weights = responsibilities.sum(axis=3, keepdims=True)
        responsibilities /= weights.clip(min=1e-300)
        centres = (responsibilities * means).sum(axis=3, keepdims=True)
        variances = (responsibilities * squares).sum(axis=3, keepdims=True) - centres**2
        variances = variances.clip(min=_MIN_VARIANCE)
    gains = sample_sizes[:, None] * ((masses * np.log(totals)).sum(axis=(2, 3)) + 0.5)
    extra_parameters = 3 * (np.count_nonzero(_STARTS[..., 0], axis=1) - 1)
    gains -= extra_parameters / 2 * np.log(sample_sizes[:, None] + 1)
    fits = np.concatenate([weights, centres, np.sqrt(variances)], axis=3)
    is_degenerate = (masses * squares).sum(axis=(1, 2, 3)) < 0.5  # all residuals are equal
    return [
        fit[best][fit[best, :, 0] > 1e-12] if gain[best] > 0 and not degenerate else STANDARD_NOISE
        for fit, gain, best, degenerate in zip(
            fits, gains, gains.argmax(axis=1), is_degenerate, strict=True
        )
    ]
