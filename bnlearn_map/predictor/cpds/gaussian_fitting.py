"""Fitting numeric children: ridge regression from the Gram matrix, censored at point masses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.graphs.dag import Family
from bnlearn_map.predictor.cpds.noise import STANDARD_NOISE, fit_noise_shapes, summarize_residuals
from bnlearn_map.predictor.cpds.regression import Features, GaussianCpd
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.scoring.regression.design import Design

_MAX_SAMPLE_ROWS = 4096
"""The rows from which censoring and the noise's shape are estimated."""
_MAX_ITERATIONS, _MAX_CENSORED_ITERATIONS = 6, 16
_TOLERANCE = 0.02
"""Iterations stop once one changes the fit by less than this many nats."""
_MIN_VARIANCE = 1e-8
_FLAT_PRECISION = 1e-6
_HYPERPRIOR_WEIGHT = 0.2
"""In coefficients: the weight of the unit ridge when a group's prior variance is estimated."""


class _Response(NamedTuple):
    """A child's latent values. In a point mass they are its mean under a standard normal."""

    size: float
    mean: float
    total_squares: float
    products: Floats
    """With every centred feature column."""
    weights: Floats
    """This and the following fields are of the sample. The weights sum to `size`."""
    latents: Floats
    censored_rows: Ints
    bounds: Floats
    """(2, censored rows)"""


class GaussianFitter:
    def __init__(self, design: Design, features: Features, imputation_count: int) -> None:
        """`imputation_count` is the number of imputed copies of the table in `design`."""
        self._design, self._features, self._copies = design, features, imputation_count
        dataset = design.dataset
        self._sample = slice(None, None, -(-len(dataset.weights) // _MAX_SAMPLE_ROWS))
        cells = [*dataset.codes[: design.first_numeric], *dataset.values]
        self._sample_features = np.vstack(
            [b.compute_features(c[self._sample]) for b, c in zip(design.bases, cells, strict=True)]
        )
        self._responses = self._build_responses()

    def fit_families(self, families: Sequence[Family]) -> list[GaussianCpd]:
        fits = [self._fit_family(*family) for family in families]
        if not fits or fits[0][0].scale.is_plain:
            return [cpd for cpd, _ in fits]
        sizes = np.array([self._responses[child].size for child, _ in families])
        shapes = fit_noise_shapes(np.array([s for _, s in fits]), sizes.clip(max=_MAX_SAMPLE_ROWS))
        return [
            replace(cpd, noise=shape * [1, cpd.noise[0, 2], cpd.noise[0, 2]])
            for (cpd, _), shape in zip(fits, shapes, strict=True)
        ]

    def _build_responses(self) -> dict[int, _Response]:
        design, scales = self._design, self._features.scales
        values, masks = design.dataset.values, design.dataset.mask_indices[design.first_numeric :]
        latents = np.array([*map(_compute_latents, scales.values(), values)])
        sizes = design.sample_sizes[masks].clip(min=self._copies) / self._copies
        weighted = design.weights[masks] / self._copies
        means = (weighted * latents).sum(axis=1) / sizes
        weighted *= latents - means[:, None]
        products = sum(weighted[:, rows] @ chunk.T for rows, chunk in design.iterate_features())
        responses = {}
        for index, (child, scale) in enumerate(scales.items()):
            weights = design.weights[masks[index], self._sample] + 1e-12
            sample = values[index, self._sample]
            censored_rows = np.flatnonzero(scale.find_point_masses(sample))
            responses[child] = _Response(
                sizes[index],
                means[index],
                weighted[index] @ latents[index],
                np.asarray(products)[index],
                weights * sizes[index] / weights.sum(),
                latents[index, self._sample],
                censored_rows,
                np.array(scale.locate_values(sample[censored_rows])[:2]),
            )
        return responses

    def _fit_family(self, child: int, parents: tuple[int, ...]) -> tuple[GaussianCpd, Floats]:
        """EM for censored values, alternating with MacKay's (1992) updates of prior precisions.

        Returns the CPD with Gaussian noise, and a summary of its residuals.
        """
        design, response = self._design, self._responses[child]
        is_plain, rows = self._features.scales[child].is_plain, response.censored_rows
        columns = design.list_columns(parents, np.diff(design.offsets))
        all_means, grams = design.moments
        mask = design.dataset.mask_indices[child]
        gram = grams[mask][np.ix_(columns, columns)] / self._copies
        sample = self._sample_features[columns] - all_means[mask, columns, None]
        censored, groups = sample[:, rows], self._group_columns(parents)
        precisions = np.full(len(columns), _FLAT_PRECISION if is_plain else 1.0)
        fitted, mean, coefficients, variance = np.zeros(len(rows)), 0.0, np.zeros(len(columns)), 1.0
        limit = _MAX_CENSORED_ITERATIONS if len(rows) else 1 if is_plain else _MAX_ITERATIONS
        for _ in range(limit):
            old_mean, old_coefficients, old_variance = mean, coefficients, variance
            mean, products, squares = _expect_moments(response, columns, censored, fitted, variance)
            inverse = np.linalg.inv(gram + np.diag(precisions * variance + 1e-10 * response.size))
            coefficients = inverse @ products
            degrees = (inverse * gram).sum(axis=1)
            residual = squares - coefficients @ (2 * products - gram @ coefficients)
            variance = max(residual / max(response.size - 1 - degrees.sum(), 1), _MIN_VARIANCE)
            fitted = mean + coefficients @ censored
            if not is_plain:
                norms = np.bincount(groups, coefficients**2)[groups] + _HYPERPRIOR_WEIGHT * variance
                precisions = (np.bincount(groups, degrees)[groups] + _HYPERPRIOR_WEIGHT) / norms
            step = coefficients - old_coefficients
            distance = (step @ gram @ step + response.size * (mean - old_mean) ** 2) / variance
            if distance / 2 + response.size * np.log(variance / old_variance) ** 2 / 4 < _TOLERANCE:
                break
        residuals = response.latents - mean - coefficients @ sample
        residuals[rows] = _spread_residuals(response.bounds - fitted, np.sqrt(variance))
        if not is_plain:  # a new row also meets the coefficients' error
            variance *= 1 + (1 + degrees.sum()) / response.size
        cpd = GaussianCpd(
            child,
            parents,
            self._features,
            np.array([mean + coefficients @ (all_means[0, columns] - all_means[mask, columns])]),
            coefficients[:, None],
            np.array([response.size / variance]),
            precisions,
            STANDARD_NOISE * [1, 1, np.sqrt(variance)],
        )
        return cpd, summarize_residuals(residuals, response.weights)

    def _group_columns(self, parents: tuple[int, ...]) -> Ints:
        """The linear columns share a prior variance, as do each parent's nonlinear ones."""
        bases = [self._design.bases[parent] for parent in parents]
        groups = [
            group * (column >= basis.linear_count)
            for group, basis in enumerate(bases, start=1)
            for column in range(basis.table.shape[1])
        ]
        return np.array(groups, np.int64)


def _compute_latents(scale: Scale, values: Floats) -> Floats:
    latents = np.interp(values, scale.values, scale.latents)
    if len(masses := np.sort(scale.point_masses)):
        means = _compute_truncated_moments(np.array(scale.locate_values(masses)[:2]))[0]
        is_mass = scale.find_point_masses(values)
        latents[is_mass] = means[np.searchsorted(masses, values[is_mass])]
    return latents


def _expect_moments(
    response: _Response, columns: Ints, censored: Floats, fitted: Floats, variance: float
) -> tuple[float, Floats, float]:
    """The E step: the latent mean, its products with `columns`, and its centred sum of squares."""
    rows, deviation = response.censored_rows, np.sqrt(variance)
    if not len(rows):
        return response.mean, response.products[columns], response.total_squares
    shifts, variances = _compute_truncated_moments((response.bounds - fitted) / deviation)
    weights, old = response.weights[rows], response.latents[rows] - response.mean
    new = fitted + deviation * shifts - response.mean
    shift = weights @ (new - old) / response.size
    squares = response.total_squares + weights @ (new**2 + variance * variances - old**2)
    products = response.products[columns] + censored @ (weights * (new - old))
    return response.mean + shift, products, squares - response.size * shift**2


def _reflect_bounds(bounds: Floats) -> tuple[Floats, Floats]:
    """Intervals mirrored into the lower tail, where the normal CDF is precise, and their signs."""
    is_mirrored = bounds[0] + bounds[1] > 0
    return np.where(is_mirrored, -bounds[::-1], bounds), np.where(is_mirrored, -1.0, 1.0)


def _compute_truncated_moments(bounds: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a standard normal variable between `bounds`."""
    bounds, signs = _reflect_bounds(bounds)
    lower, upper = log_ndtr(bounds)
    log_masses = upper + np.log1p(-np.exp(np.minimum(lower - upper, -1e-12)))
    ratios = np.exp(-(bounds**2) / 2 - log_masses) / np.sqrt(2 * np.pi)
    means = (ratios[0] - ratios[1]).clip(*bounds)
    variances = 1 + bounds[0] * ratios[0] - bounds[1] * ratios[1] - means**2
    return signs * means, variances.clip(0, 1)


def _spread_residuals(bounds: Floats, deviation: float) -> Floats:
    """Residuals of censored rows, at evenly spread quantiles of their conditional distributions."""
    bounds, signs = _reflect_bounds(bounds / deviation)
    levels = (0.5 + np.arange(bounds.shape[1]) * (np.sqrt(5) - 1) / 2) % 1
    lower, upper = log_ndtr(bounds)
    quantiles = ndtri_exp(np.logaddexp(lower + np.log1p(-levels), upper + np.log(levels)))
    return np.asarray(deviation * signs * quantiles.clip(*bounds))
