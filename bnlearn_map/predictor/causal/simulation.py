"""Forward simulation of one network in NumPy, under many parameter draws at once.

Arrays broadcast to (arms, parameter draws, points). All arms and draws share their random
variates, so a difference between them has little Monte Carlo error.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from bnlearn_map.core.arrays import Floats
from bnlearn_map.graphs.dag import Family
from bnlearn_map.predictor.cpds.interactions import check_conditions
from bnlearn_map.predictor.cpds.interpolation import interpolate
from bnlearn_map.predictor.cpds.regression import Cpds, GaussianCpd, Regression
from bnlearn_map.predictor.cpds.smoothing import MAX_BASE_CONCENTRATION
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.predictor.evidence_sets import Condition

_MAX_DENSE_CELLS = 2**20
_MIN_DRAW_BATCH = 32
_TINY = 1e-300


@dataclass
class Simulation:
    positions: dict[int, Any]
    """By variable: states, or fractional rows of a numeric variable's basis."""
    outputs: dict[int, Floats] = field(default_factory=dict)
    """By variable, with one more axis: each state's probability, or the numeric value alone."""
    log_weights: Floats = field(default_factory=lambda: np.zeros((1, 1, 1)))
    """The log likelihood of the conditions."""


class Simulator:
    def __init__(self, cpds: Cpds, seed: int) -> None:
        self._cpds, self._rng = cpds, np.random.default_rng(seed)
        self._dense: dict[Family, Floats] = {}
        self._spare_draws: dict[Family, Floats] = {}

    def simulate_network(
        self,
        families: Sequence[Family],
        recorded: Collection[int],
        point_count: int,
        inputs: Mapping[int, Any] | None = None,
        conditions: Mapping[int, Condition] | None = None,
        uncertain: Collection[int] = (),
        draw_count: int = 0,
    ) -> Simulation:
        """`families` are in topological order, and `inputs` are the positions of other variables.

        Only `recorded` variables get outputs. The CPDs of `uncertain` variables get `draw_count`
        parameter draws after the fitted parameters. Likelihood weighting imposes `conditions`.
        """
        result = Simulation(dict(inputs or {}))
        for child, parents in families:
            cpd, condition = self._cpds[child, parents], (conditions or {}).get(child)
            count = draw_count * (child in uncertain)
            positions = [result.positions[parent] for parent in parents]
            # Stratified variates: a Latin hypercube over the variables.
            variates = (self._rng.permutation(point_count) + 0.5) / point_count
            if isinstance(cpd, ConditionalTable):
                outputs = self._read_table(cpd, positions, count)
            else:
                outputs = self._compute_outputs(cpd, positions, count)
            if isinstance(cpd, GaussianCpd):
                latents, logs = self._draw_latents(cpd, outputs[..., 0], variates, condition)
                scale = cpd.scale
                if child in recorded:
                    outputs = scale.clip_predictions(scale.compute_values(latents))[..., None]
                cells = interpolate(
                    latents.clip(*scale.latent_bounds), scale.latents, scale.positions
                )
            else:
                cells, logs = _draw_states(outputs, variates, condition)
            result.positions[child] = cells
            if child in recorded:
                result.outputs[child] = outputs
            if condition is not None:
                result.log_weights = result.log_weights + logs
        return result

    def _compute_outputs(self, cpd: Regression, positions: list[Any], draw_count: int) -> Floats:
        """A numeric child's latent mean, or each state's probability."""
        width = len(cpd.intercepts)
        if draw_count:
            drawn = self._draw_parameters(cpd, draw_count)
            cpd = replace(
                cpd,
                intercepts=np.append(cpd.intercepts, drawn[0]),
                coefficients=np.hstack([cpd.coefficients, drawn[1:]]),
            )
        draws = np.arange(draw_count + 1)[:, None]
        outputs: Floats = cpd.intercepts.reshape(1, -1, 1, width)
        for parent, own, effect in zip(cpd.parents, positions, cpd.compute_effects(), strict=True):
            rows = effect.reshape(-1, width)
            if parent not in cpd.features.scales:
                outputs = outputs + rows.take(own * len(draws) + draws, axis=0)
                continue
            segments = own.clip(0, len(effect) - 2).astype(np.int64)
            indices = segments * len(draws) + draws
            lower, upper = rows.take(indices, axis=0), rows.take(indices + len(draws), axis=0)
            outputs = outputs + lower + (own - segments)[..., None] * (upper - lower)
        if terms := cpd.interactions:
            by_parent = dict(zip(cpd.parents, positions, strict=True))
            shifts = np.eye(width)[terms.states] * terms.effects[:, None]
            for conditions, shift in zip(terms.conditions, shifts, strict=True):
                outputs = outputs + check_conditions(conditions, by_parent)[..., None] * shift
        return outputs if isinstance(cpd, GaussianCpd) else np.asarray(softmax(outputs, axis=-1))

    def _draw_parameters(self, cpd: Regression, count: int) -> Floats:
        """The intercepts above the coefficients, with a column for each output of each draw."""
        family, column_count = (cpd.child, cpd.parents), count * len(cpd.intercepts)
        spare = self._spare_draws.get(family)
        if spare is None or spare.shape[1] < column_count:
            batch = max(count, _MIN_DRAW_BATCH)
            # Outputs are drawn independently, so each copy of them is one draw.
            copies = replace(
                cpd,
                intercepts=np.tile(cpd.intercepts, batch),
                coefficients=np.tile(cpd.coefficients, batch),
                information=np.tile(cpd.information, batch),
            )
            drawn = Regression.draw_parameters(copies, self._rng)
            spare = np.vstack([drawn.intercepts, drawn.coefficients])
        self._spare_draws[family] = spare[:, column_count:]
        return spare[:, :column_count]

    def _read_table(self, table: ConditionalTable, positions: list[Any], draw_count: int) -> Floats:
        keys, counted_keys = np.zeros((1, 1, 1), np.int64), np.zeros(len(table.counts), np.int64)
        for states, counted, size in zip(
            positions, table.configurations.T, table.shape, strict=False
        ):
            keys, counted_keys = keys * size + states, counted_keys * size + counted
        used, indices = np.unique(keys, return_inverse=True)
        counts = np.zeros((len(used), table.shape[-1]))
        _, rows, counted_rows = np.intersect1d(used, counted_keys, return_indices=True)
        counts[rows] = table.counts[counted_rows]
        if table.n_cells <= _MAX_DENSE_CELLS:
            family = table.child, table.parents
            if family not in self._dense:
                self._dense[family] = table.to_dense().reshape(-1, table.shape[-1])
            probabilities = self._dense[family][used]
        else:  # too large to lay out, so it backs off to the child's marginal distribution
            marginal = table.counts.sum(axis=0) + 0.5
            probabilities = counts + table.concentration * marginal / marginal.sum()
        totals = counts.sum(axis=1, keepdims=True) + min(
            table.concentration, MAX_BASE_CONCENTRATION
        )
        shapes = probabilities / probabilities.sum(axis=1, keepdims=True) * totals
        drawn = self._rng.gamma(shapes + 1 / table.shape[-1], size=(draw_count, *shapes.shape))
        tables = np.concatenate([probabilities[None], drawn + _TINY])
        tables /= tables.sum(axis=2, keepdims=True)
        return np.asarray(tables[np.arange(len(tables))[:, None], indices.reshape(keys.shape)])

    def _draw_latents(
        self, cpd: GaussianCpd, means: Floats, variates: Floats, condition: Condition | None
    ) -> tuple[Floats, Floats]:
        """Latent values that meet `condition`, and their log weights."""
        components = np.searchsorted(np.cumsum(cpd.noise[:-1, 0]), self._rng.permutation(variates))
        centres, deviations = means + cpd.noise[components, 1], cpd.noise[components, 2]
        if condition is None:
            return centres + deviations * ndtri(variates), np.zeros(1)
        lower, upper = condition.compute_latent_bounds(cpd.scale)
        start, stop = (lower - centres) / deviations, (upper - centres) / deviations
        if lower == upper:
            return np.full(centres.shape, lower), -(start**2) / 2 - np.log(deviations)
        signs = np.where(start + stop > 0, -1.0, 1.0)  # the CDF is precise in the lower tail
        first, last = ndtr(signs * start), ndtr(signs * stop)
        latents = centres + deviations * signs * ndtri(first + variates * (last - first))
        return latents.clip(lower, upper), np.log(abs(last - first) + _TINY)


def _draw_states(
    probabilities: Floats, variates: Floats, condition: Condition | None
) -> tuple[Any, Floats]:
    """States that meet `condition`, and their log weights."""
    if condition is not None:
        is_allowed = np.isin(np.arange(probabilities.shape[-1]), condition.states)
        probabilities = (probabilities + _TINY) * is_allowed
    cumulative = probabilities.cumsum(axis=-1)
    levels = variates * cumulative[..., -1]
    return (cumulative[..., :-1] < levels[..., None]).sum(axis=-1), np.log(cumulative[..., -1])
