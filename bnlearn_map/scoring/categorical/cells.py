"""Sorting rows into the non-empty cells of a few variables."""

import numpy as np
from numpy.typing import NDArray

from bnlearn_map.core.arrays import Bools, Codes, Ints, UInt32s
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.jit.vectors import list_equal

MAX_BUCKETS = 2**13
_FEW_BUCKETS = 32
_NO_BUCKET = 255


@struct
class Cells:
    """Cell i holds the rows `order[starts[i]:starts[i + 1]]`, in their first order."""

    order: UInt32s
    starts: UInt32s
    keys: UInt32s
    spare: UInt32s
    buckets: UInt32s
    small_keys: NDArray[np.uint8]


def allocate_cells(n_rows: int) -> Cells:
    order, starts, keys, spare = np.empty((4, n_rows + 8), np.uint32)
    buckets = np.empty(4 * MAX_BUCKETS + 8, np.uint32)
    return Cells(order, starts, keys, spare, buckets, np.empty(n_rows + 64, np.uint8))


@subroutine
def split_rows(
    codes: Codes, columns: Ints, radices: Ints, is_excluded: Bools, n_rows: int, cells: Cells
) -> int:
    """Radix-sort the first `n_rows` rows by `columns`, and return the number of cells.

    `radices` are their numbers of states. `is_excluded` flags rows to leave out, or is empty.
    """
    max_buckets = min(MAX_BUCKETS, n_rows + 16)
    stop, kept, n_buckets, n_passes = len(columns), n_rows, 0, 0
    while stop > 0:
        start, n_buckets = stop - 1, radices[stop - 1]
        while start > 0 and n_buckets * radices[start - 1] <= max_buckets:
            start -= 1
            n_buckets *= radices[start]
        if start == 0 and n_passes == 0 and n_buckets <= _FEW_BUCKETS:
            return _sort_few_buckets(codes, columns, radices, is_excluded, n_rows, n_buckets, cells)
        row_keys = cells.starts if n_passes else cells.keys
        fill_keys(codes, columns[start:stop], radices[start:], 0, row_keys[:n_rows])
        if n_passes:
            for index in range(kept):
                row = cells.spare[index] = cells.order[index]
                cells.keys[index] = row_keys[row]
        else:
            for row in range(n_rows):
                cells.spare[row] = row
            for row in range(len(is_excluded)):
                row_keys[row] = n_buckets if is_excluded[row] else row_keys[row]
        kept = _run_counting_sort(cells, kept, n_buckets)
        stop, n_passes = start, n_passes + 1
    if n_passes == 1:
        return _find_bucket_starts(cells, n_buckets)
    return _find_run_starts(codes, columns, kept, cells)


@inline_ir
def fill_keys(codes: Codes, columns: Ints, radices: Ints, start: int, keys: UInt32s) -> None:
    """For each row from `start`, its states in `columns` as the digits of one number."""
    column = codes[columns[0], start:]
    for row in range(len(keys)):
        keys[row] = column[row]
    for index in range(1, len(columns)):
        column, radix = codes[columns[index], start:], np.uint32(radices[index])
        for row in range(len(keys)):
            keys[row] = keys[row] * radix + np.uint32(column[row])


@inline_ir
def _find_bucket_starts(cells: Cells, n_buckets: int) -> int:
    n_cells = cells.starts[0] = 0
    for bucket in range(n_buckets):
        cells.starts[n_cells + 1] = cells.buckets[4 * bucket + 3]
        n_cells += cells.starts[n_cells + 1] > cells.starts[n_cells]
    return n_cells


@inline_ir
def _find_run_starts(codes: Codes, columns: Ints, n_rows: int, cells: Cells) -> int:
    order, n_cells, cells.starts[0] = cells.order, 0, 0
    for index in range(1, n_rows + 1):
        cells.starts[n_cells + 1] = index
        n_cells += index == n_rows or _compare_rows(codes, columns, order[index - 1], order[index])
    return n_cells


@inline_ir
def _sort_few_buckets(
    codes: Codes,
    columns: Ints,
    radices: Ints,
    is_excluded: Bools,
    n_rows: int,
    n_buckets: int,
    cells: Cells,
) -> int:
    """With few buckets, it is quicker to pick out each one's rows, 64 comparisons at a time."""
    keys, order, starts = cells.small_keys, cells.order, cells.starts
    for row in range(n_rows):
        keys[row] = 0
    for index in range(len(columns)):
        column, radix = codes[columns[index]], np.uint8(radices[index])
        for row in range(n_rows):
            keys[row] = keys[row] * radix + np.uint8(column[row])
    for row in range(len(is_excluded)):
        keys[row] = _NO_BUCKET if is_excluded[row] else keys[row]
    for row in range(n_rows, n_rows + 64):
        keys[row] = _NO_BUCKET
    n_cells = filled = starts[0] = 0
    for bucket in range(n_buckets):
        for first in range(0, n_rows, 64):
            filled = list_equal(keys, order, first, bucket, filled)
        starts[n_cells + 1] = filled
        n_cells += filled > starts[n_cells]
    return n_cells


@inline_ir
def _run_counting_sort(cells: Cells, n_rows: int, n_buckets: int) -> int:
    """Sort `spare` by `keys` into `order`. Returns how many keys are below `n_buckets`.

    Each row has to wait for the one before it in its bucket, so the four quarters of the list,
    each with buckets of its own, go side by side.
    """
    keys, rows, order, buckets = cells.keys, cells.spare, cells.order, cells.buckets
    quarter = (n_rows + 3) // 4
    for index in range(n_rows, 4 * quarter):
        keys[index] = n_buckets
    for bucket in range(4 * n_buckets + 4):
        buckets[bucket] = 0
    second, third, fourth = keys[quarter:], keys[2 * quarter :], keys[3 * quarter :]
    for offset in range(quarter):
        a, b, c, d = (
            4 * keys[offset],
            4 * second[offset] + 1,
            4 * third[offset] + 2,
            4 * fourth[offset] + 3,
        )
        counts = buckets[a] + 1, buckets[b] + 1, buckets[c] + 1, buckets[d] + 1
        buckets[a], buckets[b], buckets[c], buckets[d] = counts
    first = 0
    for bucket in range(4 * n_buckets + 4):
        first, buckets[bucket] = first + buckets[bucket], first
    kept: int = buckets[4 * n_buckets]
    rows_2, rows_3, rows_4 = rows[quarter:], rows[2 * quarter :], rows[3 * quarter :]
    for offset in range(quarter):
        a, b, c, d = (
            4 * keys[offset],
            4 * second[offset] + 1,
            4 * third[offset] + 2,
            4 * fourth[offset] + 3,
        )
        row_indices = rows[offset], rows_2[offset], rows_3[offset], rows_4[offset]
        w, x, y, z = buckets[a], buckets[b], buckets[c], buckets[d]
        buckets[a], buckets[b], buckets[c], buckets[d] = w + 1, x + 1, y + 1, z + 1
        order[w], order[x], order[y], order[z] = row_indices
    return kept


@inline
def _compare_rows(codes: Codes, columns: Ints, one: int, other: int) -> bool:
    """Whether two rows differ in any of `columns`."""
    index = len(columns) - 1
    while index >= 0 and codes[columns[index], one] == codes[columns[index], other]:
        index -= 1
    return index >= 0
