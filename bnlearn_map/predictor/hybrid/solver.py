"""Weighted draws of the unknown cells of rows, from which every hybrid query is computed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import (
    Bools,
    Float32s,
    Floats,
    Ints,
    UInt32s,
    compute_offsets,
)
from bnlearn_map.core.threads import get_thread_count, map_in_threads
from bnlearn_map.graphs.dag import Dag, sort_topologically
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.jit.lanes import count_vectors
from bnlearn_map.predictor.cpds.regression import Cpds, GaussianCpd
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.hybrid.cells import locate_cells
from bnlearn_map.predictor.hybrid.forward import draw_children
from bnlearn_map.predictor.hybrid.importance import Sampling, sample_rows
from bnlearn_map.predictor.hybrid.packed import pack_cpds
from bnlearn_map.predictor.hybrid.quadrature import (
    Quadrature,
    find_open_families,
    integrate_rows,
    plan_quadrature,
)
from bnlearn_map.predictor.hybrid.thinning import thin_networks
from bnlearn_map.predictor.hybrid.variates import draw_variates
from bnlearn_map.predictor.networks import index_networks

_CELLS_PER_BLOCK = 2**20
_POINTS_PER_BLOCK = 2**16
_MAX_BLOCK_ROWS = 512
_CELLS_PER_BATCH = 2**18
_MAX_BLOCKS_PER_BATCH = 16
_MAX_VARIATES = 2**21
_NOMINAL_VARIABLES = 24
"""Narrower networks get a multiple of the budget's points, at about the same cost."""
_MIN_EFFECTIVE_FRACTION = 1 / 12
_MAX_ALIASING = 0.02
_NODE_RETRY_FACTOR, _POINT_RETRY_FACTOR = 4, 8
"""A poorly resolved row is drawn again with this many times more."""
_MIN_LOG_WEIGHT = -80.0
_THINNED_QUADRATURE_NETWORKS = 32
_SEVERAL = -2


class Budget(NamedTuple):
    node_count: int
    """Quadrature nodes, where one numeric variable is unknown."""
    point_count: int
    """Sampled points, where several variables are unknown."""
    network_count: int
    """The most networks that share the sampled points."""
    open_family_count: float = math.inf
    """Where more families hold the unknown variable, quadrature thins the networks too."""


class Draws(NamedTuple):
    rows: Ints
    """Indices in the evidence."""
    is_unknown: Bools
    """(rows, queried variables)"""
    latents: Floats
    """(rows, queried variables, points): states, or latent values that a `Scale` converts.
    A known cell's are arbitrary."""
    weights: Floats
    """(rows, points), summing to 1 in each row."""
    log_likelihoods: Floats
    """Of each row's evidence."""


class HybridSolver:
    def __init__(
        self,
        n_states: Ints,
        dags: Sequence[Dag],
        weights: Sequence[float] | Floats,
        cpds: Cpds,
        n_jobs: int = -1,
    ) -> None:
        self._dags, self._weights, self._families, self._family_indices = index_networks(
            dags, weights
        )
        used = [cpds[family] for family in self._families]
        self.scales = {cpd.child: cpd.scale for cpd in used if isinstance(cpd, GaussianCpd)}
        self._cpds, self._n_states, self.n_jobs = cpds, n_states, n_jobs
        self._packed = pack_cpds(used, n_states, self.scales)
        self._quadratures: dict[tuple[int, float], Quadrature] = {}
        self._samplings: dict[Budget, Sampling] = {}
        self._variates: dict[tuple[int, int], Float32s] = {}

    def map_draws(
        self,
        evidence: Evidence,
        variables: Sequence[int],
        budget: Budget,
        process: Callable[[Draws], None],
        seed: int | None = None,
    ) -> None:
        """Call `process` with the draws of `variables` for each block of rows, in threads.

        Without `seed`, all rows share fixed points, so that a row's draws depend on it alone.
        """
        queried, is_unknown = np.array(variables, np.int64), evidence.find_unknown_cells()
        counts = is_unknown.sum(axis=0)
        kinds = np.select([counts == 0, counts == 1], [-1, is_unknown.argmax(axis=0)], _SEVERAL)

        def process_batch(may_retry: bool, job: tuple[Ints, int, Quadrature | Sampling]) -> Ints:
            """Returns the rows that are to be drawn again."""
            rows, block_size, plan = job
            cells, log_jacobians = locate_cells(evidence.take_rows(rows), self.scales)
            point_count, poor = self._count_points(plan, budget), []
            may_retry &= isinstance(plan, Sampling) or plan.variable in self.scales
            for start in range(0, len(rows), block_size):
                block = slice(start, start + block_size)
                if isinstance(plan, Sampling) and seed is not None:
                    shape = len(is_unknown), len(rows[block]) * point_count
                    rng = np.random.default_rng([seed, rows[start], point_count])
                    plan = replace(plan, variates=draw_variates(shape, rng, False))
                latents, weights, logs = self._draw_block(
                    cells[..., block], queried, plan, point_count
                )
                unknown = is_unknown[np.ix_(queried, rows[block])].T
                draws = Draws(rows[block], unknown, latents, weights, logs + log_jacobians[block])
                is_poor = _find_poor_rows(weights, isinstance(plan, Quadrature)) & may_retry
                if not is_poor.all():
                    process(Draws._make(f[~is_poor] for f in draws) if is_poor.any() else draws)
                poor.append(draws.rows[is_poor])
            return np.concatenate(poor)

        pending = np.arange(len(kinds))
        for may_retry in (True, False):
            jobs = []
            for kind in np.unique(kinds[pending]).tolist():
                rows = pending[kinds[pending] == kind]
                plan = (
                    self._get_sampling(budget)
                    if kind == _SEVERAL
                    else self._get_quadrature(kind, budget.open_family_count)
                )
                width = len(queried) + 1 if seed is None else len(is_unknown)
                size = _count_block_rows(self._count_points(plan, budget), width)
                batches = _split_into_batches(rows, size, len(is_unknown), self.n_jobs)
                jobs += [(batch, size, plan) for batch in batches]
            poor = map_in_threads(partial(process_batch, may_retry), jobs, self.n_jobs)
            pending = np.concatenate([pending[:0], *poor])
            budget = budget._replace(
                node_count=_NODE_RETRY_FACTOR * budget.node_count,
                point_count=_POINT_RETRY_FACTOR * budget.point_count,
            )

    def draw_forward(self, networks: Ints, rng: np.random.Generator) -> Floats:
        """A draw with no evidence from each of the sorted `networks`, shaped (variables, draws)."""
        used, counts = np.unique(networks, return_counts=True)
        vector_counts = count_vectors(counts)
        latents = np.zeros((len(self._n_states), vector_counts.sum() * LANE_COUNT))
        variates = draw_variates((len(latents), latents.shape[1]), rng, False)
        indices = np.repeat(used, vector_counts)
        draw_children(self._packed, self._networks, indices, variates, latents)
        padding = compute_offsets(vector_counts * LANE_COUNT - counts)[:-1]
        return latents.take(np.arange(len(networks)) + np.repeat(padding, counts), axis=1)

    @cached_property
    def _networks(self) -> UInt32s:
        """Each network's families in topological order."""
        orders = np.array([sort_topologically(dag) for dag in self._dags])
        return np.take_along_axis(self._family_indices, orders, axis=1).astype(np.uint32)

    def _get_quadrature(self, variable: int, max_open_families: float) -> Quadrature:
        if (variable, max_open_families) not in self._quadratures:
            open_count = np.count_nonzero(find_open_families(self._packed, variable))
            used, weights = self._thin_networks(
                _THINNED_QUADRATURE_NETWORKS if open_count > max_open_families else len(self._dags)
            )
            self._quadratures[variable, max_open_families] = plan_quadrature(
                self._packed, self._family_indices[used], np.log(weights), variable
            )
        return self._quadratures[variable, max_open_families]

    def _get_sampling(self, budget: Budget) -> Sampling:
        """Beyond `budget.network_count`, networks are thinned.

        Points follow the prior weights. The networks give a row similar likelihoods, whereas the
        parts of those that are known before sampling differ with each edge's direction.
        """
        if budget not in self._samplings:
            variable_count = len(self._n_states)
            factor = max(1, _NOMINAL_VARIABLES // variable_count)
            limit = _MAX_VARIATES // (variable_count * LANE_COUNT)
            vector_count = min(count_vectors(factor * budget.point_count), limit)
            used, weights = self._thin_networks(min(budget.network_count, limit))
            counts = np.ceil(weights * vector_count).astype(np.int64)
            shape = variable_count, int(counts.sum()) * LANE_COUNT
            if shape not in self._variates:
                self._variates[shape] = draw_variates(shape, np.random.default_rng(0), True)
            self._samplings[budget] = Sampling(
                self._networks[used],
                np.unique(self._networks[used]),
                compute_offsets(counts),
                np.log(weights / (counts * LANE_COUNT)),
                self._variates[shape],
            )
        return self._samplings[budget]

    def _thin_networks(self, max_count: int) -> tuple[Ints, Floats]:
        """The indices and the weights of networks that stand for the mixture."""
        weights = self._weights
        if len(weights) > max_count:
            weights = thin_networks(self._families, self._family_indices, weights, max_count)
        return np.flatnonzero(weights), weights[weights > 0]

    def _count_points(self, plan: Quadrature | Sampling, budget: Budget) -> int:
        if isinstance(plan, Sampling):
            return int(plan.vector_offsets[-1]) * LANE_COUNT
        if plan.variable < 0:
            return 1
        return int(self._packed.state_counts[plan.variable]) or budget.node_count

    def _draw_block(
        self, cells: Floats, queried: Ints, plan: Quadrature | Sampling, point_count: int
    ) -> tuple[Floats, Floats, Floats]:
        """`Draws.latents`, `Draws.weights`, and each row's log density on the latent scales."""
        if isinstance(plan, Sampling):
            latents, weights = sample_rows(self._packed, cells, plan, queried)
        else:
            nodes, weights = integrate_rows(self._packed, cells, plan, point_count)
            latents = nodes[:, None] * (queried == plan.variable)[:, None]
        peaks = weights.max(axis=1, keepdims=True)
        weights -= peaks
        # NumPy vectorises only the single-precision exponential on most processors.
        weights[...] = np.exp(weights.clip(min=_MIN_LOG_WEIGHT), dtype=np.float32)
        totals = weights.sum(axis=1, keepdims=True)
        weights *= 1 / totals
        return latents, weights, (peaks + np.log(totals))[:, 0]


def _find_poor_rows(weights: Floats, is_grid: bool) -> Bools:
    """Few points hold the weight; or, as at a jump or a spike, a grid's two halves disagree."""
    is_poor: Bools = 1 / np.vecdot(weights, weights) < _MIN_EFFECTIVE_FRACTION * weights.shape[1]
    if is_grid:
        is_poor |= abs(weights[:, ::2].sum(axis=1) - 0.5) > _MAX_ALIASING
    return is_poor


def _count_block_rows(point_count: int, variable_count: int) -> int:
    """A block's weights fit in the processor's cache, and its draws in a few megabytes."""
    cached = min(max(_POINTS_PER_BLOCK // point_count, LANE_COUNT), _MAX_BLOCK_ROWS)
    return max(min(cached, _CELLS_PER_BLOCK // (variable_count * point_count)), 1)


def _split_into_batches(
    rows: Ints, block_size: int, variable_count: int, n_jobs: int
) -> list[Ints]:
    """Whole blocks, shared evenly by the threads. Cells are located a batch at a time."""
    starts, thread_count = np.arange(0, len(rows), block_size), get_thread_count(n_jobs)
    least = max(len(starts) / _MAX_BLOCKS_PER_BATCH, len(rows) * variable_count / _CELLS_PER_BATCH)
    count = min(math.ceil(least / thread_count) * thread_count, len(starts))
    return np.split(rows, [own[0] for own in np.array_split(starts, count)[1:]])
