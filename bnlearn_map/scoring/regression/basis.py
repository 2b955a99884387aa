"""The feature columns through which a variable enters a regression.

Coefficients have a standard normal prior, so a column's scale is the prior size of its effect.
"""

from dataclasses import dataclass

import numpy as np

from bnlearn_map.core.arrays import Codes, Floats, Ints
from bnlearn_map.scoring.regression.transform import Transform, compute_normal_scores

MAX_CONTRASTS = 64
"""A variable with more states is represented by the contrasts of largest variance."""
_SPARSE_FRACTION = 0.75
_SPLINE_KNOTS = 25
_MAX_SPLINE_COLUMNS = 8
_SPLINE_SCALE = 0.5
"""The prior size of the smoothest nonlinear effect, relative to a linear one."""


@dataclass(frozen=True, eq=False)
class Basis:
    table: Floats
    """(states or knots, columns). A numeric variable's features are linear between knots."""
    linear_count: int
    """The first columns, which every regression on the variable has. The rest are nonlinear."""
    transform: Transform | None = None
    """None for a categorical variable."""
    is_sparse: bool = False
    """Whether one value of a numeric variable has most rows. No transform makes it Gaussian."""

    @property
    def knots(self) -> Floats:
        """Of a numeric variable, as scores: its first feature is its score."""
        return self.table[:, 0]

    def compute_features(self, cells: Codes | Floats) -> Floats:
        """(columns, rows), from states or from numeric values."""
        if self.transform is None:
            return self.table.T.take(cells.astype(np.intp), axis=1)
        scores = self.transform.apply(cells.astype(np.float64, copy=False))
        if self.table.shape[1] == 1:
            return scores[None]
        segments, fractions = locate_segments(self.knots, scores)
        slopes = np.diff(self.table, axis=0).T
        return self.table.T.take(segments, axis=1) + fractions * slopes.take(segments, axis=1)


def locate_segments(knots: Floats, scores: Floats) -> tuple[Ints, Floats]:
    """Each score's segment between knots, and its position there from 0 to 1."""
    segments = np.searchsorted(knots[1:-1], scores)
    return segments, (scores - knots[segments]) / np.diff(knots)[segments]


def compute_quantile_levels(count: int) -> Floats:
    """Levels strictly between 0 and 1, which are denser in the tails."""
    return np.asarray(np.sin(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2)


def build_nominal_basis(counts: Floats) -> Basis:
    """Orthonormal contrasts, so that each state's effect has the same prior."""
    probabilities = counts / counts.sum()
    contrasts = np.linalg.eigh(np.diag(probabilities) - np.outer(probabilities, probabilities))[1]
    count = min(max(int(np.count_nonzero(counts)) - 1, 1), MAX_CONTRASTS)
    table = contrasts[:, ::-1][:, :count]
    return Basis(table - probabilities @ table, count)


def build_ordinal_basis(counts: Floats) -> Basis:
    probabilities = (counts + 0.5) / (counts + 0.5).sum()
    bounds = np.append(0, np.cumsum(probabilities))
    scores = compute_normal_scores(bounds[:-1], bounds[1:].round(15))
    splines = _build_splines(scores, probabilities, _MAX_SPLINE_COLUMNS)
    return Basis(np.column_stack([scores, splines]), 1)


def build_linear_basis(transform: Transform) -> Basis:
    return Basis(transform.scores[[0, -1], None], 1, transform)


def build_spline_basis(
    transform: Transform, values: Floats, weights: Ints, sample_size: float
) -> Basis:
    """`values` may be a sample of the `sample_size` rows."""
    scores = transform.apply(values)
    ends = transform.scores[[0, -1]]
    order = np.argsort(scores)
    levels = compute_quantile_levels(_SPLINE_KNOTS - 2)
    inner = scores[order[np.searchsorted(np.cumsum(weights[order]), levels * weights.sum())]]
    knots = np.unique(np.concatenate([ends, inner]))
    # Knots that nearly coincide would dominate the roughness.
    is_separate = np.diff(knots, prepend=-np.inf) > 1e-3
    knots = np.append(knots[is_separate][: max(is_separate.sum() - 1, 1)], ends[1])
    segments, fractions = locate_segments(knots, scores)
    masses = np.bincount(segments, weights * (1 - fractions), len(knots))
    masses = masses + np.bincount(segments + 1, weights * fractions, len(knots)) + 0.5
    count = int(np.clip(round(sample_size**0.25), 3, _MAX_SPLINE_COLUMNS))
    splines = _build_splines(knots, masses / masses.sum(), count)
    median = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    is_sparse = np.average(values == median, weights=weights) > _SPARSE_FRACTION
    return Basis(np.column_stack([knots, splines]), 1, transform, bool(is_sparse))


def _build_splines(knots: Floats, masses: Floats, count: int) -> Floats:
    """The smoothest nonlinear functions on `knots` (Demmler and Reinsch 1975).

    Their scales fall with their roughness, as under a smoothing spline's prior.
    """
    gaps, deviations = np.diff(knots), np.sqrt(masses)
    slopes = np.diff(np.eye(len(knots)), axis=0) / gaps[:, None]
    curvatures = np.diff(slopes, axis=0) / np.sqrt(gaps[1:] + gaps[:-1])[:, None]
    _, roughness, functions = np.linalg.svd(curvatures / deviations, full_matrices=False)
    roughness, functions = roughness[::-1][:count], functions[::-1][:count]
    splines: Floats = (functions / deviations).T * _SPLINE_SCALE * roughness[:1] / roughness
    return splines
