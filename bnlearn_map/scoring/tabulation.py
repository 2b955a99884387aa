"""Scoring every set of parents, for exact search.

Tables are scored in bulk, and regressions one family at a time.
"""

import math
from collections.abc import Iterator

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.progress import Monitor
from bnlearn_map.core.threads import get_thread_count, map_in_threads
from bnlearn_map.scoring.local_score import FAMILY_ONLY, SubsetScorer
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.scoring.subsets import (
    SubsetScores,
    accumulate_subsets,
    compute_subset_penalties,
    pack_subsets,
)
from bnlearn_map.scoring.worker import Worker, score_families


def estimate_subset_cost(scorer: Scorer) -> float:
    bulk_scorer = _get_bulk_scorer(scorer)
    return (bulk_scorer.estimate_cost() if bulk_scorer else 0.0) + _estimate_single_cost(scorer)


def tabulate_subsets(scorer: Scorer, n_jobs: int, monitor: Monitor) -> None:
    scorer.tables = [
        score_subsets(scorer, v, n_jobs, monitor) for v in range(scorer.variable_count)
    ]


def score_subsets(scorer: Scorer, child: int, n_jobs: int, monitor: Monitor) -> SubsetScores:
    if scorer.tables:
        return scorer.tables[child]
    size = 1 << (scorer.variable_count - 1)
    if bulk_scorer := _get_bulk_scorer(scorer):
        likelihoods, counts = bulk_scorer.score_subsets(child, n_jobs, monitor)
    else:
        likelihoods, counts = np.full(size, -np.inf), np.zeros(size)
    is_equivalent = np.ones(size, np.bool_)
    if scorer.subset_scorer is None:
        for indices, rows in _score_singly(scorer, child, n_jobs, monitor):
            likelihoods[indices], counts[indices], is_equivalent[indices] = rows.T
    penalties = compute_subset_penalties(scorer.prior, child, counts)
    return SubsetScores(likelihoods, penalties, counts, is_equivalent)


def _get_bulk_scorer(scorer: Scorer) -> SubsetScorer | None:
    """None if every subset has to be scored singly."""
    if scorer.local_scores[-1].candidates is None:
        return scorer.subset_scorer
    return scorer.local_scores[0].subset_scorer


def _estimate_single_cost(scorer: Scorer) -> float:
    if scorer.subset_scorer is not None:
        return 0.0
    n, candidates = scorer.variable_count, scorer.local_scores[-1].candidates
    count = n - 1 if candidates is None else int(candidates.sum(axis=1).max())
    family_count = n * sum(math.comb(count, size) for size in range(scorer.max_parents + 1))
    # The average subset is larger than the small family that costs are given for.
    growth = max(1, min((count + 1) / 2, scorer.max_parents) / 3)
    per_family = sum(score.estimate_cost(FAMILY_ONLY) for score in scorer.local_scores)
    return family_count * (growth * per_family + costs.CACHE_ENTRY)


def _score_singly(
    scorer: Scorer, child: int, n_jobs: int, monitor: Monitor
) -> Iterator[tuple[Ints, Floats]]:
    """Batches of subset indices, and their results from `score_families`."""
    n, workers = scorer.variable_count, scorer.get_workers(get_thread_count(n_jobs))
    is_allowed = compute_subset_penalties(scorer.prior, child, np.zeros(1 << (n - 1))) < np.inf
    if (candidates := scorer.local_scores[-1].candidates) is not None:
        is_allowed &= accumulate_subsets(np.add, 0.0, np.delete(~candidates[child], child)) == 0

    def score_batch(job: tuple[Worker, Ints]) -> tuple[Ints, Floats]:
        worker, indices = job
        children, rows = np.full(len(indices), child, np.int32), np.empty((len(indices), 3))
        score_families(worker, children, pack_subsets(indices, child, n), FAMILY_ONLY, rows)
        return indices, rows

    round_count = math.ceil(_estimate_single_cost(scorer) / n / costs.ROUND)
    for done, batch in enumerate(np.array_split(np.flatnonzero(is_allowed), round_count)):
        monitor.check_deadline()
        monitor.report("Scoring every set of columns", (child + done / round_count) / n)
        jobs = [(worker, batch[k :: len(workers)]) for k, worker in enumerate(workers)]
        yield from map_in_threads(score_batch, jobs, n_jobs)
