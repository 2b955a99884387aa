"""Annealed importance sampling, for a component that is too large for variable elimination.

A particle starts as a draw that ignores the observed children. Gibbs sweeps then move it while
their likelihood is tempered from inverse temperature 0 to 1, and its weight corrects for what
remains.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats, Ints, UInt32s
from bnlearn_map.jit.compiler import inline_ir, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.packed import PackedTables, get_scope
from bnlearn_map.predictor.inference.state import (
    InferenceState,
    add_logs,
    clear_logs,
    draw_child,
    draw_from_logs,
    get_child,
)

SWEEPS = 8
_ANNEALING_SWEEPS = 7


@struct
class AnnealingWorkspace:
    """A linked list, for each missing variable, of the families that it is in."""

    head: Ints
    family: Ints
    next_node: Ints
    conditionals: Floats
    """Each queried variable's distribution given the rest, at the last sweep."""


def estimate_by_annealing(
    tables: PackedTables,
    inference: InferenceState,
    families: UInt32s,
    missing: UInt32s,
    particles: int,
    answer: Floats,
) -> tuple[float, float]:
    """Estimate what elimination would give, for `families` in topological order.

    Returns the log of the sum and one over the effective number of particles. The queried
    variables' distributions go into `answer`, and the last particle stays in `inference.states`.
    """
    scope_offsets = tables.sparse.scope_offsets
    list_nodes = np.empty(
        (2, (scope_offsets[families + 1] - scope_offsets[families]).sum()), np.int64
    )
    workspace = AnnealingWorkspace(
        np.empty_like(inference.states), list_nodes[0], list_nodes[1], np.empty_like(answer)
    )
    return _run_particles(tables, inference, families, missing, workspace, particles, answer)


@kernel
def _run_particles(
    tables: PackedTables,
    inference: InferenceState,
    families: UInt32s,
    missing: UInt32s,
    workspace: AnnealingWorkspace,
    particles: int,
    answer: Floats,
) -> tuple[float, float]:
    _build_family_lists(tables, inference, families, missing, workspace)
    sweeps = SWEEPS
    if len(families) == len(missing):  # no observed children: first draws are exact, so take more
        sweeps, particles = 1, particles * SWEEPS
    peak, total, squares = -math.inf, 0.0, 0.0
    for _ in range(particles):
        log_weight = _run_particle(tables, inference, families, missing, workspace, sweeps)
        rescale = math.exp(min(peak - log_weight, 0.0))
        peak = max(peak, log_weight)
        weight = math.exp(log_weight - peak)
        total = total * rescale + weight
        squares = squares * rescale * rescale + weight * weight
        fraction = weight / total
        for column in missing:
            start = inference.query_offsets[column]
            if start >= 0:
                for offset in range(start, start + inference.n_states[column]):
                    answer[offset] = (
                        answer[offset] * (1 - fraction) + workspace.conditionals[offset] * fraction
                    )
    return peak + math.log(total / particles), squares / (total * total)


@inline_ir
def _build_family_lists(
    tables: PackedTables,
    inference: InferenceState,
    families: UInt32s,
    missing: UInt32s,
    workspace: AnnealingWorkspace,
) -> None:
    for column in missing:
        workspace.head[column] = -1
    list_node = 0
    for family in families:
        for column in get_scope(tables, family):
            if inference.evidence[column] == MISSING:
                workspace.family[list_node] = family
                workspace.next_node[list_node] = workspace.head[column]
                workspace.head[column] = list_node
                list_node += 1


@inline_ir
def _run_particle(
    tables: PackedTables,
    inference: InferenceState,
    families: UInt32s,
    missing: UInt32s,
    workspace: AnnealingWorkspace,
    sweeps: int,
) -> float:
    for family in families:
        if inference.evidence[get_child(tables, family)] == MISSING:
            draw_child(tables, inference, family)
    log_weight = inverse_temperature = 0.0
    for sweep in range(1, sweeps + 1):
        increment = min(sweep / _ANNEALING_SWEEPS, 1.0) ** 2 - inverse_temperature
        inverse_temperature += increment
        if increment > 0:
            log_weight += increment * _compute_log_evidence(tables, inference, families)
        for column in missing:
            _resample_variable(tables, inference, workspace, column, inverse_temperature)
    return log_weight


@inline_ir
def _compute_log_evidence(
    tables: PackedTables, inference: InferenceState, families: UInt32s
) -> float:
    """The log probability of the observed children, given the particle."""
    total = 0.0
    for family in families:
        if inference.evidence[get_child(tables, family)] != MISSING:
            for column in get_scope(tables, family):  # any missing parent gives the same cell
                if inference.evidence[column] == MISSING:
                    break
            clear_logs(inference, column)
            add_logs(tables, inference, family, column, 1.0)
            total += inference.logs[inference.states[column]]
    return total


@inline_ir
def _resample_variable(
    tables: PackedTables,
    inference: InferenceState,
    workspace: AnnealingWorkspace,
    column: int,
    inverse_temperature: float,
) -> None:
    clear_logs(inference, column)
    list_node = workspace.head[column]
    while list_node >= 0:
        family = workspace.family[list_node]
        is_observed = inference.evidence[get_child(tables, family)] != MISSING
        add_logs(tables, inference, family, column, inverse_temperature if is_observed else 1.0)
        list_node = workspace.next_node[list_node]
    draw_from_logs(inference, column)
    if inference.query_offsets[column] >= 0:
        for state in range(inference.n_states[column]):
            workspace.conditionals[inference.query_offsets[column] + state] = inference.logs[state]
