"""Exact sums over all DAGs in O(3^n), by inclusion and exclusion (Tian and He 2009).

Let A_v(U) be the weight of v's parent sets within U, and Q(U) the weight of all ways to give the
variables outside U their parents without a cycle. Some of them have all their parents in U, so

    Q(U) = Σ over non-empty T outside U of (−1)^(|T| + 1) · Π_{v in T} A_v(U) · Q(U ∪ T)

and Q(∅) is the whole sum. With the prior's weights that is Z; with the scores, Z · P(D).
"""

import math
from collections.abc import Iterator

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.progress import Monitor
from bnlearn_map.core.threads import map_in_threads
from bnlearn_map.jit.compiler import inline, kernel, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.subsets import remove_bit
from bnlearn_map.search.scaled import (
    ZERO_EXPONENT,
    Scaled,
    allocate_scaled,
    compute_power_of_two,
    scale_log_weights,
    sum_over_subsets,
)

MAX_SUMMED_VARIABLES = 18
_PART_COUNT, _MIN_THREADED_VARIABLES = 8, 13
_NEGLIGIBLE = 1e-16


@struct
class DagSum:
    within: Scaled
    """A_v(U), shaped (variables, sets without v)."""
    rest: Scaled
    """Q(U)"""
    terms: Floats
    """The buffer for the signed terms of one Q(U), indexed by T as a mask over `outside`."""
    exponents: Ints
    unions: Ints
    outside: Ints


def sum_dags(log_weights: Floats, monitor: Monitor, n_jobs: int) -> DagSum:
    """`log_weights` has a row for each child, indexed as in `subsets.py`."""
    n = len(log_weights)
    within, rest = scale_log_weights(log_weights), allocate_scaled(1 << n)
    for child in range(n):
        sum_over_subsets(within.mantissas[child], within.exponents[child])
    rest.mantissas[-1], rest.exponents[-1] = 1, 0
    parts = [_allocate_sum(within, rest) for _ in range(_count_parts(n))]
    for sets in _iterate_levels(n, range(n - 1, -1, -1), "Summing over all DAGs", monitor):
        map_in_threads(lambda job: _sum_backwards(*job), zip(parts, sets, strict=True), n_jobs)
    return parts[0]


def get_log_total(sums: DagSum) -> float:
    return math.log(sums.rest.mantissas[0]) + int(sums.rest.exponents[0]) * math.log(2)


def compute_edge_probabilities(sums: DagSum, monitor: Monitor, n_jobs: int) -> Floats:
    """Indexed [child, parent]."""
    n = len(sums.outside)
    parts = [_allocate_sum(sums.within, sums.rest) for _ in range(_count_parts(n))]
    edges, closed = np.zeros((len(parts), n, n)), np.zeros((len(parts), 1 << n))
    closed[0, 0] = 1
    for sets in _iterate_levels(n, range(n), "Weighing the edges", monitor):
        totals = [closed[:, own].sum(axis=0) for own in sets]
        jobs = zip(parts, sets, totals, closed, edges, strict=True)
        map_in_threads(lambda job: _weigh_edges(*job), jobs, n_jobs)
    return np.asarray(edges.sum(axis=0).clip(0, 1))


def _allocate_sum(within: Scaled, rest: Scaled) -> DagSum:
    """One thread's buffers, with the shared sums."""
    n = len(within.mantissas)
    exponents, unions = np.empty((2, 1 << n), np.int64)
    outside = np.empty(n + 16, np.int64)[:n]  # padded, so that threads share no cache line
    return DagSum(within, rest, np.empty(1 << n), exponents, unions, outside)


def _count_parts(n: int) -> int:
    """It does not follow the number of threads, so that the rounding does not."""
    return _PART_COUNT if n >= _MIN_THREADED_VARIABLES else 1


def _iterate_levels(n: int, sizes: range, stage: str, monitor: Monitor) -> Iterator[list[Ints]]:
    """The sets of each size, in parts. Sets of one size do not depend on each other."""
    set_sizes = np.bitwise_count(np.arange(1 << n))
    for done, size in enumerate(sizes):
        monitor.check_deadline()
        monitor.report(stage, done / n)
        yield np.array_split(np.flatnonzero(set_sizes == size), _count_parts(n))


@subroutine
def fill_terms(sums: DagSum, inside: int) -> tuple[int, int]:
    """Fill `terms` for U = `inside`. Returns the number of variables outside, and the exponent.

    Variables that cannot have all their parents in U are not counted. The term of the empty T is 0.
    """
    within, rest, outside = sums.within, sums.rest, sums.outside
    terms, exponents, unions = sums.terms, sums.exponents, sums.unions
    terms[0], exponents[0], unions[0] = -1.0, 0, inside
    n_outside = 0
    for variable in range(len(outside)):
        index, size = remove_bit(inside, variable), 1 << n_outside
        mantissa, exponent = within.mantissas[variable, index], within.exponents[variable, index]
        if inside >> variable & 1 or mantissa == 0:
            continue
        outside[n_outside] = variable
        n_outside += 1
        more_terms, more_exponents, more_unions = terms[size:], exponents[size:], unions[size:]
        for subset in range(size):
            more_terms[subset] = -mantissa * terms[subset]
            more_exponents[subset] = exponent + exponents[subset]
            more_unions[subset] = unions[subset] | 1 << variable
    top, exponents[0], terms[0] = ZERO_EXPONENT, ZERO_EXPONENT, 0.0
    for subset in range(1, 1 << n_outside):
        terms[subset] *= rest.mantissas[np.uint64(unions[subset])]
        exponents[subset] += rest.exponents[np.uint64(unions[subset])]
        top = max(top, exponents[subset])
    for subset in range(1 << n_outside):
        terms[subset] *= compute_power_of_two(exponents[subset] - top)
    return n_outside, top


@inline
def _fold_terms(terms: Floats, half: int) -> float:
    """Add the second `half` terms to the first, and return the second's sum."""
    upper, total = terms[half:], 0.0
    for subset in range(half):
        total += upper[subset]
        terms[subset] += upper[subset]
    return total


@kernel
def _sum_backwards(sums: DagSum, sets: Ints) -> None:
    for inside in sets:
        n_outside, exponent = fill_terms(sums, inside)
        for position in range(n_outside - 1, -1, -1):
            _fold_terms(sums.terms, 1 << position)
        if sums.terms[0] > 0:
            mantissa, shift = math.frexp(sums.terms[0])
            sums.rest.mantissas[inside], sums.rest.exponents[inside] = mantissa, exponent + shift


@inline
def compute_weight_ratio(within: Scaled, child: int, part: int, whole: int) -> float:
    """A_v(part) / A_v(whole)"""
    mantissas, exponents = within.mantissas[child], within.exponents[child]
    part, whole = remove_bit(part, child), remove_bit(whole, child)
    ratio: float = mantissas[part] / mantissas[whole]
    return ratio * compute_power_of_two(exponents[part] - exponents[whole])


@kernel
def _weigh_edges(sums: DagSum, sets: Ints, totals: Floats, closed: Floats, edges: Floats) -> None:
    """Differentiate the sum.

    `totals` are the probabilities that `sets` hold all their ancestors. `closed` accumulates this
    thread's part of that probability for larger sets.
    """
    for index, inside in enumerate(sets):
        if abs(totals[index]) < _NEGLIGIBLE or sums.rest.mantissas[inside] == 0:
            continue
        n_outside, exponent = fill_terms(sums, inside)
        scale = totals[index] / sums.rest.mantissas[inside]
        scale *= compute_power_of_two(exponent - sums.rest.exponents[inside])
        for subset in range(1, 1 << n_outside):
            closed[np.uint64(sums.unions[subset])] += scale * sums.terms[subset]
        for position in range(n_outside - 1, -1, -1):
            child, weight = sums.outside[position], scale * _fold_terms(sums.terms, 1 << position)
            for parent in range(len(edges)):
                if inside >> parent & 1:
                    without = compute_weight_ratio(sums.within, child, inside ^ 1 << parent, inside)
                    edges[child, parent] += weight * (1 - without)
