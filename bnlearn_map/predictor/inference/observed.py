"""The part of each network's log likelihood that comes from fully observed families.

Each distinct family is evaluated once for a block of rows. Its logs are added where a run of
networks that hold it starts and subtracted where it ends; a cumulative sum gives the totals.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import MISSING, Codes, Floats, Int32s, Ints, compute_offsets
from bnlearn_map.jit.compiler import inline_ir, kernel, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import PackedTables, fill_row, get_scope


@struct
class Runs:
    """For each family, the networks at which its runs start and end, in turn."""

    offsets: Ints
    bounds: Ints


def find_runs(family_indices: Ints, n_families: int) -> Runs:
    """`family_indices` is shaped (networks, columns)."""
    padded = np.pad(family_indices, ((1, 1), (0, 0)), constant_values=-1)
    networks, columns = np.nonzero(padded[1:] != padded[:-1])
    families = np.concatenate([padded[networks, columns], padded[networks + 1, columns]])
    is_family = families >= 0
    families, bounds = families[is_family], np.tile(networks, 2)[is_family]
    lengths = np.bincount(families, minlength=n_families)
    return Runs(compute_offsets(lengths), bounds[np.lexsort((bounds, families))])


@struct
class _ObservedWorkspace:
    """The first three have an entry for each row."""

    cells: Int32s
    unknowns: Int32s
    logs: Floats
    states: Ints
    distribution: Floats


def compute_observed_logs(
    tables: PackedTables, runs: Runs, families: Ints, codes: Codes, n_networks: int
) -> Floats:
    """Shaped (networks, rows): the sum over those of `families` that each network holds."""
    n_columns, n_rows = codes.shape
    logs = np.zeros((n_networks + 1, n_rows))
    cells, unknowns = np.empty((2, n_rows), np.int32)
    workspace = _ObservedWorkspace(
        cells,
        unknowns,
        np.empty(n_rows),
        np.empty(n_columns, np.int64),
        np.empty(tables.sparse.sizes.max() + 1),
    )
    _sum_observed_logs(tables, runs, families, codes, workspace, logs)
    return logs[:-1]


@kernel
def _sum_observed_logs(
    tables: PackedTables,
    runs: Runs,
    families: Ints,
    codes: Codes,
    workspace: _ObservedWorkspace,
    logs: Floats,
) -> None:
    for family in families:
        _fill_family_logs(tables, family, codes, workspace)
        sign = 1.0
        for bound in runs.bounds[runs.offsets[family] : runs.offsets[family + 1]]:
            for row in range(codes.shape[1]):
                logs[bound, row] += sign * workspace.logs[row]
            sign = -sign
    for network in range(1, len(logs) - 1):
        for row in range(codes.shape[1]):
            logs[network, row] += logs[network - 1, row]


@inline_ir
def _fill_family_logs(
    tables: PackedTables, family: int, codes: Codes, workspace: _ObservedWorkspace
) -> None:
    """Fill `workspace.logs`, with 0 for a row in which the family has a missing value."""
    sparse, cells, unknowns, logs = (
        tables.sparse,
        workspace.cells,
        workspace.unknowns,
        workspace.logs,
    )
    for row in range(len(logs)):
        cells[row] = unknowns[row] = 0
    for scope_index in range(sparse.scope_offsets[family], sparse.scope_offsets[family + 1]):
        column, size = codes[sparse.scopes[scope_index]], np.int32(sparse.sizes[scope_index])
        for row in range(len(logs)):
            cells[row] = cells[row] * size + column[row]
            unknowns[row] |= max(-column[row], 0)  # a bit for MISSING and a bit for UNSEEN
    dense = tables.dense[tables.dense_offsets[family] : tables.dense_offsets[family + 1]]
    any_unknown = np.int32(0)
    for row in range(len(logs)):
        any_unknown |= unknowns[row]
    if len(dense) and not any_unknown:  # the usual case needs no branch
        for row in range(len(logs)):
            logs[row] = dense[np.uint32(cells[row])]
        return
    for row in range(len(logs)):
        if unknowns[row] == 0 and len(dense):
            logs[row] = dense[np.uint32(cells[row])]
        elif unknowns[row] & -MISSING:
            logs[row] = 0.0
        else:
            logs[row] = _compute_log(
                tables, family, codes, row, workspace.states, workspace.distribution
            )


@subroutine
def _compute_log(
    tables: PackedTables, family: int, codes: Codes, row: int, states: Ints, distribution: Floats
) -> float:
    for column in get_scope(tables, family):
        states[column] = state = codes[column, row]
    fill_row(tables, family, states, distribution)
    size = tables.sparse.sizes[tables.sparse.scope_offsets[family + 1] - 1]
    return math.log(distribution[state if state >= 0 else size])
