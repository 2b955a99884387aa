"""The sum of the cells' terms for every set of variables, in one depth-first pass over the sets.

A set is a bit mask. Most likelihoods of a family are f(parents + child) − f(parents), so one pass
serves every child.
"""

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Codes, Floats, Ints, UInt32s
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.core.progress import Monitor
from bnlearn_map.core.threads import map_in_threads
from bnlearn_map.jit.compiler import inline_ir, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.categorical.likelihood import Likelihood, compute_constant_term
from bnlearn_map.scoring.categorical.saturation import compute_saturation_charge
from bnlearn_map.scoring.categorical.terms import OCCUPIED, add_terms
from bnlearn_map.scoring.dataset import Dataset, find_distinct_rows
from bnlearn_map.scoring.subsets import accumulate_subsets, count_table_parameters, insert_bit

_ROW_VISITS_PER_TASK = 2**25


@struct
class _Levels:
    """The path to the current set: for each depth, its rows in cells of several rows."""

    rows: UInt32s
    cells: UInt32s
    base_measure: Floats
    """The base measure of each cell."""
    sizes: Ints
    """(depths, 2): the number of rows and of cells."""
    buckets: Ints
    touched: UInt32s
    numbers: Floats


@struct
class _Columns:
    codes: Codes
    weights: Ints
    offsets: Ints
    base_measure: Floats


class SetScores:
    """Sums of cell terms for all sets of variables, computed as needed and kept."""

    def __init__(self, rows: Dataset, likelihood: Lazy[Likelihood]) -> None:
        self._rows, self._likelihood = rows, likelihood
        self._sums: dict[tuple[int, int, float], Floats] = {}
        self._n_jobs, self._monitor = 1, Monitor()

    def estimate_cost(self) -> float:
        variable_count, row_count = self._rows.codes.shape
        per_set = costs.SUBSET_PER_ROW * row_count + costs.SUBSET
        return float(2**variable_count * self._count_passes() * per_set)

    def estimate_bytes(self) -> float:
        variable_count = len(self._rows.codes)
        return float(8 * 2**variable_count * min(variable_count, self._count_passes()))

    def score_subsets(self, child: int, n_jobs: int, monitor: Monitor) -> tuple[Floats, Floats]:
        self._n_jobs, self._monitor = n_jobs, monitor
        parameter_counts = count_table_parameters(self._rows.n_states, child)
        likelihoods = np.empty(len(parameter_counts))
        sums = self._get_family_sums(child)
        saturation = self._likelihood().saturation
        entropies, charges = (
            accumulate_subsets(np.add, 0.0, np.delete(terms, child))
            for terms in (saturation.entropies, saturation.charges)
        )
        totals = parameter_counts, entropies, charges
        _subtract_sums(self._likelihood(), child, *sums, totals, likelihoods)
        return likelihoods, parameter_counts

    def _count_passes(self) -> int:
        masks, sums = (
            self._rows.mask_indices.tolist(),
            self._likelihood().base_measure_sums.tolist(),
        )
        if self._likelihood().observed_only:
            return len(masks) + 2 * len(set(masks))
        return len({*zip(masks, sums, strict=True)} | {(mask, 1.0) for mask in masks})

    def _get_family_sums(self, child: int) -> tuple[Floats, Floats]:
        """The sums to use for sets that hold `child`, and for sets of its parents."""
        likelihood, mask = self._likelihood(), int(self._rows.mask_indices[child])
        kind, total = likelihood.kind, likelihood.total
        if not likelihood.observed_only:
            parent_scale = total * likelihood.base_measure_sums[child]
            return self._get_sums(mask, kind, total), self._get_sums(mask, kind, parent_scale)
        scales = total / np.maximum(self._get_sums(mask, OCCUPIED, 0), 1)
        if (mask, kind, 0.0) not in self._sums:
            self._sums[mask, kind, 0.0] = self._run_pass(mask, kind, scales.copy())
        halves = scales.reshape(-1, 2, 1 << child)
        halves[:, 1] = halves[:, 0] / self._rows.n_states[child]
        return self._run_pass(mask, kind, scales), self._sums[mask, kind, 0.0]

    def _get_sums(self, mask: int, kind: int, scale: float) -> Floats:
        if (mask, kind, scale) not in self._sums:
            scales = np.full(1 << len(self._rows.codes), float(scale))
            self._sums[mask, kind, scale] = self._run_pass(mask, kind, scales)
        return self._sums[mask, kind, scale]

    def _run_pass(self, mask: int, kind: int, sums: Floats) -> Floats:
        """Replace each set's pseudo-count scale in `sums` by the sum of its cells' terms."""
        rows, likelihood = self._rows, self._likelihood()
        shown = np.flatnonzero(~rows.intervention_masks[mask])
        codes, weights = rows.codes.take(shown, axis=1), rows.weights[shown]
        if len(shown):  # a canonical order, since the terms are added as their cells turn up
            shown, weights = find_distinct_rows(codes, weights)
            codes = codes.take(shown, axis=1)
        base_measure = (
            np.ones_like(likelihood.base_measure)
            if likelihood.observed_only
            else likelihood.base_measure
        )
        columns = _Columns(codes, weights, likelihood.offsets, base_measure)
        n = len(rows.codes)
        # Variables with many states go first, since they soon leave few rows in shared cells.
        order = np.argsort(-rows.n_states, kind="stable")
        n_fixed = max(0, n - max(1, (_ROW_VISITS_PER_TASK // (len(shown) + 200)).bit_length() - 1))

        def visit_sets(fixed: int) -> None:
            self._monitor.check_deadline()
            levels = _allocate_levels(n, len(shown), int(rows.n_states.max()))
            path = np.zeros((n + 2, 2), np.int64)
            _visit_sets(columns, kind, order, n_fixed, fixed, levels, path, sums)
            self._monitor.report("Scoring every set of columns", (fixed + 1) / (1 << n_fixed))

        map_in_threads(visit_sets, range(1 << n_fixed), self._n_jobs)
        return sums


def _allocate_levels(variable_count: int, n_rows: int, max_states: int) -> _Levels:
    """The empty set, whose one cell holds all rows."""
    shape = variable_count + 1, n_rows + 1
    levels = _Levels(
        np.zeros(shape, np.uint32),
        np.zeros(shape, np.uint32),
        np.ones(shape),
        np.zeros((variable_count + 1, 2), np.int64),
        np.zeros((n_rows + 1) * max_states, np.int64),
        np.empty(n_rows + 1, np.uint32),
        np.empty((2, n_rows + 1)),
    )
    levels.rows[0, :n_rows], levels.sizes[0] = np.arange(n_rows), (n_rows, 1)
    return levels


@inline_ir
def _split_cells(data: _Columns, column: int, levels: _Levels, depth: int, least: int) -> int:
    """Split the cells of `depth` by `column`, or by nothing if it is -1.

    Lists the keys and counts of the new cells that count more than `least`. Returns their number.
    """
    rows, cells, buckets = levels.rows[depth], levels.cells[depth], levels.buckets
    states, touched, counts = data.codes[column], levels.touched, levels.numbers[0]
    stride = np.uint32(levels.sizes[depth, 1] if column >= 0 else 0)
    keys, n_touched, n_shared = levels.cells[depth + 1], 0, 0
    for index in range(levels.sizes[depth, 0]):
        key = np.uint32(np.uint32(states[rows[index]]) * stride + cells[index])
        keys[index] = touched[n_touched] = key
        n_touched += buckets[key] == 0
        buckets[key] += data.weights[rows[index]]
    for index in range(n_touched):
        key, count = touched[index], buckets[touched[index]]
        buckets[key], touched[n_shared], counts[n_shared] = 0, key, count
        n_shared += count > least
    return n_shared


@inline_ir
def _sum_terms(
    data: _Columns, column: int, levels: _Levels, depth: int, n_shared: int, kind: int, scale: float
) -> float:
    touched, terms, base_measure = levels.touched, levels.numbers[1], levels.base_measure[depth + 1]
    n_cells, total = levels.sizes[depth, 1], 0.0
    for cell in range(n_shared):
        state = np.uint32(touched[cell]) // np.uint32(n_cells)
        share = data.base_measure[data.offsets[column] + state] if column >= 0 else 1.0
        base_measure[cell], terms[cell] = (
            share * levels.base_measure[depth, touched[cell] - state * n_cells],
            0,
        )
    add_terms(kind, levels.numbers[0, :n_shared], base_measure, scale, 1.0, terms)
    for cell in range(n_shared):
        total += terms[cell]
    return total


@inline_ir
def _push_level(levels: _Levels, depth: int, n_shared: int) -> None:
    """Hand the rows of the listed cells on to the next depth."""
    rows, buckets, touched = levels.rows[depth], levels.buckets, levels.touched
    kept, next_rows, keys = 0, levels.rows[depth + 1], levels.cells[depth + 1]
    for cell in range(n_shared):
        buckets[touched[cell]] = cell + 1
    for index in range(levels.sizes[depth, 0]):
        cell = buckets[keys[index]]
        next_rows[kept], keys[kept] = rows[index], cell - 1
        kept += cell > 0
    for cell in range(n_shared):
        buckets[touched[cell]] = 0
    levels.sizes[depth + 1, 0], levels.sizes[depth + 1, 1] = kept, n_shared


@kernel
def _visit_sets(
    data: _Columns,
    kind: int,
    order: Ints,
    n_fixed: int,
    fixed: int,
    levels: _Levels,
    path: Ints,
    sums: Floats,
) -> None:
    """Visit, depth first, every set that has just the bits `fixed` of the first variables in order.

    `path[depth]` is the set at that depth and the next index in `order` to extend it by.
    """
    n, depth = len(order), 0
    path[0, 1] = -1 if fixed == 0 else 0
    floor = 0  # the depth of the fixed variables
    while depth >= floor:
        members, index = path[depth, 0], path[depth, 1]
        path[depth, 1] += 1
        if index >= n:
            depth -= 1
        elif index < 0 or index >= n_fixed or fixed >> index & 1:
            column = order[index] if index >= 0 else -1
            members |= 1 << column if index >= 0 else 0
            n_shared = _split_cells(data, column, levels, depth, 0 if kind == OCCUPIED else 1)
            total = _sum_terms(data, column, levels, depth, n_shared, kind, sums[members])
            if index < 0 or index >= n_fixed or fixed >> index == 1:
                sums[members] = total
            if 0 <= index < n - 1:
                _push_level(levels, depth, n_shared)
                depth += 1
                path[depth, 0], path[depth, 1] = members, index + 1
                floor = depth if index < n_fixed else floor


@kernel
def _subtract_sums(
    likelihood: Likelihood,
    child: int,
    with_child: Floats,
    parents_only: Floats,
    totals: tuple[Floats, Floats, Floats],
    likelihoods: Floats,
) -> None:
    (parameter_counts, entropies, charges), saturation = totals, likelihood.saturation
    free_states = likelihood.offsets[child + 1] - likelihood.offsets[child] - 1
    for index in range(len(likelihoods)):
        parents = insert_bit(index, child)
        constant = compute_constant_term(likelihood, child, parameter_counts[index] / free_states)
        constant -= compute_saturation_charge(saturation, child, entropies[index], charges[index])
        likelihoods[index] = with_child[parents | 1 << child] - parents_only[parents] + constant
