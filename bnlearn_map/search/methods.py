"""Running the search that the options ask for, and getting at the posterior."""

import os
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.progress import DeadlineExceeded, Monitor
from bnlearn_map.core.threads import get_thread_count
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.options import Options, Search
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.scoring.tabulation import tabulate_subsets
from bnlearn_map.search.context import SearchContext
from bnlearn_map.search.exact.dag_sum import MAX_SUMMED_VARIABLES
from bnlearn_map.search.exact.optimum import find_best_dag
from bnlearn_map.search.exact.posterior import compute_exact_posterior, enumerate_posterior
from bnlearn_map.search.local.hill_climbing import (
    climb_hill,
    climb_with_restarts,
)
from bnlearn_map.search.local.order_search import OrderSearch
from bnlearn_map.search.mcmc.sampler import Sampler
from bnlearn_map.search.result import DagPosterior
from bnlearn_map.search.selection import select_method

_MIN_WORKERS = 4
_MAX_WORKERS = 64
_MAX_PAIRS_OF_ALL_WORKERS = 2**26
_EFFORT_FOR_STARTS = 0.3


class SearchResult(NamedTuple):
    method: Search
    dags: list[Dag]
    """The best DAG, then other local optima. Enumeration leaves them to `posterior`."""
    proven: bool
    posterior: DagPosterior | None


def run_search(
    scorer: Scorer,
    options: Options,
    rng: np.random.Generator,
    monitor: Monitor,
    start: Dag | None = None,
) -> SearchResult:
    """`start` is a good DAG, if one is known, for order search to begin from."""
    found = SearchResult(select_method(scorer, options), [], False, None)
    if found.method in ("enumerate", "exact"):
        # With a time limit, a part is kept back for a method that has a result at any time.
        with monitor.limit_time(0.7):
            found = _run_exact_search(found.method, scorer, options, rng, monitor)
    if found.proven and (found.posterior is not None or not options.needs_posterior):
        return found
    context = SearchContext(
        scorer, *_plan_workers(scorer, options, found.method), rng, monitor, options.n_jobs
    )
    with monitor.limit_time(0.5 if options.needs_posterior else 1):
        dags = _find_local_optima(context, options, found, start)
    if not options.needs_posterior:
        return found._replace(dags=dags)
    posterior = Sampler(context, list(dict.fromkeys(dags)), options.effort).sample_posterior(
        options.draws
    )
    return found._replace(dags=dags, posterior=posterior)


def _run_exact_search(
    method: Search, scorer: Scorer, options: Options, rng: np.random.Generator, monitor: Monitor
) -> SearchResult:
    """As much as the width and the time allow. With no time for any, order search is to follow."""
    found = SearchResult("order", [], False, None)
    with suppress(DeadlineExceeded):
        if scorer.variable_count <= MAX_SUMMED_VARIABLES:
            tabulate_subsets(scorer, options.n_jobs, monitor)
        if method == "enumerate":
            return SearchResult(method, [], True, enumerate_posterior(scorer))
        found = SearchResult(method, [find_best_dag(scorer, options.n_jobs, monitor)], True, None)
        if options.needs_posterior and scorer.tables:
            found = found._replace(
                posterior=compute_exact_posterior(
                    scorer, options.draws, rng, monitor, options.n_jobs
                )
            )
    return found


def _find_local_optima(
    context: SearchContext, options: Options, found: SearchResult, start: Dag | None
) -> list[Dag]:
    """The best DAG; then, after order search or for chains to start from, other local optima."""
    by_orders, n = found.method == "order", context.scorer.variable_count
    if by_orders and _is_maximised_by_complete_dags(context.scorer, options):
        # Climbing only removes the parents that add nothing.
        return [climb_hill(context, tuple(tuple(range(child)) for child in range(n)))]
    if start is None or not by_orders:
        start = found.dags[0] if found.proven else climb_with_restarts(context, options.restarts)
    if not (by_orders or options.needs_posterior):
        return [start]
    dags = OrderSearch(context).improve_dag(
        start, options.effort * (1 if by_orders else _EFFORT_FOR_STARTS)
    )
    return [start if found.proven else climb_hill(context, dags[0]), *dags]


def _is_maximised_by_complete_dags(scorer: Scorer, options: Options) -> bool:
    """With no penalty, each complete DAG of tables attains the maximum likelihood."""
    prior = scorer.prior
    return (
        options.likelihood == "max"
        and scorer.subset_scorer is not None
        and scorer.max_parents == scorer.variable_count - 1
        and not (prior.parameter_cost or prior.size_costs[:-1].any() or prior.edge_costs.any())
        and not scorer.fixed_pairs.any()
    )


def _plan_workers(scorer: Scorer, options: Options, method: Search) -> tuple[int, int]:
    """The number of workers, and of the families that each may cache."""
    n = scorer.variable_count
    if options.needs_posterior or method == "order":
        # Workers are also chains. Their number follows the machine, and never `n_jobs`.
        affordable = min(int(_MAX_WORKERS * options.effort), _MAX_PAIRS_OF_ALL_WORKERS // n**2)
        count = options.workers or max(_MIN_WORKERS, min(os.cpu_count() or 1, affordable))
        return count, min(2**19, int(4000 * n * min(1, 2 * options.effort)) + 1000) - 1
    # A climb's path does not depend on what is cached, so it may use any number of workers.
    threads = get_thread_count(options.n_jobs) if n * scorer.family_cost > costs.MIN_THREADED else 1
    entries_per_variable = 200 if scorer.has_estimated_gains.any() else 20
    return min(threads, _MAX_WORKERS), entries_per_variable * n * min(1 + options.restarts, 20)
