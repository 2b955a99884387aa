"""Rows with several unknown variables: importance sampling, one network after another."""

import math

import numpy as np

from bnlearn_map.core.arrays import Float32s, Floats, Ints, UInt32s
from bnlearn_map.jit.compiler import inline_ir, kernel
from bnlearn_map.jit.lane_functions import (
    compute_logarithms,
)
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import LaneArray, Lanes, allocate_lanes, convert, load, select, store
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.hybrid.conditioning import (
    Conditioning,
    allocate_conditioning,
    complete_outputs,
    condition_on_block,
    condition_on_row,
    evaluate_family,
    get_bounds,
    has_open_edge,
)
from bnlearn_map.predictor.hybrid.densities import select_by_state
from bnlearn_map.predictor.hybrid.lookahead import (
    BARREN,
    INFORMED,
    Lookahead,
    allocate_lookahead,
    compute_messages,
    compute_pull,
    is_bounded,
)
from bnlearn_map.predictor.hybrid.packed import PackedCpds
from bnlearn_map.predictor.hybrid.points import set_latents
from bnlearn_map.predictor.hybrid.variates import (
    NORMAL,
    SELECTOR,
    UNIFORM,
    draw_noise_components,
    draw_states,
    normalize_logits,
)

_DEFENSIVE_FRACTION = 0.05
"""The CPD's own share of a categorical proposal, which bounds the weights."""
_BOUNDED_RADIUS = 5.0


@struct
class Sampling:
    """A vector is `LANE_COUNT` points."""

    networks: UInt32s
    """Each sampled network's families in topological order."""
    families: UInt32s
    """The distinct ones."""
    vector_offsets: Ints
    point_logs: Floats
    """By network: the log of its weight over its number of points."""
    variates: Float32s
    """(3, variables, points), shared by all rows; or with points for each row in turn."""


@struct
class _Job:
    given: Conditioning
    plan: Sampling
    ahead: Lookahead
    queried: Ints
    priors: LaneArray
    """(states, lanes): a buffer."""
    latents: Floats
    log_weights: Floats


def sample_rows(
    cpds: PackedCpds, cells: Floats, plan: Sampling, queried: Ints
) -> tuple[Floats, Floats]:
    """The latent values or states, shaped (rows, queried, points), and each point's log weight."""
    given, point_count = allocate_conditioning(cpds, cells), LANE_COUNT * plan.vector_offsets[-1]
    row_count = cells.shape[2]
    job = _Job(
        given,
        plan,
        allocate_lookahead(cpds.state_counts, queried),
        queried,
        allocate_lanes(len(given.points.outputs), np.float32),
        np.empty((row_count, len(queried), point_count)),
        np.empty((row_count, point_count)),
    )
    _sample_rows(job)
    return job.latents, job.log_weights


@kernel
def _sample_rows(job: _Job) -> None:
    given, plan = job.given, job.plan
    for row in range(len(job.log_weights)):
        if row % LANE_COUNT == 0:
            condition_on_block(given, row // LANE_COUNT, plan.families)
        condition_on_row(given, row, plan.families)
        first_variates = row * plan.vector_offsets[-1] % (plan.variates.shape[2] // LANE_COUNT)
        for network in range(len(plan.networks)):
            families = plan.networks[network]
            compute_messages(given, families, row, job.ahead)
            for vector in range(plan.vector_offsets[network], plan.vector_offsets[network + 1]):
                logs = _sample_network(job, families, row, first_variates + vector)
                store(job.log_weights[row], vector, logs + plan.point_logs[network])
                for index, variable in enumerate(job.queried):
                    store(job.latents[row, index], vector, load(given.points.latents, variable))


@inline_ir
def _sample_network(job: _Job, families: UInt32s, row: int, variate_index: int) -> Lanes:
    """Draw the unknown variables of `job.given.points`. Returns their log weights."""
    given, cpds = job.given, job.given.cpds
    logs: Lanes = 0.0
    known_log = 0.0
    for family in families:
        child = cpds.children[family]
        if not given.is_unknown[child]:
            if has_open_edge(given, family):
                logs += evaluate_family(given, family, row)
            else:
                known_log += given.block_logs[family, row % LANE_COUNT]
        elif job.ahead.roles[child] != BARREN:
            complete_outputs(given, family, row)
            if cpds.state_counts[child]:
                latents, log_ratios = _propose_states(job, child, variate_index)
            else:
                latents, log_ratios = _propose_latents(job, family, row, variate_index)
            set_latents(cpds, given.points, child, latents)
            logs += log_ratios
    return convert(logs, np.float64) + known_log


@inline_ir
def _propose_states(job: _Job, child: int, variate_index: int) -> tuple[Lanes, Lanes]:
    """The states, and the log ratios of their probabilities under the CPD and the proposal."""
    ahead, logits, proposals = job.ahead, job.given.points.outputs, job.given.points.terms
    size, first = job.given.cpds.state_counts[child], ahead.dimensions[child]
    uniforms = load(job.plan.variates[UNIFORM, child], variate_index)
    log_totals = normalize_logits(logits, size, job.priors)
    log_ratios: Lanes = 0.0
    if ahead.roles[child] != INFORMED:
        states = draw_states(job.priors, size, uniforms)
    else:
        for state in range(size):
            logs = load(logits, state) + ahead.state_logs[ahead.state_offsets[child] + state]
            if first >= 0:
                logs += compute_pull(ahead, first + state, first)
                logs -= ahead.messages[first + state, first + state] / 2
            store(proposals, state, logs)
        normalize_logits(proposals, size, proposals)
        for state in range(size):
            own = load(proposals, state)
            store(proposals, state, own + _DEFENSIVE_FRACTION * (load(job.priors, state) - own))
        states = draw_states(proposals, size, uniforms)
        for state in range(size if first >= 0 else 0):
            store(ahead.coordinates, first + state, select(states == state, 1.0, 0.0))
        log_ratios = select_by_state(logits, size, states) - log_totals
        log_ratios -= compute_logarithms(select_by_state(proposals, size, states))
    return states, log_ratios


@inline_ir
def _propose_latents(job: _Job, family: int, row: int, variate_index: int) -> tuple[Lanes, Lanes]:
    """Select a component of the noise, and draw from its product with the message."""
    given, ahead, variates = job.given, job.ahead, job.plan.variates
    child = given.cpds.children[family]
    selectors, dimension = load(variates[SELECTOR, child], variate_index), ahead.dimensions[child]
    means, deviations = draw_noise_components(given.cpds, family, selectors)
    means += load(given.points.outputs, 0)
    # The proposal is in standard deviations from `means`.
    centres: Lanes = 0.0
    spreads: Lanes = 1.0
    if dimension >= 0:
        precision = max(ahead.messages[dimension, dimension], 0.0)
        variances = 1 / (1 + precision * deviations * deviations)
        pulls = compute_pull(ahead, dimension, dimension) - precision * means
        centres, spreads = pulls * deviations * variances, math.sqrt(variances)
    if is_bounded(given, child, row):  # uniform on the likely part of the known interval
        floor, ceiling = get_bounds(given, child, row)
        lower, upper = (floor - means) / deviations, (ceiling - means) / deviations
        centres = min(max(centres, lower), upper)
        lower = max(lower, centres - _BOUNDED_RADIUS)
        spreads = min(upper, centres + _BOUNDED_RADIUS) - lower
        noise = lower + spreads * load(variates[UNIFORM, child], variate_index)
        log_ratios = -(math.log(2 * math.pi) + noise * noise) / 2
    else:
        normals = load(variates[NORMAL, child], variate_index)
        noise = centres + spreads * normals
        log_ratios = (normals * normals - noise * noise) / 2
    latents = means + deviations * noise
    if dimension >= 0:
        store(ahead.coordinates, dimension, latents)
    return latents, log_ratios + compute_logarithms(spreads)
