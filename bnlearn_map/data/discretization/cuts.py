"""Moving a column's quantile cuts to where the labels that depend on it change.

Choosing cuts by dependence uses the data twice. So a column keeps its quantiles unless they already
show a significant dependence, only such dependences are used, and each new cut has a penalty.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np

from bnlearn_map.core.arrays import MISSING, Bools, Codes, Floats, Ints
from bnlearn_map.data.encoding import EncodedColumn
from bnlearn_map.data.states import StateSelector
from bnlearn_map.data.values import get_sort_key

_MAX_COST = 10**8
"""Cuts stay if (rows + `_PAIR_OVERHEAD_ROWS`) × columns × binned columns exceeds this."""
_PAIR_OVERHEAD_ROWS = 10_000

_SIGNIFICANCE_MARGIN = 3.0
"""The nats by which a log Bayes factor must exceed ln(column count)."""
_WEAK_NATS_PER_ROW = 0.15
_MAX_PARTNERS = 3
_CUT_COST = 8.0
_MOVE_COST_PER_ROW = 0.01
"""With many rows a small gain is significant, but less than the loss on other dependences."""
_PSEUDO_ROWS = 2.0

_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


def optimize_cuts(
    encoded: Mapping[Hashable, EncodedColumn],
    selectors: Mapping[Hashable, StateSelector],
    encode: Callable[[StateSelector], EncodedColumn],
    weights: Ints | None,
) -> dict[Hashable, list[float]]:
    """New cuts, for those columns that gain from them."""
    movable = {name: slices for name in encoded if (slices := selectors[name].slices) is not None}
    if not movable:
        return {}
    names = sorted(encoded, key=get_sort_key)
    n_rows = len(encoded[names[0]].codes) if weights is None else int(weights.sum())
    if (n_rows + _PAIR_OVERHEAD_ROWS) * len(names) * len(movable) > _MAX_COST:
        return {}
    table, result = _CutOptimizer([encoded[name] for name in names], weights), {}
    for name, slices in movable.items():
        partners, weak = table.find_partners(names.index(name), int(slices.is_default.sum()))
        if partners:
            slice_codes = encode(
                replace(selectors[name], cuts=slices.low[1:].tolist(), notes=[])
            ).codes
            slice_codes = _mask_missing_state(slice_codes, len(slices.low))
            cuts = table.find_best_cuts(slice_codes, slices.is_default, partners, weak)
            result[name] = list(map(slices.get_cut_before, cuts))
    return result


class _CutOptimizer:
    """The table under its quantile bins."""

    def __init__(self, columns: list[EncodedColumn], weights: Ints | None) -> None:
        self._codes = [each.codes.astype(np.int16, copy=False) for each in columns]
        self._n_states = [len(each.column.states) for each in columns]
        self._binned = [each.column.is_binned for each in columns]
        self._weights = weights

    def find_partners(self, column: int, n_bins: int) -> tuple[list[int], bool]:
        """The categorical columns that determine the cuts, and whether the dependence is weak.

        A weak dependence gets few bins, since each bin enlarges every table with this column.
        """
        codes = _mask_missing_state(self._codes[column], n_bins)
        threshold = math.log(len(self._codes)) + _SIGNIFICANCE_MARGIN
        labels = [other for other, binned in enumerate(self._binned) if not binned]
        gains = {other: _compute_gain(self._count_cells(codes, other)) for other in labels}
        significant = sorted(
            (o for o in gains if gains[o] > threshold), key=lambda other: -gains[other]
        )
        if not significant:
            return [], False
        strong = _WEAK_NATS_PER_ROW * self._count_cells(codes, column).sum()
        numbers = (other for other, binned in enumerate(self._binned) if binned and other != column)
        weak = gains[significant[0]] < strong and all(
            _compute_gain(self._count_cells(codes, other)) < strong for other in numbers
        )
        return significant[: 1 if weak else _MAX_PARTNERS], weak

    def find_best_cuts(
        self, slices: Codes, is_default: Bools, partners: list[int], weak: bool
    ) -> list[int]:
        """The slices that are to start a bin, but for the first.

        `slices` numbers each row's quantile slice, or is negative if missing. `is_default`
        flags the slices that start a quantile bin. A strong dependence keeps the bin count.
        """
        tables = [self._count_cells(slices, other) for other in partners]
        scores = np.sum([_score_intervals(counts) for counts in tables], axis=0)
        move_cost = _CUT_COST + _MOVE_COST_PER_ROW * tables[0].sum()
        scores[1:-1] -= _CUT_COST if weak else np.where(is_default[1:, None], 0, move_cost)
        best, starts, totals = scores[0], [], []
        for _ in range(np.count_nonzero(is_default) - 1):
            extended = best[:, None] + scores
            best = extended.max(axis=0)
            starts.append(extended.argmax(axis=0))
            totals.append(best[-1])
        cuts = [len(is_default)]
        for start_of in reversed(starts[: np.argmax(totals) + 1] if weak else starts):
            cuts.insert(0, int(start_of[cuts[0]]))
        return cuts[:-1]

    def _count_cells(self, groups: Codes, other: int) -> Floats:
        """(groups, states of the other column), over the rows that have both."""
        width, height = self._n_states[other] + 1, int(groups.max()) + 2
        cells = (groups.astype(np.int64) + 1) * width + (self._codes[other] + 1)
        counts = np.bincount(cells, self._weights, height * width).reshape(height, width)[1:, 1:]
        return counts[:, counts.any(axis=0)].astype(np.float64)


def _mask_missing_state(codes: Codes, n_bins: int) -> Codes:
    return np.where(codes < n_bins, codes, MISSING)


def _compute_log_evidence(counts: Floats, totals: Floats) -> Floats:
    """The log marginal likelihood of each row of `counts`; `totals` sets the base measure."""
    alpha = np.sqrt(totals + 1)
    alpha *= _PSEUDO_ROWS / alpha.sum()
    cells = (_log_gamma(counts + alpha) - _log_gamma(alpha)).sum(axis=-1)
    evidence: Floats = cells - _log_gamma(counts.sum(axis=-1) + _PSEUDO_ROWS)
    return evidence + math.lgamma(_PSEUDO_ROWS)


def _compute_gain(counts: Floats) -> float:
    """The log Bayes factor of dependence between the rows and columns of `counts`."""
    totals = counts.sum(axis=0)
    if not len(totals):
        return 0.0
    return float(
        _compute_log_evidence(counts, totals).sum() - _compute_log_evidence(totals, totals)
    )


def _score_intervals(counts: Floats) -> Floats:
    """[start, stop]: the evidence of the bin that holds those slices."""
    running = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    starts, stops = np.triu_indices(len(running), 1)
    merits = np.full((len(running), len(running)), -np.inf)
    merits[starts, stops] = _compute_log_evidence(running[stops] - running[starts], running[-1])
    return merits
