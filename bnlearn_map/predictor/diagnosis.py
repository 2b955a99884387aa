"""Attributing a prediction, or a row's improbability, to the row's cells."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import MISSING, Bools, Floats, Ints
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.predictor import Predictor

_MAX_EXACT_CELLS = 10
_SAMPLED_SUBSETS = 2048


class Anomalies(NamedTuple):
    variables: Ints
    """Each row's most surprising variable; -1 if no cell is known."""
    expected: Evidence
    """Each cell's best estimate from the other cells of its row."""


def find_known_cells(rows: Evidence) -> Bools:
    is_known: Bools = rows.codes != MISSING
    is_known[rows.first_numeric :] |= ~np.isnan(rows.values)
    return is_known


def compute_shapley_values(
    row: Evidence, variables: Ints, predict: Callable[[Evidence], Floats], seed: int
) -> Floats:
    """Each cell's mean change to `predict`, over the orders in which the cells can become known.

    Beyond `_MAX_EXACT_CELLS` the orders are sampled, in reversed pairs. The sum is always exact.
    """
    count = len(variables)
    if count <= _MAX_EXACT_CELLS:
        subsets, bits = np.arange(2**count)[:, None], 1 << np.arange(count)
        is_known = subsets & bits > 0
        predictions = predict(_hide_cells(row, variables, is_known))
        shares = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
        gains = predictions[subsets | bits] - predictions[subsets]
        return np.asarray(shares[is_known.sum(axis=1)] @ gains)
    orders = np.tile(np.arange(count), (max(1, _SAMPLED_SUBSETS // (2 * count)), 1))
    ranks = np.random.default_rng(seed).permuted(orders, axis=1)
    ranks = np.vstack([ranks, count - 1 - ranks])
    is_known = (ranks[:, None] < np.arange(count + 1)[:, None]).reshape(-1, count)
    gains = np.diff(predict(_hide_cells(row, variables, is_known)).reshape(len(ranks), -1))
    return np.asarray(np.take_along_axis(gains, ranks, axis=1).mean(axis=0))


def locate_anomalies(
    predictor: Predictor, rows: Evidence, candidates: Collection[int], scales: Mapping[int, Scale]
) -> Anomalies:
    """Of the `candidates`, select the cell whose best estimate makes the row most likely."""
    logs, first = predictor.log_likelihood(rows), rows.first_numeric
    is_known = find_known_cells(rows)
    is_known[~np.isin(np.arange(len(is_known)), list(candidates))] = False
    gains = np.full(rows.codes.shape, -np.inf)
    expected = Evidence(rows.codes.copy(), rows.values.copy())
    for variable in np.flatnonzero(is_known.any(axis=1)).tolist():
        repaired = rows.hide_variables([variable])
        estimates = predictor.impute(repaired, [variable])
        if variable < first:
            expected.codes[variable] = repaired.codes[variable] = estimates.codes[variable]
            gains[variable] = -logs
        else:
            index, scale = variable - first, scales[variable]
            expected.values[index] = repaired.values[index] = estimates.values[index]
            before, after = (_compute_log_units(scale, x.values[index]) for x in (rows, repaired))
            gains[variable] = before - after - logs
        gains[variable] += predictor.log_likelihood(repaired)
    variables = np.where(is_known, gains, -np.inf).argmax(axis=0)
    return Anomalies(np.where(is_known.any(axis=0), variables, -1), expected)


def _hide_cells(row: Evidence, variables: Ints, is_known: Bools) -> Evidence:
    """A copy of `row` for each row of `is_known`, which is shaped (copies, `variables`)."""
    rows = row.take_rows(np.zeros(len(is_known), np.int64))
    is_hidden = np.zeros(rows.codes.shape, np.bool_)
    is_hidden[variables] = ~is_known.T
    is_numeric_hidden = is_hidden[rows.first_numeric :]
    rows.codes[is_hidden], rows.values[is_numeric_hidden] = MISSING, np.nan
    if rows.intervals is not None:
        rows.intervals[:, is_numeric_hidden] = [[-np.inf], [np.inf]]
    return rows


def _compute_log_units(scale: Scale, values: Floats) -> Floats:
    """The part of each value's log likelihood that comes from its unit or its rounding."""
    logs, is_known = np.zeros(len(values)), ~np.isnan(values)
    lower, upper, log_slopes = scale.locate_values(values[is_known])
    is_rounded = (upper > lower) & ~scale.find_point_masses(values[is_known])
    logs[is_known] = log_slopes + np.log(np.where(is_rounded, upper - lower, 1.0))
    return logs
