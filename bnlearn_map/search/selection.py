"""Choosing a method by its cost, and refusing what is out of a method's reach."""

import os

from bnlearn_map.core import costs
from bnlearn_map.core.errors import InputError
from bnlearn_map.options import Options, Search
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.scoring.tabulation import estimate_subset_cost
from bnlearn_map.search.exact.dag_sum import MAX_SUMMED_VARIABLES
from bnlearn_map.search.exact.optimum import MAX_EXACT_VARIABLES
from bnlearn_map.search.exact.posterior import MAX_ENUMERATED_VARIABLES

MAX_VARIABLES = 5000
"""Sampling keeps a dozen matrices with an entry for each pair of variables."""
_ADVICE = 'Use search="order" (--search order), which has no such limit.'


def estimate_exact_cost(scorer: Scorer) -> float:
    """Roughly the nanoseconds that proving the optimum takes on one core."""
    n = scorer.variable_count
    return estimate_subset_cost(scorer) + float(2**n * n * (n + 20) / 2)


def check_column_limit(n: int, method: str) -> None:
    if n > MAX_VARIABLES:
        raise InputError(
            f"The limit for learning is {MAX_VARIABLES:,} columns, not {n:,}. "
            "Leave some out with ignore= (--ignore)."
        )
    limit = {"enumerate": MAX_ENUMERATED_VARIABLES, "exact": MAX_EXACT_VARIABLES}.get(method, n)
    if n > limit:
        raise InputError(f'"{method}" search takes at most {limit} columns, not {n}. {_ADVICE}')


def select_method(scorer: Scorer, options: Options) -> Search:
    n, method = scorer.variable_count, options.search
    if method == "auto":
        if n > MAX_EXACT_VARIABLES:
            return "order"
        summing = (
            costs.DAG_SUM_PER_TERM * 3**n
            if options.needs_posterior and n <= MAX_SUMMED_VARIABLES
            else 0
        )
        allowed = costs.AUTO_EXACT_WITH_POSTERIOR if summing else costs.AUTO_EXACT
        quick = estimate_exact_cost(scorer) + summing <= allowed * min(options.effort, 10)
        return (
            "exact"
            if quick or (n <= MAX_ENUMERATED_VARIABLES and scorer.subset_scorer)
            else "order"
        )
    if method == "exact":
        _check_exact_cost(scorer)
    return method


def _check_exact_cost(scorer: Scorer) -> None:
    n, cost = scorer.variable_count, estimate_exact_cost(scorer)
    if cost > costs.MAX_EXACT:
        raise InputError(
            f"Exact search on {n} columns and {scorer.sample_size:,.0f} rows would take about "
            f"{cost / 3.6e12:.0f} hours of one core. {_ADVICE}"
        )
    needed = 8 * 2**n * (n / 2 + 4)
    needed += 0 if scorer.subset_scorer is None else scorer.subset_scorer.estimate_bytes()
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
        raise InputError(
            f"Exact search on {n} columns needs about {needed / 1e9:.1f} GB, "
            f"more than this machine has. {_ADVICE}"
        )
