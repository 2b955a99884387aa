"""A CPD's outputs at each point: a numeric child's latent mean, or the logit of each state."""

import math

import numpy as np

from bnlearn_map.core.arrays import UNSEEN
from bnlearn_map.jit.compiler import inline, subroutine
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import (
    Lanes,
    convert,
    gather,
    gather_pairs,
    load,
    pack_mask,
    select,
    store,
)
from bnlearn_map.predictor.cpds.interactions import (
    IS_NEGATED,
    LOWER,
    MAX_CONDITIONS,
    UPPER,
    VARIABLE,
    check_position,
)
from bnlearn_map.predictor.cpds.packed import fill_row
from bnlearn_map.predictor.hybrid.packed import PackedCpds
from bnlearn_map.predictor.hybrid.points import Points


@subroutine
def compute_outputs(cpds: PackedCpds, points: Points, family: int) -> None:
    """Set `points.outputs`. A regression omits its effects and terms in unknown variables."""
    if cpds.table_indices[family] >= 0:
        read_table(cpds, points, family)
        return
    first = cpds.intercept_offsets[family]
    size = cpds.intercept_offsets[family + 1] - first
    for output in range(size):
        store(points.outputs, output, cpds.intercepts[first + output])
    for edge in range(cpds.edge_offsets[family], cpds.edge_offsets[family + 1]):
        add_effect(cpds, points, edge, size)
    for term in range(cpds.interactions.offsets[family], cpds.interactions.offsets[family + 1]):
        may_hold, has_unknown = check_term(cpds, points, term)
        add_term(cpds, points, term, may_hold & ~has_unknown)
        points.term_masks[term] = pack_mask(may_hold & has_unknown)


@inline
def add_effect(cpds: PackedCpds, points: Points, edge: int, output_count: int) -> None:
    parent, offset = cpds.parents[edge], cpds.effect_offsets[edge]
    segments = load(points.segments, parent)
    # A softmax's first state is the reference, and has no effects.
    for output in range(output_count > 1, output_count):
        if cpds.state_counts[parent]:
            effects = gather(cpds.effects, offset, segments)
        else:
            below, above = gather_pairs(cpds.effects, offset, segments)
            effects = below + load(points.fractions, parent) * (above - below)
        store(points.outputs, output, load(points.outputs, output) + effects)
        offset += cpds.effect_lengths[parent]


@inline
def check_term(cpds: PackedCpds, points: Points, term: int) -> tuple[Lanes, Lanes]:
    """Where the term's conditions on known variables hold, and where it has an unknown variable."""
    may_hold: Lanes = True
    has_unknown: Lanes = False
    for slot in range(MAX_CONDITIONS):
        own = cpds.interactions.conditions[term, slot]
        positions = load(points.positions, int(own[VARIABLE]))
        is_unknown = math.isnan(positions)
        may_hold &= is_unknown | check_position(positions, own[LOWER], own[UPPER], own[IS_NEGATED])
        has_unknown |= is_unknown
    return may_hold, has_unknown


@inline
def add_term(cpds: PackedCpds, points: Points, term: int, holds: Lanes) -> None:
    state, effect = cpds.interactions.states[term], cpds.interactions.effects[term]
    outputs = load(points.outputs, state)
    store(points.outputs, state, select(holds, outputs + effect, outputs))


@subroutine
def read_table(cpds: PackedCpds, points: Points, family: int) -> None:
    """An unknown parent is read as its first state."""
    tables, table, child = cpds.tables, cpds.table_indices[family], cpds.children[family]
    parents = cpds.parents[cpds.edge_offsets[family] : cpds.edge_offsets[family + 1]]
    size, first = cpds.state_counts[child], tables.dense_offsets[table]
    has_unseen = load(points.positions, child) == UNSEEN
    configurations: Lanes = 0.0
    for parent in parents:
        states = load(points.positions, parent)
        has_unseen |= states == UNSEEN
        configurations = configurations * cpds.state_counts[parent] + select(states > 0, states, 0)
    if tables.dense_offsets[table + 1] > first and not pack_mask(has_unseen):
        cells = convert(configurations * size, np.int32)  # below 2²⁴, so exact in float32
        for state in range(size):
            store(points.outputs, state, gather(tables.dense, first + state, cells))
        return
    for lane in range(LANE_COUNT):
        for parent in parents:
            position = points.positions[parent, lane]
            points.states[parent] = 0 if math.isnan(position) else int(position)
        fill_row(tables, table, points.states, points.row)
        for state in range(size + 1):  # the last is an unseen state
            points.outputs[state, lane] = math.log(points.row[state])
