"""The CPDs, conditioned on the known cells of one row.

What the known cells contribute is computed once, for a block of rows, one row in each lane. Only
the open edges and terms, which hold an unknown variable, are evaluated for a row's completions,
in single precision. So a complete row's likelihood is in double precision.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, UInt32s
from bnlearn_map.jit.compiler import inline, subroutine
from bnlearn_map.jit.lane_functions import (
    compute_logarithms,
)
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import (
    LaneArray,
    Lanes,
    allocate_lanes,
    count_vectors,
    load,
    select,
    store,
)
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.hybrid.cells import LOWER, POSITION, UPPER
from bnlearn_map.predictor.hybrid.densities import compute_log_densities
from bnlearn_map.predictor.hybrid.outputs import (
    add_effect,
    add_term,
    check_term,
    compute_outputs,
    read_table,
)
from bnlearn_map.predictor.hybrid.packed import PackedCpds
from bnlearn_map.predictor.hybrid.points import Points, allocate_points, set_positions


@struct
class Conditioning:
    cells: Floats
    """(fields, variables, rows), padded to whole blocks."""
    block_cpds: PackedCpds
    block: Points
    block_outputs: LaneArray
    """Each regression's outputs from known variables, laid out like its intercepts."""
    block_logs: LaneArray
    """By family: its log density, where all its variables are known. An extra row holds zeros."""
    cpds: PackedCpds
    points: Points
    """The completions of the current row, which the following fields describe."""
    is_unknown: Bools
    open_edges: UInt32s
    edge_ends: UInt32s
    """A family's open edges lie from its `edge_offsets` to here. Its open terms lie likewise."""
    open_terms: UInt32s
    term_ends: UInt32s


def allocate_conditioning(cpds: PackedCpds, cells: Floats) -> Conditioning:
    family_count, term_count = len(cpds.children), len(cpds.interactions.states)
    padded = np.zeros((*cells.shape[:2], count_vectors(cells.shape[2]) * LANE_COUNT))
    padded[..., : cells.shape[2]] = cells
    return Conditioning(
        padded,
        cpds,
        allocate_points(cpds),
        allocate_lanes(len(cpds.intercepts), np.float32),
        allocate_lanes(family_count + 1, np.float64),
        cpds.in_single_precision,
        allocate_points(cpds.in_single_precision),
        np.empty(len(cpds.state_counts), np.bool_),
        np.empty(len(cpds.parents), np.uint32),
        np.empty(family_count, np.uint32),
        np.empty(term_count, np.uint32),
        np.empty(family_count, np.uint32),
    )


@subroutine
def condition_on_block(given: Conditioning, block_index: int, families: UInt32s) -> None:
    cpds, block = given.block_cpds, given.block
    for variable in range(len(cpds.state_counts)):
        positions = load(given.cells[POSITION, variable], block_index)
        lower = select(math.isnan(positions), 0, load(given.cells[LOWER, variable], block_index))
        upper = select(math.isnan(positions), 0, load(given.cells[UPPER, variable], block_index))
        log_widths = select(upper > lower, compute_logarithms(upper - lower), 0)
        set_positions(cpds, block, variable, positions)
        store(block.latents, variable, lower)
        store(block.upper_latents, variable, upper)
        store(block.log_widths, variable, log_widths)
    for family in families:
        compute_outputs(cpds, block, family)
        first = cpds.intercept_offsets[family]
        for output in range(cpds.intercept_offsets[family + 1] - first):
            store(given.block_outputs, first + output, load(block.outputs, output))
        store(given.block_logs, family, compute_log_densities(cpds, block, family))


@subroutine
def condition_on_row(given: Conditioning, row: int, families: UInt32s) -> None:
    """Make `row` the current one, for `families`. It must be in the current block."""
    cpds, block, points, lane = given.cpds, given.block, given.points, row % LANE_COUNT
    for variable in range(len(cpds.state_counts)):
        given.is_unknown[variable] = math.isnan(block.positions[variable, lane])
        store(points.positions, variable, block.positions[variable, lane])
        store(points.latents, variable, block.latents[variable, lane])
        store(points.upper_latents, variable, block.upper_latents[variable, lane])
        store(points.log_widths, variable, block.log_widths[variable, lane])
    for family in families:
        end = np.int64(cpds.edge_offsets[family])
        for edge in range(cpds.edge_offsets[family], cpds.edge_offsets[family + 1]):
            given.open_edges[end] = edge  # overwritten unless it is open, which spares a branch
            end += given.is_unknown[cpds.parents[edge]]
        given.edge_ends[family], end = end, cpds.interactions.offsets[family]
        for term in range(end, cpds.interactions.offsets[family + 1]):
            given.open_terms[end] = term
            end += block.term_masks[term] >> lane & 1
        given.term_ends[family] = end


@inline
def has_open_edge(given: Conditioning, family: int) -> bool:
    return bool(given.edge_ends[family] > given.cpds.edge_offsets[family])


@inline
def complete_outputs(given: Conditioning, family: int, row: int) -> None:
    """Set `given.points.outputs`, once the family's unknown parents have positions there."""
    cpds, points = given.cpds, given.points
    if cpds.table_indices[family] >= 0:
        read_table(cpds, points, family)
        return
    first = cpds.intercept_offsets[family]
    size = cpds.intercept_offsets[family + 1] - first
    for output in range(size):
        store(points.outputs, output, given.block_outputs[first + output, row % LANE_COUNT])
    for index in range(cpds.edge_offsets[family], given.edge_ends[family]):
        add_effect(cpds, points, given.open_edges[index], size)
    for index in range(cpds.interactions.offsets[family], given.term_ends[family]):
        term = given.open_terms[index]
        add_term(cpds, points, term, check_term(cpds, points, term)[0])


@inline
def evaluate_family(given: Conditioning, family: int, row: int) -> Lanes:
    """Its log density at each completion."""
    complete_outputs(given, family, row)
    return compute_log_densities(given.cpds, given.points, family)


@inline
def get_bounds(given: Conditioning, variable: int, row: int) -> tuple[float, float]:
    return given.cells[LOWER, variable, row], given.cells[UPPER, variable, row]
