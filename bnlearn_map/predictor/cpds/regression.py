"""CPDs whose outputs are sums of one effect for each parent, and of interaction terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Self, TypeAlias

import numpy as np

from bnlearn_map.core.arrays import Floats, compute_offsets
from bnlearn_map.graphs.dag import Family
from bnlearn_map.predictor.cpds.interactions import Interactions
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.predictor.cpds.tables import ConditionalTable

_MIN_PRECISION = 1e-6


@dataclass(frozen=True, eq=False)
class Features:
    """What the regressions of one model share, by variable."""

    bases: dict[int, Floats]
    """(states or positions, columns), centred on the training rows."""
    scales: dict[int, Scale]
    covariances: dict[tuple[int, int], Floats]
    """Between the columns of u and of v, for each u ≤ v that are parents of one child."""

    def build_covariance(self, parents: tuple[int, ...]) -> Floats:
        blocks = self.covariances
        rows = [[blocks[u, v] if u <= v else blocks[v, u].T for v in parents] for u in parents]
        return np.block(rows) if rows else np.zeros((0, 0))


@dataclass(frozen=True, eq=False)
class Regression:
    child: int
    parents: tuple[int, ...]
    features: Features
    intercepts: Floats
    coefficients: Floats
    """(the parents' columns, outputs)"""
    information: Floats
    """For each output, the Fisher information of its intercept."""
    prior_precisions: Floats
    """Of each column's coefficients."""
    interactions: Interactions | None = field(default=None, kw_only=True)
    """Only a softmax has any."""

    @property
    def additive_coefficients(self) -> Floats:
        """Those of the nearest regression that has no interactions."""
        return self.coefficients + (self.interactions.projection if self.interactions else 0.0)

    def compute_effects(self) -> list[Floats]:
        """For each parent, shaped (states or positions, outputs)."""
        bases = [self.features.bases[parent] for parent in self.parents]
        offsets = accumulate((basis.shape[1] for basis in bases), initial=0)
        return [
            basis @ self.coefficients[start : start + basis.shape[1]]
            for basis, start in zip(bases, offsets, strict=False)
        ]

    def compute_effect_variances(self) -> Floats:
        """For each parent, over the training rows; summed over a softmax's centred logits."""
        coefficients = self.additive_coefficients
        if coefficients.shape[1] > 1:
            coefficients = coefficients - coefficients.mean(axis=1, keepdims=True)
        blocks = [self.features.covariances[parent, parent] for parent in self.parents]
        parts = np.split(coefficients, compute_offsets([*map(len, blocks)])[1:-1])
        return np.array([np.sum(c * (b @ c)) for b, c in zip(blocks, parts, strict=False)])

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        """A copy with parameters drawn from the Laplace approximation of their posterior."""
        eigenvalues, axes = self._principal_axes
        precisions = 1 + np.outer(eigenvalues, self.information)
        deviations = axes @ (rng.standard_normal(precisions.shape) / np.sqrt(precisions))
        shifts = rng.standard_normal(len(self.intercepts)) / np.sqrt(self.information)
        return replace(
            self,
            intercepts=self.intercepts + shifts,
            coefficients=self.coefficients + deviations,
        )

    @cached_property
    def _principal_axes(self) -> tuple[Floats, Floats]:
        """The columns' variances along axes on which the prior is standard normal, and the axes."""
        deviations = self.prior_precisions.clip(min=_MIN_PRECISION) ** -0.5
        covariance = self.features.build_covariance(self.parents) * np.outer(deviations, deviations)
        eigenvalues, vectors = np.linalg.eigh(covariance)
        return eigenvalues.clip(min=0), deviations[:, None] * vectors


@dataclass(frozen=True, eq=False)
class SoftmaxCpd(Regression):
    """The outputs are the logits of the child's states."""

    def to_table(self, counted: ConditionalTable | None = None) -> ConditionalTable:
        """All parents must be categorical. `counted` supplies counts, which are only displayed."""
        effects, size = self.compute_effects(), len(self.intercepts)
        return ConditionalTable(
            self.child,
            self.parents,
            (*map(len, effects), size),
            np.zeros((0, len(effects)), np.int16) if counted is None else counted.configurations,
            np.zeros((0, size)) if counted is None else counted.counts,
            # The rows' worth of evidence behind one configuration's probabilities.
            float(self.information.sum()) / (1 + len(self.coefficients)),
            1.0,
            1.0,
            np.empty(0),
            np.vstack([self.intercepts, *effects]),
            self.interactions,
        )

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        drawn, terms = super().draw_parameters(rng), self.interactions
        if terms is None:
            return drawn
        effects = rng.normal(terms.effects, terms.deviations)
        return replace(drawn, interactions=replace(terms, effects=effects))


@dataclass(frozen=True, eq=False)
class GaussianCpd(Regression):
    """The child's latent value is the one output plus noise."""

    noise: Floats
    """(components, 3): the weight, mean and standard deviation of each Gaussian component."""

    @property
    def scale(self) -> Scale:
        return self.features.scales[self.child]

    @property
    def noise_variance(self) -> float:
        return float(self.noise[:, 0] @ np.square(self.noise[:, 1:]).sum(axis=1))

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        degrees = max(float(self.information[0]) * self.noise_variance, 1.0)
        ratio = np.sqrt(degrees / rng.chisquare(degrees))
        return replace(super().draw_parameters(rng), noise=self.noise * [1, ratio, ratio])


Cpd: TypeAlias = ConditionalTable | SoftmaxCpd | GaussianCpd
"""Each has `child`, `parents` and `draw_parameters`."""
Cpds: TypeAlias = Mapping[Family, Cpd]
