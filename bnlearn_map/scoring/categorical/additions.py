"""The log likelihood of a family with each other variable added, in one pass over the rows."""

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.jit.compiler import inline_ir
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.categorical.contingency import (
    CONFIGURATION_COUNT,
    PARENT_COUNT,
    Contingency,
    count_possible_configurations,
)
from bnlearn_map.scoring.categorical.likelihood import Likelihood, compute_constant_term
from bnlearn_map.scoring.categorical.removals import Margin, get_base_measure, is_trivial
from bnlearn_map.scoring.categorical.state_counts import (
    CountBuffers,
    add_all_terms,
    add_sparse_cell,
    count_packed,
    move_counts,
)
from bnlearn_map.scoring.categorical.terms import OCCUPIED
from bnlearn_map.scoring.dataset import Dataset

_NO_CELL = -1


@inline_ir
def _find_complement_cell(table: Contingency, kind: int) -> tuple[int, int]:
    """The largest cell and its configuration, if it has more rows than the trivial ones have.

    Its counts are the totals minus all other rows; but then the trivial ones are counted too.
    """
    starts, largest, home, trivial_rows = table.cells.starts, 0, 0, 0
    for configuration in range(table.sizes[CONFIGURATION_COUNT]):
        first, stop = (
            table.configuration_starts[configuration],
            table.configuration_starts[configuration + 1],
        )
        trivial_rows += (starts[stop] - starts[first]) * is_trivial(table, kind, configuration)
        for cell in range(first, stop):
            if starts[cell + 1] - starts[cell] > starts[largest + 1] - starts[largest]:
                largest, home = cell, configuration
    return largest if starts[largest + 1] - starts[largest] > trivial_rows else _NO_CELL, home


@struct
class CountWorkspace:
    rows: Dataset
    likelihood: Likelihood
    table: Contingency
    margin: Margin
    buffers: CountBuffers


@inline_ir
def _add_configuration(
    workspace: CountWorkspace, kind: int, offsets: Ints, configuration: int, free: int
) -> float:
    """Add its cells' terms to `buffers.totals` and subtract its own. Returns the cost."""
    rows, likelihood = workspace.rows, workspace.likelihood
    table, buffers = workspace.table, workspace.buffers
    order, starts, size = table.cells.order, table.cells.starts, table.sizes[PARENT_COUNT]
    first, stop = (
        table.configuration_starts[configuration],
        table.configuration_starts[configuration + 1],
    )
    cell_counts, parent_counts = buffers.cell[: offsets[-1]], buffers.configuration[: offsets[-1]]
    spread = (len(offsets) - 1) / offsets[-1]
    few = 1 / (5 * spread) if buffers.packed.shape[1] else float(len(order))
    scale = likelihood.total * workspace.margin.full_base_measure[configuration]
    sparse, weight, cost = starts[stop] - starts[first] <= few, 0.0, 0.0
    for step in range(1, stop - first + 1):  # in a circle that ends with the free cell
        cell = first + (step + (free - first if first <= free < stop else 0)) % (stop - first)
        listed, count = order[starts[cell] : starts[cell + 1]], table.counts[cell]
        own_scale, weight = scale * get_base_measure(likelihood, table, size, cell), weight + count
        if sparse or (cell != free and len(listed) <= few):
            if count > 1 or not sparse:
                into = buffers.gathered[3] if sparse else parent_counts  # or to no use
                cost += add_sparse_cell(kind, rows, offsets, listed, buffers, own_scale, 1.0, into)
            continue
        if cell == free:
            for state in range(len(cell_counts)):
                cell_counts[state] = buffers.rest[state] - parent_counts[state]
        else:
            cost += count_packed(buffers.packed, rows.weights, listed, cell_counts)
        if kind != OCCUPIED and count > 1:
            cost += add_all_terms(kind, buffers, cell_counts, count * spread, own_scale, 1.0)
        move_counts(cell_counts, 1.0, parent_counts)
    scale *= likelihood.base_measure_sums[table.members[size]]
    if sparse:
        listed = order[starts[first] : starts[stop]]
        cost += add_sparse_cell(kind, rows, offsets, listed, buffers, scale, -1.0, buffers.rest)
    else:
        if kind == OCCUPIED or weight > 1:
            cost += add_all_terms(kind, buffers, parent_counts, weight * spread, scale, -1.0)
        move_counts(parent_counts, -1.0, buffers.rest)
    return cost


@inline_ir
def _sum_cell_terms(workspace: CountWorkspace, kind: int, offsets: Ints) -> float:
    """Sum every cell's term into `buffers.totals`, state by state. Returns the cost."""
    table, buffers, n_configurations = (
        workspace.table,
        workspace.buffers,
        workspace.table.sizes[CONFIGURATION_COUNT],
    )
    mask = workspace.rows.mask_indices[table.members[table.sizes[PARENT_COUNT]]]
    for state in range(offsets[-1]):
        buffers.rest[state] = workspace.likelihood.counts[mask, state]
        buffers.totals[state] = buffers.cell[state] = 0  # whole words may have run over
    (free, last), cost = _find_complement_cell(table, kind), 0.0
    for step in range(last + 1, last + 1 + n_configurations):
        offset = step - n_configurations if step >= n_configurations else step
        if free != _NO_CELL or not is_trivial(table, kind, offset):
            cost += _add_configuration(workspace, kind, offsets, offset, free)
    return cost


@inline_ir
def score_additions(workspace: CountWorkspace, values: Floats) -> float:
    """Set `values[x]` to the log likelihood with x as one more parent. Returns the cost."""
    likelihood, table, buffers = workspace.likelihood, workspace.table, workspace.buffers
    offsets, child = likelihood.offsets[: len(values) + 1], table.members[table.sizes[PARENT_COUNT]]
    for state in range(offsets[-1]):
        buffers.base_measure[state] = likelihood.base_measure[state]
    n_configurations, cost = count_possible_configurations(table), 0.0
    # BDs first has to know how many parent configurations occur with each candidate.
    for final in range(not likelihood.observed_only, 2):
        cost += _sum_cell_terms(workspace, likelihood.kind if final else OCCUPIED, offsets)
        for column in range(len(values)):
            total = 0.0
            for state in range(offsets[column], offsets[column + 1]):
                total += buffers.totals[state]
            if final:
                possible = n_configurations * workspace.rows.n_states[column]
                values[column] = total + compute_constant_term(likelihood, child, possible)
            else:
                for state in range(offsets[column], offsets[column + 1]):
                    buffers.base_measure[state] = -1 / total
    return cost
