"""Fitting the tables of many families at once."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.core.threads import map_in_threads
from bnlearn_map.graphs.dag import Family
from bnlearn_map.predictor.cpds.counting import SparseCounts, count_families
from bnlearn_map.predictor.cpds.smoothing import tune_smoothing
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.scoring.categorical.cell_prior import CellPrior
from bnlearn_map.scoring.dataset import Dataset

_BATCH_COST = 2**21
_CELL_COST_IN_ROWS = 30


def fit_tables(
    rows: Dataset,
    families: Iterable[Family],
    prior: CellPrior | None,
    n_jobs: int = -1,
    imputation_count: int = 1,
) -> dict[Family, ConditionalTable]:
    """A table for each distinct family: smoothed by `prior`, or tuned if there is none.

    `imputation_count` is the number of imputed copies of the table that `rows` concatenates.
    """

    def fit_batch(batch: list[Family]) -> list[ConditionalTable]:
        sparse = count_families(rows, batch)
        sparse.counts[:] /= imputation_count
        return list(_build_tables(sparse, prior))

    fitted = map_in_threads(fit_batch, _split_into_batches(dict.fromkeys(families), rows), n_jobs)
    return {(table.child, table.parents): table for batch in fitted for table in batch}


def _split_into_batches(families: Iterable[Family], rows: Dataset) -> Iterator[list[Family]]:
    """Batches short enough to interrupt, and long enough to amortise the counting buffers."""
    n_states, n_rows = rows.n_states.tolist(), len(rows.weights)
    batch, cost = [], 0
    for child, parents in families:
        configurations = min(math.prod([n_states[parent] for parent in parents]), n_rows)
        batch.append((child, parents))
        cost += n_rows + _CELL_COST_IN_ROWS * configurations * n_states[child] + 256
        if cost >= max(_BATCH_COST, 8 * n_rows):
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch


def _build_tables(sparse: SparseCounts, prior: CellPrior | None) -> Iterator[ConditionalTable]:
    scopes, sizes = sparse.scopes.tolist(), sparse.sizes.tolist()
    scope_offsets, count_offsets = sparse.scope_offsets.tolist(), sparse.count_offsets.tolist()
    state_offsets = sparse.configuration_offsets.tolist()
    tuned: list[tuple[float, float, float]] = (
        tune_smoothing(sparse).tolist() if prior is None else []
    )
    for family in range(len(scope_offsets) - 1):
        span = slice(scope_offsets[family], scope_offsets[family + 1])
        *parents, child = scopes[span]
        shape = tuple(sizes[span])
        counts = sparse.counts[count_offsets[family] : count_offsets[family + 1]].reshape(
            -1, shape[-1]
        )
        states = sparse.configurations[state_offsets[family] : state_offsets[family + 1]]
        states = states.reshape(len(counts), len(parents))
        smoothing = (
            (*tuned[family], np.empty(0))
            if prior is None
            else _compute_prior_smoothing(prior, scopes[span], len(counts))
        )
        yield ConditionalTable(child, tuple(parents), shape, states, counts, *smoothing)


def _compute_prior_smoothing(
    prior: CellPrior, scope: list[int], n_observed: int
) -> tuple[float, float, float, Floats]:
    base_measure = np.concatenate([prior.base_measures[variable] for variable in scope])
    if not prior.observed_only:
        return prior.total, 0.0, 0.0, base_measure
    base_measure[: -len(prior.base_measures[scope[-1]])] = 1.0
    return prior.total / max(n_observed, 1), 0.0, 0.0, base_measure
