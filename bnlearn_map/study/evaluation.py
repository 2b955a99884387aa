"""The log likelihood of each row under a fold's MAP network and under its mixture."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import MISSING, Bools, Floats, Ints
from bnlearn_map.graphs.dag import Dag, Family
from bnlearn_map.learner.cpds import CpdFitter
from bnlearn_map.predictor.cpds.tables import count_dense_cells, pack_tables
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.inference.distributions import compute_log_sum_exp
from bnlearn_map.predictor.inference.observed import compute_observed_logs, find_runs
from bnlearn_map.predictor.networks import index_networks
from bnlearn_map.predictor.predictor import Predictor, convert_to_table, create_predictor

_CELLS_PER_BATCH = 2**21
"""Of the tables that are held at a time."""
_MAX_NETWORK_ROWS = 2**23
_ROWS_PER_BLOCK = 2048


class Evaluator(NamedTuple):
    """All rows, and a fitter of CPDs to the training rows."""

    evidence: Evidence
    is_given: Bools | None
    """The cells that an intervention set, and the lagged copies."""
    fitter: CpdFitter
    n_states: Ints

    def compute_log_likelihoods(self, dags: list[Dag], weights: list[float]) -> Floats:
        """Shaped (2, rows): under `dags[0]`, and under the mixture."""
        codes = self.evidence.codes
        is_plain = self.is_given is None and not len(self.evidence.values)
        if is_plain and len(dags) * codes.shape[1] <= _MAX_NETWORK_ROWS and MISSING not in codes:
            return self._sum_family_logs(dags, weights)
        best = self._infer_logs(dags[:1], [1.0])
        return np.array([best, self._infer_logs(dags, weights) if len(dags) > 1 else best])

    def build_mixture(self, dags: list[Dag], weights: list[float]) -> Predictor:
        cpds = self.fitter.fit_networks(dags)
        return create_predictor(self.n_states, dags, weights, cpds, n_jobs=1)

    def _sum_family_logs(self, dags: list[Dag], weights: list[float]) -> Floats:
        """Complete rows need no inference, so tables are fitted and released in batches."""
        # The MAP network is kept even if its weight underflows.
        networks = index_networks(dags, [max(weights[0], 1e-300), *weights[1:]])
        codes, network_count = self.evidence.codes, len(networks.dags)
        starts = range(0, codes.shape[1], _ROWS_PER_BLOCK)
        blocks = [np.ascontiguousarray(codes[:, s : s + _ROWS_PER_BLOCK]) for s in starts]
        logs = [np.zeros((network_count, block.shape[1])) for block in blocks]
        runs = find_runs(networks.family_indices, len(networks.families))
        regressions = self.fitter.fit_regressions(dags)
        batches = list(self._split_families(networks.families))
        for batch in batches:
            counted = [family for family in networks.families[batch] if family not in regressions]
            cpds = {**regressions, **self.fitter.fit_family_tables(counted, len(batches) == 1)}
            tables = [convert_to_table(cpds[family]) for family in networks.families[batch]]
            packed = pack_tables(tables, [*map(count_dense_cells, tables)])
            own_runs = replace(runs, offsets=runs.offsets[batch.start :])
            for block, total in zip(blocks, logs, strict=True):
                indices = np.arange(len(tables))
                total += compute_observed_logs(packed, own_runs, indices, block, network_count)
        log_weights = np.log(networks.weights)[:, None]
        return np.hstack([[own[0], compute_log_sum_exp(own + log_weights)] for own in logs])

    def _split_families(self, families: list[Family]) -> Iterator[slice]:
        sizes, start, cell_count = self.n_states.tolist(), 0, 0
        for index, (child, parents) in enumerate(families, start=1):
            possible = math.prod([sizes[parent] for parent in parents])
            observed = min(possible, self.evidence.codes.shape[1])
            cell_count += observed * (sizes[child] + len(parents) // 4)
            if cell_count > _CELLS_PER_BATCH or index == len(families):
                yield slice(start, index)
                start, cell_count = index, 0

    def _infer_logs(self, dags: list[Dag], weights: list[float]) -> Floats:
        """Per row. A given cell is conditioned on, not predicted."""
        if self.is_given is None:
            return self.build_mixture(dags, weights).log_likelihood(self.evidence)
        patterns, pattern_indices = np.unique(self.is_given, axis=1, return_inverse=True)
        logs = np.empty(self.is_given.shape[1])
        empty: list[Dag] = [((),) * len(self.n_states)]
        for index, pattern in enumerate(patterns.T):
            rows = np.flatnonzero(pattern_indices.ravel() == index)
            evidence = self.evidence.take_rows(rows)
            mutilated_dags = [
                tuple(() if pattern[c] else p for c, p in enumerate(dag)) for dag in dags
            ]
            given = evidence.hide_variables(np.flatnonzero(~pattern).tolist())
            logs[rows] = self.build_mixture(mutilated_dags, weights).log_likelihood(evidence)
            logs[rows] -= self.build_mixture(empty, [1.0]).log_likelihood(given)
        return logs
