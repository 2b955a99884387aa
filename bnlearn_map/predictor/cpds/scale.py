"""The map between a numeric variable's values and the latent scale of its regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats
from bnlearn_map.predictor.cpds.interpolation import interpolate

MAX_LATENT = 1e6
"""Latent values are clipped to this magnitude, so that their squares stay finite."""
_CELL_RADIUS = 0.49
"""Half the width of an integer's cell. It is below ½ so that adjacent cells' knots differ."""


class LatentCells(NamedTuple):
    """What observed values say about the latent variable."""

    lower: Floats
    upper: Floats
    """Equal to `lower` where the value has a density, and not a probability."""
    log_slopes: Floats
    """The log Jacobian where the value has a density, else 0."""


@dataclass(frozen=True, eq=False)
class Scale:
    """Three parallel arrays of knots. Each is linear in the others between and beyond knots.

    A value that occurs twice is a point mass, which owns the latent interval between its knots.
    """

    values: Floats
    latents: Floats
    positions: Floats
    """The fractional row of the variable's basis, where it is a parent."""
    is_censored: tuple[bool, bool]
    """Whether the second (or second last) knot is a point mass that owns the whole tail."""
    support: tuple[float, float]
    """The bounds of sampled and imputed values."""
    is_integer: bool
    is_plain: bool
    """Whether densities and predictions ignore `support` and `is_integer`, as in a textbook
    linear-Gaussian network."""

    @cached_property
    def latent_bounds(self) -> tuple[float, float]:
        """Beyond these, the value no longer changes."""
        return (
            float(self.latents[1]) if self.is_censored[0] else -np.inf,
            float(self.latents[-2]) if self.is_censored[1] else np.inf,
        )

    @cached_property
    def point_masses(self) -> Floats:
        repeated = self.values[1:][np.diff(self.values) == 0]
        return np.union1d(repeated, self.values[[1, -2]][list(self.is_censored)])

    @property
    def is_linear(self) -> bool:
        """Whether the latent variable is a linear function of the value."""
        slopes = np.diff(self.values) / np.diff(self.latents)
        return bool(np.allclose(slopes, slopes[0], rtol=1e-6, atol=0))

    def compute_values(self, latents: Floats) -> Floats:
        return interpolate(latents.clip(*self.latent_bounds), self.latents, self.values)

    def compute_positions(self, values: Floats) -> Floats:
        return interpolate(values, self.values, self.positions).clip(-MAX_LATENT, MAX_LATENT)

    def compute_thresholds(self, cuts: Floats) -> Floats:
        """For each cut, the latent value below which the variable is less than the cut."""
        if self._has_cells:
            cuts = np.ceil(cuts) - 0.5
        latents = interpolate(cuts, self._cell_values, self.latents).clip(-MAX_LATENT, MAX_LATENT)
        latents[self.is_censored[0] & (cuts <= self.values[1])] = -MAX_LATENT
        latents[self.is_censored[1] & (cuts > self.values[-2])] = MAX_LATENT
        return latents

    def locate_values(self, values: Floats) -> LatentCells:
        knots, radius = self._cell_values, 0.5 * (self._has_cells & (values == np.rint(values)))
        lower = interpolate(values - radius, knots, self.latents).clip(-MAX_LATENT, MAX_LATENT)
        upper = -interpolate(-values - radius, -knots[::-1], -self.latents[::-1])
        is_interval = self.find_point_masses(values) | (radius > 0)
        upper = np.where(is_interval, upper.clip(lower, MAX_LATENT), lower)
        lower[self.is_censored[0] & (values == self.values[1])] = -MAX_LATENT
        upper[self.is_censored[1] & (values == self.values[-2])] = MAX_LATENT
        log_slopes = self._log_slopes[knots[1:-1].searchsorted(values)]
        return LatentCells(lower, upper, np.where(upper > lower, 0.0, log_slopes))

    def find_point_masses(self, values: Floats) -> Bools:
        is_mass = np.zeros(values.shape, np.bool_)
        for mass in self.point_masses:  # they are few, so np.isin is slower
            is_mass |= values == mass
        return is_mass

    def compute_observations(self, latents: Floats) -> Floats:
        """The value that would be recorded for each latent value."""
        bounded = latents.clip(*self.latent_bounds)
        return self.restrict_to_support(interpolate(bounded, self.latents, self._cell_values))

    def restrict_to_support(self, values: Floats) -> Floats:
        values = values.clip(*self.support)
        return np.rint(values) if self.is_integer else values

    def clip_predictions(self, values: Floats) -> Floats:
        return values if self.is_plain else values.clip(*self.support)

    @property
    def _has_cells(self) -> bool:
        return self.is_integer and not self.is_plain

    @cached_property
    def _log_slopes(self) -> Floats:
        """Of the latent value in each segment; infinite in a point mass."""
        with np.errstate(divide="ignore"):
            return np.log(np.diff(self.latents) / np.diff(self._cell_values))

    @cached_property
    def _cell_values(self) -> Floats:
        """`values`, with an integer point mass spread over the numbers that round to it."""
        is_repeated = np.diff(self.values) == 0
        signs = np.append(0, is_repeated) - np.append(is_repeated, 0)
        return np.asarray(self.values + self._has_cells * _CELL_RADIUS * signs)
