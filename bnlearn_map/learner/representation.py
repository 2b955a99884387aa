"""Selecting each variable's scale, and the parents whose effect on a numeric child is nonlinear.

Two models of the numeric variables compete, each with a pilot graph of its own:

- additive: smooth effects and Gaussian noise, where each variable is on whichever of its own scale
  and its normal scores is more probable;
- linear: linear effects on the original scales, and noise of any distribution.

The second is needed because, under non-Gaussian noise, smooth effects buy fit with false edges.
"""

import math
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Ints
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.dag import Dag, list_children
from bnlearn_map.learner.lag_constraints import find_nonstationary
from bnlearn_map.learner.local_scores import Representation
from bnlearn_map.learner.pilot import run_pilot
from bnlearn_map.learner.softmax_screen import (
    may_use_softmax,
    needs_exact_search,
    screen_softmax,
)
from bnlearn_map.options import Options
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.regression.basis import (
    Basis,
    build_linear_basis,
    build_nominal_basis,
    build_ordinal_basis,
    build_spline_basis,
)
from bnlearn_map.scoring.regression.design import Design
from bnlearn_map.scoring.regression.gaussian import GaussianScore
from bnlearn_map.scoring.regression.transform import (
    Transform,
    fit_normal_scores,
    fit_standardization,
)

_PILOT_ROWS = 10_000
_PILOT_EFFORT = 0.03
_NONLINEAR_PRIOR_COST = 3.0
"""The log prior odds against a nonlinear effect."""
_MAX_SPLINE_VARIABLES = 1000
"""Beyond this, the Gram matrix of the spline columns would take gigabytes."""
_IDENTITY_TOLERANCE = 1e-4


class _Pilot(NamedTuple):
    design: Design
    is_nonlinear: Bools
    dag: Dag
    gains: Floats
    """Each family's score, less its child's with no parents."""


def may_use_regression(
    dataset: Dataset, is_ordered: Bools, options: Options, structure: Dag | None
) -> bool:
    is_screened = options.cpd == "auto" and not len(dataset.values)
    return options.uses_regression and (
        not is_screened or may_use_softmax(dataset, is_ordered, options, structure)
    )


def select_representation(
    dataset: Dataset,
    is_ordered: Bools,
    options: Options,
    monitor: Monitor,
    base_indices: Ints | None = None,
    structure: Dag | None = None,
) -> Representation | None:
    """None if tables suffice. `is_ordered` has an entry for each categorical variable.

    A lagged copy takes the scale of the variable that `base_indices` gives for it.
    `structure` is the DAG to fit, if one is given.
    """
    if not may_use_regression(dataset, is_ordered, options, structure):
        return None
    is_flexible = options.cpd == "auto"
    categorical = [
        (build_ordinal_basis if ordered and is_flexible else build_nominal_basis)(
            np.bincount(codes, dataset.weights, state_count).astype(np.float64)
        )
        for codes, state_count, ordered in zip(
            dataset.codes, dataset.n_states, is_ordered, strict=False
        )
    ]
    raw = [fit_standardization(values, dataset.weights) for values in dataset.values]
    is_nonlinear = np.zeros((len(raw), len(dataset.codes)), np.bool_)
    if is_flexible and not raw:
        representation = Representation(categorical, is_nonlinear)
        must_stay_exact = needs_exact_search(is_ordered, options)
        return screen_softmax(
            dataset, representation, structure, must_stay_exact, options.n_jobs, monitor
        )
    if not is_flexible:
        return Representation([*categorical, *map(build_linear_basis, raw)], is_nonlinear)
    base_indices = np.arange(len(dataset.codes)) if base_indices is None else base_indices
    selector = _Selector(dataset, categorical, options.n_jobs, monitor, base_indices)
    numeric_bases = base_indices[len(categorical) :] - len(categorical)
    is_nonstationary = find_nonstationary(dataset, base_indices)
    normal = [
        raw[v] if is_nonstationary[v] else fit_normal_scores(values, dataset.weights)
        for v, values in enumerate(dataset.values)
    ]
    first = selector.run_pilot(normal, None, np.zeros(len(raw), np.bool_))
    is_raw = _prefer_raw_scales(first, raw) | _find_identities(first.design.dataset, raw)
    is_raw = is_raw[numeric_bases]
    transforms = [raw[v] if is_raw[v] else normal[v] for v in numeric_bases]
    is_linear = np.zeros(len(raw), np.bool_)
    pilot = selector.run_pilot(transforms, first.dag, is_linear)
    is_continuous = _find_continuous(pilot.design.dataset)[numeric_bases]
    if (is_continuous & (~is_raw | pilot.is_nonlinear.any(axis=1))).any():
        linear_transforms = [raw[v] if is_continuous[v] else t for v, t in enumerate(transforms)]
        rival = selector.run_pilot(linear_transforms, pilot.dag, is_continuous)
        lead = _compute_evidence(rival, is_continuous) - _compute_evidence(pilot, is_continuous)
        # The margin is the order of the entropy estimates' error.
        if lead > math.sqrt(pilot.design.sample_sizes[0] * is_continuous.sum()):
            pilot, is_linear = rival, is_continuous
    design = (
        pilot.design if pilot.design.dataset is dataset else Design(dataset, pilot.design.bases)
    )
    is_nonlinear = _find_nonlinear(design, pilot.dag, is_linear, base_indices)
    return Representation(list(design.bases), is_nonlinear)


class _Selector:
    """Runs pilots on a sample of the rows. Only Gaussian variables get parents."""

    def __init__(
        self,
        dataset: Dataset,
        categorical: list[Basis],
        n_jobs: int,
        monitor: Monitor,
        base_indices: Ints,
    ) -> None:
        self._categorical, self._monitor = categorical, monitor
        self._sample_size = float(dataset.weights.sum())
        self._options = Options(effort=_PILOT_EFFORT, top=1, draws=0, n_jobs=n_jobs)
        stride = math.ceil(len(dataset.weights) / _PILOT_ROWS)
        self._sample = dataset if stride == 1 else _take_every(dataset, stride)
        self._base_indices = base_indices

    def run_pilot(self, transforms: list[Transform], dag: Dag | None, is_linear: Bools) -> _Pilot:
        """`dag` is an earlier pilot's. The children in `is_linear` get no nonlinear effects."""
        sample, empty = self._sample, ((),) * len(self._sample.codes)
        numeric = [
            build_spline_basis(transform, values, sample.weights, self._sample_size)
            if len(transforms) <= _MAX_SPLINE_VARIABLES
            else build_linear_basis(transform)
            for transform, values in zip(transforms, sample.values, strict=True)
        ]
        design = Design(sample, [*self._categorical, *numeric])
        is_nonlinear = _find_nonlinear(design, dag or empty, is_linear, self._base_indices)
        scores = [GaussianScore(design, is_nonlinear, True, scores_all_roots=True)]
        is_child = design.is_gaussian & (self._base_indices == np.arange(len(empty)))
        forbidden = np.broadcast_to(~is_child[:, None], (len(empty), len(empty)))
        dag, scorer = run_pilot(scores, sample, self._options, self._monitor, forbidden)
        gains = scorer.score_variables(dag) - scorer.score_variables(empty)
        return _Pilot(design, is_nonlinear, dag, gains)


def _take_every(dataset: Dataset, stride: int) -> Dataset:
    names = "codes", "weights", "intervention_masks", "values"
    return replace(
        dataset, **{name: getattr(dataset, name)[..., ::stride].copy() for name in names}
    )


def _find_nonlinear(design: Design, dag: Dag, is_linear: Bools, base_indices: Ints) -> Bools:
    """The effects that are probably nonlinear, alone or given the child's parents in `dag`."""
    first = design.first_numeric
    is_nonlinear = np.zeros((len(is_linear), len(dag)), np.bool_)
    # Without its own past, a series looks like a curve in any other persistent one.
    families = [
        (child, tuple(sorted({*conditions, *np.flatnonzero(base_indices == child)} - {child})))
        for child in (first + np.flatnonzero(~is_linear & design.is_gaussian[first:])).tolist()
        if base_indices[child] == child
        for conditions in {(), dag[child], *combinations(dag[child], max(len(dag[child]) - 1, 0))}
    ]
    all_gains = GaussianScore(design, is_nonlinear, True).compute_nonlinear_gains(families)
    for (child, _), gains in zip(families, all_gains, strict=True):
        is_nonlinear[child - first] |= gains > _NONLINEAR_PRIOR_COST
    return is_nonlinear


def _compute_residuals(design: Design, targets: Floats, columns: Ints, weights: Floats) -> Floats:
    """Of a ridge regression of each row of `targets` on `columns` and an intercept."""
    features = np.vstack([design.features[columns], np.ones(len(weights))])
    weighted = features * weights
    gram = weighted @ features.T + np.eye(len(features))
    residuals: Floats = targets - np.linalg.solve(gram, weighted @ targets.T).T @ features
    return residuals


def _prefer_raw_scales(pilot: _Pilot, raw: list[Transform]) -> Bools:
    """Where the original scale is more probable than normal scores, given adjacent variables."""
    design, children, is_raw = pilot.design, list_children(pilot.dag), []
    for child, values in enumerate(design.dataset.values, start=design.first_numeric):
        weights = design.weights[design.dataset.mask_indices[child]]
        columns = design.list_columns(
            [*pilot.dag[child], *children[child]], np.diff(design.offsets)
        )
        transforms = raw[child - design.first_numeric], design.get_transform(child)
        scores = np.array([transform.apply(values) for transform in transforms])
        sums = np.square(_compute_residuals(design, scores, columns, weights)) @ weights + 1
        # As in AIC, each knot costs one nat.
        jacobians = [
            (t.compute_log_slopes(values) * weights).sum() - len(t.values) for t in transforms
        ]
        is_raw.append(np.argmax(jacobians - weights.sum() / 2 * np.log(sums)) == 0)
    return np.array(is_raw)


def _find_identities(dataset: Dataset, raw: list[Transform]) -> Bools:
    """The variables in an exact linear relation, which holds on their original scales only."""
    if 4 * len(raw) > len(dataset.weights):
        return np.zeros(len(raw), np.bool_)
    scores = np.array([t.apply(values) for t, values in zip(raw, dataset.values, strict=True)])
    scores -= scores.mean(axis=1, keepdims=True)
    precision = np.linalg.inv(scores @ scores.T / scores.shape[1] + 1e-10 * np.eye(len(raw)))
    residuals = precision @ scores / np.diag(precision)[:, None]
    # Quantiles, since one shared outlier also leaves little of the variance.
    spreads = np.ptp(np.quantile(scores, [0.1, 0.9], axis=1), axis=0)
    is_identity: Bools = (
        np.quantile(residuals**2, 0.9, axis=1) < _IDENTITY_TOLERANCE * spreads**2 / 10
    )
    return is_identity


def _find_continuous(dataset: Dataset) -> Bools:
    """The variables with so few ties that spacings can estimate their entropy."""
    return np.array(
        [_compute_spacings(values, dataset.weights).min() > 0 for values in dataset.values]
    )


def _compute_spacings(values: Floats, weights: Floats | Ints) -> Floats:
    levels = np.linspace(0, 1, max(2, math.isqrt(np.count_nonzero(weights))))
    return np.diff(np.quantile(values, levels, weights=weights, method="inverted_cdf"))


def _compute_evidence(pilot: _Pilot, is_continuous: Bools) -> float:
    """The pilot's gain over the empty graph, with no assumption on the noise's distribution."""
    design, first, evidence = pilot.design, pilot.design.first_numeric, 0.0
    for child in (first + np.flatnonzero(is_continuous)).tolist():
        if not pilot.dag[child]:
            continue
        weights = design.weights[design.dataset.mask_indices[child]]
        counts = np.where(
            pilot.is_nonlinear[child - first], np.diff(design.offsets), design.linear_counts
        )
        scores = design.features[design.offsets[child]].astype(np.float64)
        columns = design.list_columns(pilot.dag[child], counts)
        residuals = _compute_residuals(design, scores[None], columns, weights)[0]
        negentropy = _compute_negentropy(residuals, weights) - _compute_negentropy(scores, weights)
        evidence += pilot.gains[child] + weights.sum() * negentropy
    return evidence


def _compute_negentropy(values: Floats, weights: Floats) -> float:
    """Up to a constant, from the spacings of quantiles (Vasicek 1976)."""
    variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
    spacings = _compute_spacings(values, weights) / math.sqrt(variance + 1e-30)
    return float(-np.log(spacings + 1e-9).mean())
