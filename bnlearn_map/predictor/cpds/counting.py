"""The counts of many families, for only the parent configurations that occur."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnlearn_map.core.arrays import Codes, Floats, Int32s, Ints, compute_offsets
from bnlearn_map.graphs.dag import Family
from bnlearn_map.graphs.packed import pack_parents
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.categorical.contingency import (
    CONFIGURATION_COUNT,
    Contingency,
    allocate_contingency,
    tabulate_family,
)
from bnlearn_map.scoring.dataset import Dataset


@struct
class SparseCounts:
    """The counts of several families, concatenated. Each `offsets` array is indexed by family."""

    scope_offsets: Ints
    scopes: Ints
    """The parents, then the child."""
    sizes: Ints
    """The number of states of each variable in `scopes`."""
    configuration_offsets: Ints
    configurations: Codes
    """Rows of parent states, in lexicographic order."""
    count_offsets: Ints
    counts: Floats
    """For each configuration, a count for each state of the child."""


def count_families(rows: Dataset, families: Sequence[Family]) -> SparseCounts:
    scopes = np.array([m for child, parents in families for m in (*parents, child)], np.int64)
    n_parents = np.array([len(parents) for _, parents in families])
    scope_offsets, sizes = compute_offsets(n_parents + 1), rows.n_states[scopes]
    child_sizes = sizes[scope_offsets[1:] - 1]
    possible = np.multiply.reduceat(sizes.astype(np.float64), scope_offsets[:-1]) / child_sizes
    max_observed = np.minimum(possible, len(rows.weights)).astype(np.int64)
    sparse = SparseCounts(
        scope_offsets,
        scopes,
        sizes,
        np.zeros_like(scope_offsets),
        np.empty(max_observed @ n_parents, np.int16),
        np.zeros_like(scope_offsets),
        np.zeros(max_observed @ child_sizes),
    )
    parent_sets = pack_parents([parents for _, parents in families], n_parents.max())
    _count_configurations(
        rows, parent_sets, allocate_contingency(len(rows.weights), n_parents.max()), sparse
    )
    return replace(
        sparse,
        configurations=sparse.configurations[: sparse.configuration_offsets[-1]].copy(),
        counts=sparse.counts[: sparse.count_offsets[-1]].copy(),
    )


@kernel
def _count_configurations(
    rows: Dataset, parent_sets: Int32s, table: Contingency, sparse: SparseCounts
) -> None:
    states_end = counts_end = 0
    for family in range(len(parent_sets)):
        size, child = parent_sets[family, 0], sparse.scopes[sparse.scope_offsets[family + 1] - 1]
        tabulate_family(rows, child, parent_sets[family], False, table)
        for configuration in range(table.sizes[CONFIGURATION_COUNT]):
            first = table.configuration_starts[configuration]
            for index in range(size):
                sparse.configurations[states_end + index] = table.states[index, first]
            for cell in range(first, table.configuration_starts[configuration + 1]):
                sparse.counts[counts_end + table.states[size, cell]] = table.counts[cell]
            states_end, counts_end = states_end + size, counts_end + rows.n_states[child]
        sparse.configuration_offsets[family + 1] = states_end
        sparse.count_offsets[family + 1] = counts_end
