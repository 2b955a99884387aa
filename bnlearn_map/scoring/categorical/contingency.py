"""A family's contingency table.

In kernels a family's parents are an int32 array: their number, then the sorted parents.
"""

import numpy as np

from bnlearn_map.core.arrays import Bools, Codes, Floats, Int32s, Ints
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.categorical.cells import (
    MAX_BUCKETS,
    Cells,
    allocate_cells,
    fill_keys,
    split_rows,
)
from bnlearn_map.scoring.dataset import Dataset

PARENT_COUNT, CONFIGURATION_COUNT = range(2)
_ROWS_PER_BLOCK = 2048
_MIN_ROWS_PER_BUCKET = 4


@struct
class Contingency:
    """The non-empty cells, sorted by parents and then by child."""

    cells: Cells
    histogram: Ints
    """A buffer with four partial counts for each possible cell."""
    members: Ints
    """The parents, then the child."""
    radices: Ints
    states: Codes
    """(members, cells)"""
    counts: Floats
    configuration_starts: Ints
    """The first cell of each configuration of the parents, and then the number of cells."""
    sizes: Ints
    """PARENT_COUNT and CONFIGURATION_COUNT, of which only those that occur count."""


def allocate_contingency(n_rows: int, max_parents: int) -> Contingency:
    members, radices = np.empty((2, max_parents + 1), np.int64)
    states, firsts = np.empty((max_parents + 1, n_rows), np.int16), np.empty(n_rows + 1, np.int64)
    cells, counts = allocate_cells(n_rows), np.empty(n_rows)
    histogram = np.empty(4 * MAX_BUCKETS + 4, np.int64)
    return Contingency(
        cells, histogram, members, radices, states, counts, firsts, np.zeros(2, np.int64)
    )


@subroutine
def tabulate_family(
    rows: Dataset, child: int, parents: Int32s, lists_rows: bool, table: Contingency
) -> int:
    """Fill `table` and return its number of cells. `table.cells` is valid only if `lists_rows`."""
    size = table.sizes[PARENT_COUNT] = parents[0]
    for index in range(size + 1):
        table.members[index] = parents[index + 1] if index < size else child
        table.radices[index] = rows.n_states[table.members[index]]
    mask, row_count = rows.mask_indices[child], len(rows.weights)
    is_excluded = rows.intervention_masks[mask][: row_count if mask else 0]
    bucket_count = count_possible_configurations(table) * table.radices[size]
    if lists_rows or bucket_count > min(MAX_BUCKETS, row_count / _MIN_ROWS_PER_BUCKET):
        cell_count = _count_by_sorting(rows, is_excluded, table)
    else:
        _fill_histogram(rows, is_excluded, int(bucket_count), table)
        cell_count = _read_histogram(int(bucket_count), table)
    _find_configurations(table, cell_count)
    return cell_count


@inline_ir
def _count_by_sorting(rows: Dataset, is_excluded: Bools, table: Contingency) -> int:
    members, weights = table.members[: table.sizes[PARENT_COUNT] + 1], rows.weights
    order, starts = table.cells.order, table.cells.starts
    cell_count = split_rows(
        rows.codes, members, table.radices, is_excluded, len(weights), table.cells
    )
    for member in range(len(members)):
        column, states = rows.codes[members[member]], table.states[member]
        for cell in range(cell_count):
            states[cell] = column[order[starts[cell]]]
    for cell in range(cell_count):
        index, stop = starts[cell] + 0, starts[cell + 1] + 0  # as signed numbers
        count = 0
        while index < stop and weights[order[index]] > 1:  # the heavy rows come first
            count += weights[order[index]]
            index += 1
        table.counts[cell] = count + stop - index
    return cell_count


@inline_ir
def _fill_histogram(
    rows: Dataset, is_excluded: Bools, bucket_count: int, table: Contingency
) -> None:
    """Consecutive rows go to different partial counts, so that none waits for the last one."""
    members, histogram = table.members[: table.sizes[PARENT_COUNT] + 1], table.histogram
    for index in range(4 * bucket_count):
        histogram[index] = 0
    for start in range(0, len(rows.weights), _ROWS_PER_BLOCK):
        weights = rows.weights[start : start + _ROWS_PER_BLOCK]
        keys, excluded = table.cells.keys[: len(weights)], is_excluded[start : start + len(weights)]
        fill_keys(rows.codes, members, table.radices, start, keys)
        for row in range(len(excluded)):
            keys[row] = bucket_count if excluded[row] else keys[row]
        for row in range(len(keys)):
            keys[row] = np.uint32(4) * keys[row] + np.uint32(row & 3)
        for row in range(len(keys)):
            histogram[keys[row]] += weights[row]


@inline_ir
def _read_histogram(bucket_count: int, table: Contingency) -> int:
    keys, cell_count = table.cells.keys, 0
    for bucket in range(bucket_count):
        parts = table.histogram[4 * bucket :]
        keys[cell_count], table.counts[cell_count] = (
            bucket,
            parts[0] + parts[1] + parts[2] + parts[3],
        )
        cell_count += table.counts[cell_count] > 0
    for member in range(table.sizes[PARENT_COUNT], -1, -1):
        states, radix = table.states[member], np.float32(table.radices[member])
        for cell in range(cell_count):
            # Floating-point division vectorises, and it is exact for so few buckets.
            quotient = np.int32(np.float32(np.int32(keys[cell])) / radix)
            states[cell], keys[cell] = keys[cell] - quotient * np.int32(radix), quotient
    return cell_count


@inline_ir
def _find_configurations(table: Contingency, cell_count: int) -> None:
    is_first, count = table.cells.small_keys, 0  # that buffer is free by now
    for cell in range(cell_count):
        is_first[cell] = cell == 0
    for member in range(table.sizes[PARENT_COUNT]):
        states = table.states[member]
        for cell in range(1, cell_count):
            is_first[cell] |= states[cell] != states[cell - 1]
    for cell in range(cell_count):
        table.configuration_starts[count] = cell
        count += is_first[cell]
    table.configuration_starts[count], table.sizes[CONFIGURATION_COUNT] = cell_count, count


@inline
def count_possible_configurations(table: Contingency) -> float:
    count = 1.0
    for member in range(table.sizes[PARENT_COUNT]):
        count *= table.radices[member]
    return count
