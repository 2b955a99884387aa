"""Fitting the Gaussian and softmax CPDs of families."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import log_softmax

from bnlearn_map.core.arrays import Floats
from bnlearn_map.graphs.dag import Family
from bnlearn_map.learner.interactions import InteractionFitter
from bnlearn_map.options import Options
from bnlearn_map.predictor.cpds.gaussian_fitting import GaussianFitter
from bnlearn_map.predictor.cpds.regression import Features, GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.cpds.scale_fitting import extend_basis, fit_scale
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.local_score import ScoreKernel
from bnlearn_map.scoring.regression.basis import Basis
from bnlearn_map.scoring.regression.design import Design
from bnlearn_map.scoring.regression.softmax import SoftmaxFit, SoftmaxScore

_MAX_INFORMATION_ROWS = 1024
_EMPTY_STATE_COUNT = 0.5
"""The pseudo-count of a declared state that never occurred."""


class _FullSoftmaxScore(SoftmaxScore):
    """It fits all of each variable's columns, where the score selects some."""

    def create_kernel(self, max_parents: int) -> ScoreKernel:
        function, context = super().create_kernel(max_parents)
        outputs = np.ascontiguousarray(context.output_counts[:, [1, 1]])
        full = replace(context, linear_counts=context.all_counts, output_counts=outputs)
        return ScoreKernel(function, full)


class RegressionFitter:
    """Every column of each parent's basis is fitted under its shrinkage prior."""

    def __init__(
        self, rows: Dataset, bases: Sequence[Basis], options: Options, imputation_count: int
    ) -> None:
        """`rows` concatenates `imputation_count` imputed copies of the table."""
        design = self._design = Design(rows, bases)
        self._copies, means = imputation_count, design.moments[0][0]
        weights = rows.weights / imputation_count
        is_plain, is_series = options.cpd == "linear", options.lag_count > 0
        self.features = Features(
            {
                v: np.ascontiguousarray(extend_basis(b, is_series) - means[self._get_columns(v)])
                for v, b in enumerate(bases)
            },
            {
                v: fit_scale(
                    bases[v], design.get_transform(v), values, weights, is_plain, is_series
                )
                for v, values in enumerate(rows.values, start=design.first_numeric)
            },
            {},
        )

    def fit_families(self, families: Sequence[Family]) -> dict[Family, GaussianCpd | SoftmaxCpd]:
        design, covariances = self._design, self.features.covariances
        pairs = {pair for _, ps in families for pair in combinations_with_replacement(ps, 2)}
        for one, other in sorted(pairs - covariances.keys()):
            block = design.moments[1][0, self._get_columns(one), self._get_columns(other)]
            covariances[one, other] = block / design.sample_sizes[0]
        cpds: list[GaussianCpd | SoftmaxCpd] = []
        if numeric := [family for family in families if family[0] >= design.first_numeric]:
            cpds += self._gaussian_fitter.fit_families(numeric)
        if categorical := [family for family in families if family[0] < design.first_numeric]:
            cpds += self._fit_softmax_families(categorical)
        return {(cpd.child, cpd.parents): cpd for cpd in cpds}

    def add_interactions(self, cpds: Sequence[SoftmaxCpd]) -> list[SoftmaxCpd]:
        return self._interaction_fitter.extend_cpds(cpds)

    @cached_property
    def _interaction_fitter(self) -> InteractionFitter:
        return InteractionFitter(self._design, self.features, self._copies)

    def _get_columns(self, variable: int) -> slice:
        return slice(*self._design.offsets[variable : variable + 2])

    @cached_property
    def _gaussian_fitter(self) -> GaussianFitter:
        return GaussianFitter(self._design, self.features, self._copies)

    @cached_property
    def _state_counts(self) -> list[Floats]:
        design, rows = self._design, self._design.dataset
        return [
            np.bincount(
                rows.codes[v], design.weights[rows.mask_indices[v]], rows.n_states[v]
            ).astype(np.float64)
            for v in range(design.first_numeric)
        ]

    @cached_property
    def _softmax_design(self) -> Design:
        """The copies multiply the likelihood. Smaller loadings multiply the prior to match."""
        own, shrinkage = self._design, self._copies**-0.5
        loadings = [replace(b, table=b.table * shrinkage) for b in own.bases[: own.first_numeric]]
        design = Design(own.dataset, [*loadings, *own.bases[own.first_numeric :]])
        design.moments, design.features = own.moments, own.features
        return design

    def _fit_softmax_families(self, families: list[Family]) -> list[SoftmaxCpd]:
        design, counts = self._softmax_design, np.concatenate(self._state_counts)
        arguments = design, counts, np.zeros(design.first_numeric), True, True
        cpds, fits = [], _FullSoftmaxScore(*arguments).fit_families(families)
        for family, fit in zip(families, fits, strict=True):
            if fit.log_likelihood == -np.inf:  # too many columns, so the score selects some
                [fit] = SoftmaxScore(*arguments).fit_families([family])
            cpds.append(self._build_softmax(family, fit))
        return cpds

    def _build_softmax(self, family: Family, fit: SoftmaxFit) -> SoftmaxCpd:
        (child, parents), design = family, self._design
        columns = design.list_columns(parents, np.diff(design.offsets))
        counts = self._state_counts[child] / self._copies
        coefficients = np.zeros((len(columns), len(counts)))
        coefficients[np.isin(columns, design.list_columns(parents, fit.column_counts))] = (
            fit.coefficients
        )
        stride = -(-len(design.dataset.weights) // _MAX_INFORMATION_ROWS)
        features, weights = design.features[columns, ::stride], design.dataset.weights[::stride]
        logits = fit.intercepts[:, None] + coefficients.T @ features
        log_probabilities = log_softmax(logits, axis=0)
        log_totals = logits[0] - log_probabilities[0]
        floor = np.log(_EMPTY_STATE_COUNT / (counts.sum() + 1)) + log_totals.min()
        intercepts = fit.intercepts + design.moments[0][0, columns] @ coefficients
        # Rows whose state is nearly certain carry little information on the parameters.
        impurities = 1 - np.exp(2 * log_probabilities).sum(axis=0)
        shares = (counts + _EMPTY_STATE_COUNT) / (counts + _EMPTY_STATE_COUNT).sum()
        fraction = np.average(impurities, weights=weights) / (1 - shares @ shares)
        return SoftmaxCpd(
            child,
            parents,
            self.features,
            np.where(counts > 0, intercepts, floor),
            coefficients * (counts > 0),
            counts * fraction + 1,
            np.ones(len(columns)),
        )
