"""log Z, which makes the prior add up to 1 over the allowed DAGs."""

import decimal
import math
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.core.progress import Monitor
from bnlearn_map.scoring.prior import Prior
from bnlearn_map.scoring.subsets import compute_subset_penalties
from bnlearn_map.search.exact.dag_sum import MAX_SUMMED_VARIABLES, get_log_total, sum_dags

MAX_COUNTED_VARIABLES = 1000


def depends_only_on_sizes(prior: Prior) -> bool:
    return not (prior.parameter_cost or prior.edge_costs.any() or prior.required.any())


def compute_log_normaliser(
    prior: Prior, count_parameters: Callable[[int], Floats] | None, n_jobs: int
) -> float | None:
    """None where no exact method is feasible.

    `count_parameters` gives a child's numbers of parameters for all parent sets, if they are known.
    """
    n = len(prior.required)
    if n <= MAX_COUNTED_VARIABLES and depends_only_on_sizes(prior):
        return _sum_by_sizes(prior.size_costs, n)
    if n > MAX_SUMMED_VARIABLES or (prior.parameter_cost and count_parameters is None):
        return None
    counts = map(count_parameters, range(n)) if count_parameters else np.zeros((n, 1 << (n - 1)))
    penalties = [compute_subset_penalties(prior, child, own) for child, own in enumerate(counts)]
    return get_log_total(sum_dags(-np.array(penalties), Monitor(), n_jobs))


def _sum_by_sizes(size_costs: Floats, n: int) -> float:
    """Robinson's recurrence: Z(m) = Σ_k (−1)^(k+1) C(m, k) A(m − k)^k Z(m − k).

    A(j) is the weight of the parent sets among j variables. The sum loses about half a digit a
    variable to cancellation, hence the long decimals. `terms[j]` is the term of m − k = j over m!.
    """
    log_factorials = np.concatenate([[0], np.cumsum(np.log(np.arange(1, n + 1)))])
    within, terms = [], [Decimal(1)]
    with decimal.localcontext(decimal.Context(40 + n, Emax=decimal.MAX_EMAX)):
        for m in range(1, n + 1):
            up_to = log_factorials[:m]
            log_within = np.logaddexp.reduce(up_to[-1] - up_to - up_to[::-1] - size_costs[:m])
            within.append(-Decimal(log_within).exp(decimal.Context(18)))
            terms = [term * within[j] / (m - j) for j, term in enumerate(terms)]
            terms.append(-sum(terms, Decimal(0)))
    return float(terms[-1].ln(decimal.Context(20))) + math.lgamma(n + 1)
