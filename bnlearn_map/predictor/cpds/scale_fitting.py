"""Fitting a numeric variable's `Scale` to the transform and the basis that its score used."""

import numpy as np
from scipy.special import ndtri

from bnlearn_map.core.arrays import Bools, Floats
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.scoring.regression.basis import Basis
from bnlearn_map.scoring.regression.transform import Transform

_MIN_MASS_FRACTION = 0.02
_MIN_MASS_COUNT = 5
"""In rows, and as a multiple of the median value's count: rounding alone makes no point mass."""


def fit_scale(
    basis: Basis,
    transform: Transform,
    values: Floats,
    weights: Floats,
    is_plain: bool,
    is_series: bool,
) -> Scale:
    """Position 0 and the last position are those of the rows that `extend_basis` adds.

    A series may trend, so only its sign and a point mass at an end bound its support.
    """
    distinct, inverse = np.unique(values, return_inverse=True)
    counts = np.bincount(inverse, weights).astype(np.float64)
    is_integer = bool((distinct == np.rint(distinct)).all())
    min_count = _MIN_MASS_COUNT * (1 if is_integer else np.median(counts))
    is_mass = (counts >= max(min_count, _MIN_MASS_FRACTION * counts.sum())) & (not is_plain)
    if is_series and transform.is_linear:
        is_mass &= distinct == 0  # a plateau at the end of a trend is no bound
    knots, latents = transform.values, transform.scores
    if not transform.is_linear:
        knots, latents = _compute_normal_knots(knots, distinct, counts, is_mass)
    knots, latents = _insert_basis_knots(knots, latents, basis, transform, is_integer)
    positions = np.interp(transform.apply(knots), basis.knots, 1.0 + np.arange(len(basis.knots)))
    # Each tail continues with the mean slope of the last latent unit that has no point mass.
    inner = np.interp(latents[[0, -1]] + [1, -1], latents, knots)
    steps = np.abs(inner - knots[[0, -1]]) / min(1.0, latents[-1] - latents[0])
    steps[steps == 0] = np.ptp(knots) / np.ptp(latents)
    if not transform.is_linear and is_integer:
        steps = steps.clip(min=1)
    is_censored = tuple(bool(is_mass[end] and distinct[end] == knots[end]) for end in (0, -1))
    low, high = knots[[0, -1]].tolist()
    if transform.is_linear or is_series:
        low = low if is_censored[0] else _compute_sign_bound(low, is_integer, is_series)
        high = high if is_censored[1] else -_compute_sign_bound(-high, is_integer, is_series)
    return Scale(
        np.concatenate([knots[:1] - steps[0], knots, knots[-1:] + steps[1]]),
        np.concatenate([latents[:1] - 1, latents, latents[-1:] + 1]),
        np.concatenate([[0.0], positions, [len(basis.knots) + 1.0]]),
        (is_censored[0], is_censored[1]),
        (float(low), float(high)),
        is_integer,
        is_plain,
    )


def extend_basis(basis: Basis, is_series: bool) -> Floats:
    """A numeric variable's table gains a row one latent unit beyond each end.

    Effects continue linearly in a series and on the variable's own scale, and else stay constant.
    """
    if basis.transform is None:
        return basis.table
    table = np.pad(basis.table, ((1, 1), (0, 0)), "edge")
    if basis.transform.is_linear or is_series:
        table[[0, -1], 0] += [-1, 1]
    return table


def _compute_sign_bound(minimum: float, is_integer: bool, is_series: bool) -> float:
    """A lower bound that keeps positive values positive, and non-negative ones non-negative."""
    if minimum < 0:
        return -np.inf
    if is_series:
        return 0.0
    return min(minimum, 1.0) if is_integer else minimum / 2


def _compute_normal_knots(
    knots: Floats, distinct: Floats, counts: Floats, is_mass: Bools
) -> tuple[Floats, Floats]:
    """A knot is at its mid-rank; a point mass has two, a quarter of a row inside its ranks."""
    indices = np.searchsorted(distinct, knots).clip(max=len(distinct) - 1)
    indices = np.union1d(indices, [0, len(distinct) - 1, *np.flatnonzero(is_mass)])
    indices = np.repeat(indices, 1 + is_mass[indices])
    signs = is_mass[indices] * np.where(np.diff(indices, prepend=-1) == 0, 1, -1)
    ranks = (np.cumsum(counts) - counts / 2)[indices] + signs * (counts[indices] / 2 - 0.25)
    return distinct[indices], ndtri(ranks / counts.sum())


def _insert_basis_knots(
    knots: Floats, latents: Floats, basis: Basis, transform: Transform, is_integer: bool
) -> tuple[Floats, Floats]:
    """With these, a position is linear between knots too."""
    added = np.interp(basis.knots, transform.scores, transform.values)
    added = np.unique(np.rint(added) if is_integer else added)
    is_new = np.abs(added[:, None] - knots).min(axis=1) > 1e-9 * np.ptp(knots)
    added = added[is_new & (added > knots[0]) & (added < knots[-1])]
    indices = np.searchsorted(knots, added)
    added_latents = np.interp(added, knots, latents)
    return np.insert(knots, indices, added), np.insert(latents, indices, added_latents)
