"""Rows with at most one unknown variable: enumeration of states, or the adaptive midpoint rule."""

import math

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Ints, UInt32s, compute_offsets
from bnlearn_map.jit.compiler import inline, inline_ir, kernel
from bnlearn_map.jit.lane_functions import (
    find_maximum,
    sum_exponentials,
)
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import (
    LANE_INDICES,
    LaneArray,
    Lanes,
    allocate_lanes,
    convert,
    count_vectors,
    load,
    store,
)
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.hybrid.conditioning import (
    Conditioning,
    allocate_conditioning,
    condition_on_block,
    condition_on_row,
    evaluate_family,
    get_bounds,
)
from bnlearn_map.predictor.hybrid.packed import PackedCpds
from bnlearn_map.predictor.hybrid.points import set_latents

_INITIAL_RADIUS = 6.0
_EDGE_NATS_PER_LOG_NODE = 2.6
"""The range grows while an end is within 9 nats of the peak for 32 nodes, or 22 for 4,096."""
_MARGIN_NATS = 5.0
"""It shrinks to the nodes that are within so many more."""
_MAX_PASSES = 32


@struct
class Quadrature:
    """Networks with the same families around `variable` form a group, which is evaluated once.

    In `networks` and `groups`, the number of families stands for no family.
    """

    variable: int
    """The unknown variable, or -1."""
    networks: UInt32s
    """Sorted by group: each variable's family, unless that is open."""
    log_weights: Floats
    network_offsets: Ints
    """By group."""
    groups: UInt32s
    """The open families of each group."""
    families: UInt32s
    """The distinct ones."""
    open_families: UInt32s
    """Those that hold `variable`. The first group's come first."""
    first_group_size: int


@struct
class _Job:
    given: Conditioning
    plan: Quadrature
    node_count: int
    group_logs: LaneArray
    """(groups, rows of the block): the weights, times the families that are not open."""
    peaks: Floats
    """Each row's greatest of those, which is taken out of them to keep them small."""
    network_terms: LaneArray
    family_logs: LaneArray
    """(families + 1, nodes of one vector)"""
    group_terms: LaneArray
    nodes: Floats
    log_weights: Floats
    """These two are the results, shaped (rows, nodes padded to whole vectors)."""


def find_open_families(cpds: PackedCpds, variable: int) -> Bools:
    """Those that hold `variable`."""
    is_open: Bools = cpds.children == variable
    edge_families = np.repeat(np.arange(len(is_open)), np.diff(cpds.edge_offsets))
    is_open[edge_families[cpds.parents == variable]] = True
    return is_open


def plan_quadrature(
    cpds: PackedCpds, networks: Ints, log_weights: Floats, variable: int
) -> Quadrature:
    """`networks` holds each network's family of each variable."""
    is_open, family_count = find_open_families(cpds, variable), len(cpds.children)
    group_indices: dict[tuple[int, ...], int] = {}
    network_groups = [
        group_indices.setdefault(tuple(families[is_open[families]].tolist()), len(group_indices))
        for families in networks
    ]
    width, order = max(map(len, group_indices)), np.argsort(network_groups, kind="stable")
    return Quadrature(
        variable,
        np.where(is_open[networks], family_count, networks)[order].astype(np.uint32),
        log_weights[order],
        compute_offsets(np.bincount(network_groups)),
        np.array([g + (family_count,) * (width - len(g)) for g in group_indices], np.uint32),
        np.unique(networks).astype(np.uint32),
        np.array(list(dict.fromkeys(f for group in group_indices for f in group)), np.uint32),
        len(next(iter(group_indices))),
    )


def integrate_rows(
    cpds: PackedCpds, cells: Floats, plan: Quadrature, node_count: int
) -> tuple[Floats, Floats]:
    """The nodes, which are latent values or states, and their log weights; shaped (rows, nodes)."""
    nodes, log_weights = np.empty((2, cells.shape[2], count_vectors(node_count) * LANE_COUNT))
    job = _Job(
        allocate_conditioning(cpds, cells),
        plan,
        node_count,
        allocate_lanes(len(plan.groups), np.float64),
        np.empty(LANE_COUNT),
        allocate_lanes(len(plan.networks), np.float64),
        allocate_lanes(len(cpds.children) + 1, np.float32),
        allocate_lanes(len(plan.groups), np.float32),
        nodes,
        log_weights,
    )
    _integrate_rows(job)
    return nodes[:, :node_count], log_weights[:, :node_count]


@kernel
def _integrate_rows(job: _Job) -> None:
    for row in range(len(job.nodes)):
        if row % LANE_COUNT == 0:
            condition_on_block(job.given, row // LANE_COUNT, job.plan.families)
            _weigh_groups(job)
        condition_on_row(job.given, row, job.plan.open_families)
        _integrate_row(job, row)


@inline_ir
def _weigh_groups(job: _Job) -> None:
    plan = job.plan
    for group in range(len(plan.groups)):
        first, end = plan.network_offsets[group], plan.network_offsets[group + 1]
        for network in range(first, end):
            logs = _sum_rows(job.given.block_logs, plan.networks[network])
            store(job.network_terms, network - first, logs + plan.log_weights[network])
        store(job.group_logs, group, sum_exponentials(job.network_terms, end - first))
    peaks = find_maximum(job.group_logs, len(plan.groups))
    store(job.peaks, 0, peaks)
    for group in range(len(plan.groups)):
        store(job.group_logs, group, load(job.group_logs, group) - peaks)


@inline
def _sum_rows(logs: LaneArray, indices: UInt32s) -> Lanes:
    total: Lanes = 0.0
    for index in indices:
        total += load(logs, index)
    return total


@inline_ir
def _integrate_row(job: _Job, row: int) -> None:
    variable, logs = job.plan.variable, job.log_weights[row]
    is_numeric = variable >= 0 and job.given.cpds.state_counts[variable] == 0
    bounds = floor, ceiling = get_bounds(job.given, max(variable, 0), row)
    lower = max(floor, min(ceiling - 1, -_INITIAL_RADIUS)) if is_numeric else -0.5
    upper = min(ceiling, max(floor + 1, _INITIAL_RADIUS)) if is_numeric else job.node_count - 0.5
    # The first group alone finds the range, which the others seldom need to change.
    for has_all_groups in range(not is_numeric, 2):
        may_grow = True
        for _ in range(_MAX_PASSES):
            step = (upper - lower) / job.node_count
            log_factor = job.peaks[row % LANE_COUNT] + math.log(step)
            for vector in range(len(logs) // LANE_COUNT):
                indices = min(load(LANE_INDICES, 0) + vector * LANE_COUNT, job.node_count - 1)
                nodes = lower + (indices + 0.5) * step
                store(job.nodes[row], vector, nodes)
                densities = _evaluate_nodes(job, nodes, row, has_all_groups)
                store(logs, vector, convert(densities, np.float64) + log_factor)
            if not is_numeric:
                break
            old, limits = (lower, upper), bounds if may_grow else (lower, upper)
            lower, upper = _adapt_range(logs[: job.node_count], old, limits, has_all_groups)
            may_grow &= upper - lower > old[1] - old[0]
            if (lower, upper) == old:
                break


@inline_ir
def _evaluate_nodes(job: _Job, nodes: Lanes, row: int, has_all_groups: int) -> Lanes:
    given, plan = job.given, job.plan
    if plan.variable >= 0:
        set_latents(given.cpds, given.points, plan.variable, nodes)
    for family in (
        plan.open_families if has_all_groups else plan.open_families[: plan.first_group_size]
    ):
        store(job.family_logs, family, evaluate_family(given, family, row))
    group_count = len(plan.groups) if has_all_groups else 1
    for group in range(group_count):
        logs = _sum_rows(job.family_logs, plan.groups[group])
        store(job.group_terms, group, logs + job.group_logs[group, row % LANE_COUNT])
    return sum_exponentials(job.group_terms, group_count)


@inline_ir
def _adapt_range(
    logs: Floats, current: tuple[float, float], limits: tuple[float, float], has_all_groups: int
) -> tuple[float, float]:
    """The `current` range of the nodes: grown up to `limits`, shrunk, or unchanged."""
    (lower, upper), count = current, len(logs)
    step, peak, first, last = (upper - lower) / count, -math.inf, count, -1
    for log in logs:
        peak = max(peak, log)
    edge = peak - _EDGE_NATS_PER_LOG_NODE * math.log(count)
    for node in range(count):
        if logs[node] >= edge - _MARGIN_NATS:
            first, last = min(first, node), node
    edge -= 0.0 if has_all_groups else _MARGIN_NATS / 2
    grown = (
        max(limits[0], lower - (logs[0] > edge) * (upper - lower)),
        min(limits[1], upper + (logs[-1] > edge) * (upper - lower)),
    )
    if grown == current and last - first + 3 < (0.4 if has_all_groups else 0.7) * count:
        return max(lower, lower + (first - 1) * step), min(upper, lower + (last + 2) * step)
    return grown
