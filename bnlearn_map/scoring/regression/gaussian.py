"""The local score of a numeric child: a sum of its parents' effects plus Gaussian noise.

With k parents, N rows, and A and the residual sum of squares R as in `least_squares.py`:

    "max"       −N/2 · (ln(2π R / N) + 1)
    "marginal"  ln Γ((ν + k + N − 1) / 2) − ln Γ((ν + k) / 2) − N/2 · ln π − ½ ln N
                − ½ ln det A − (ν + k + N − 1) / 2 · ln(R + 1)

The second is BGe (Kuipers, Moffa and Heckerman 2014) with a unit scale matrix and a flat prior on
the mean. Both add the log Jacobian of the child's transform. Equivalent linear DAGs tie.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints
from bnlearn_map.graphs.dag import Family
from bnlearn_map.graphs.packed import find_parent_index, pack_parents
from bnlearn_map.jit.compiler import get_python_function, inline, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.local_score import (
    ALL_CHANGES,
    FAMILY_ONLY,
    IMPROVING,
    FamilyScores,
    LocalScore,
    ScoreKernel,
    allocate_family_scores,
    offer_score,
)
from bnlearn_map.scoring.regression.design import Design
from bnlearn_map.scoring.regression.least_squares import (
    LeastSquares,
    allocate_least_squares,
    compute_solve_cost,
    solve_changes,
)

PRIOR_DEGREES = 3.0
"""ν, which makes the prior mean of a standardised variable's variance 1."""
_UNSUPPORTED = -1e300
_MIN_RESIDUAL_FRACTION = 1e-8
"""It keeps the score of an exact identity finite, and above rounding error."""


@struct
class _GaussianContext:
    system: LeastSquares
    first_numeric: int
    is_gaussian: Bools
    mask_indices: Ints
    sample_sizes: Floats
    linear_counts: Ints
    column_counts: Ints
    """[numeric child, parent]"""
    log_jacobians: Floats
    root_score: float


class GaussianScore(LocalScore):
    def __init__(
        self, design: Design, is_nonlinear: Bools, is_marginal: bool, scores_all_roots: bool = False
    ) -> None:
        """`is_nonlinear[numeric child, parent]` says whose nonlinear columns a child uses.

        With `scores_all_roots`, the children that are not Gaussian score 0 with no parents.
        """
        self._root_score = 0.0 if scores_all_roots else -math.inf
        self.design, self.ridge = design, float(is_marginal)
        self.is_always_equivalent = not is_nonlinear.any()
        self._column_counts = np.where(is_nonlinear, np.diff(design.offsets), design.linear_counts)
        self._log_jacobians = np.zeros(len(is_nonlinear))
        for index, values in enumerate(design.dataset.values):
            child = design.first_numeric + index
            weights = design.weights[design.dataset.mask_indices[child]]
            log_slopes = design.get_transform(child).compute_log_slopes(values)
            self._log_jacobians[index] = (log_slopes * weights).sum()

    def create_kernel(self, max_parents: int) -> ScoreKernel:
        design = self.design
        context = _GaussianContext(
            allocate_least_squares(design, self.ridge),
            design.first_numeric,
            design.is_gaussian,
            design.dataset.mask_indices,
            design.sample_sizes,
            design.linear_counts,
            self._column_counts,
            self._log_jacobians,
            self._root_score,
        )
        return ScoreKernel(_score_gaussians, context)

    def estimate_cost(self, scope: int) -> float:
        numeric_count, variable_count = self._column_counts.shape
        column_count = 3 * float(self._column_counts.mean())
        sizes = int(self.design.offsets[-1]), variable_count, 3, column_count
        cost = get_python_function(compute_solve_cost)(*sizes, scope)
        return float(cost * numeric_count / variable_count)

    def compute_nonlinear_gains(self, families: Iterable[Family]) -> Iterator[Floats]:
        """For each family: what each other variable gains as a nonlinear, not a linear, parent."""
        all_counts, variable_count = np.diff(self.design.offsets), len(self.design.bases)
        context = replace(self.create_kernel(0).context, column_counts=self._column_counts.copy())
        scores = allocate_family_scores(variable_count, 0.0)
        for child, parents in families:
            counts, results = context.column_counts[child - context.first_numeric], []
            for candidate_counts in (self.design.linear_counts, all_counts):
                counts[:], scores.log_likelihoods[:] = candidate_counts, _UNSUPPORTED
                counts[list(parents)] = all_counts[list(parents)]
                packed = pack_parents([parents], len(parents))[0]
                _score_gaussians(context, child, packed, ALL_CHANGES, scores)
                results.append(scores.log_likelihoods.copy())
            yield results[1] - results[0]

    def find_fixed_pairs(self) -> Bools:
        return self.design.find_fixed_pairs()


@kernel
def _score_gaussians(
    context: _GaussianContext, child: int, parents: Int32s, scope: int, scores: FamilyScores
) -> int:
    if not context.is_gaussian[child]:
        offer_score(scores, child, -math.inf if parents[0] else context.root_score, 0.0, True)
        return 0
    system, mask = context.system, context.mask_indices[child]
    counts, own = context.column_counts[child - context.first_numeric], system.offsets[child]
    sample_size, total = context.sample_sizes[mask], system.grams[mask, own, own] + system.ridge
    solve_changes(system, (mask, 1.0, system.grams[mask, own]), child, parents, counts, scope)
    column_count, is_linear = 0, True
    for parent in parents[1 : parents[0] + 1]:
        column_count += counts[parent]
        is_linear &= counts[parent] == context.linear_counts[parent]
    min_residual = _MIN_RESIDUAL_FRACTION * max(sample_size, 1.0)
    max_residual = math.inf
    if scope == IMPROVING and not system.ridge:  # above it, an addition cannot gain its penalty
        max_residual = total - system.explained[child]
        max_residual *= math.exp(-2 * scores.parameter_penalty / max(sample_size, 1.0))
    constants = (
        _compute_constant(system.ridge, sample_size, parents[0] - 1),
        _compute_constant(system.ridge, sample_size, parents[0]),
        _compute_constant(system.ridge, sample_size, parents[0] + 1),
    )
    for variable in range(len(counts)):
        step = 0 if variable == child else -1 if find_parent_index(parents, variable) else 1
        residual = total - system.explained[variable]
        if (step < 0 and scope == FAMILY_ONLY) or (
            step > 0 and (scope < IMPROVING or residual > max_residual)
        ):
            continue
        exponent = sample_size + system.ridge * (PRIOR_DEGREES + parents[0] + step - 1)
        value = constants[step + 1] + context.log_jacobians[child - context.first_numeric]
        value -= exponent / 2 * math.log(min_residual if residual < min_residual else residual)
        value -= system.ridge / 2 * system.log_determinants[variable]
        offer_score(
            scores, variable, value, 2.0 + column_count + step * counts[variable], is_linear
        )
    return int(compute_solve_cost(system.offsets[-1], len(counts), parents[0], column_count, scope))


@inline
def _compute_constant(ridge: float, sample_size: float, parent_count: int) -> float:
    log_size = math.log(max(sample_size, 1.0))
    if not ridge:
        return -sample_size / 2 * (math.log(2 * math.pi) - log_size + 1)
    degrees = PRIOR_DEGREES + parent_count
    log_ratio = math.lgamma((degrees + sample_size - 1) / 2) - math.lgamma(degrees / 2)
    return log_ratio - sample_size / 2 * math.log(math.pi) - log_size / 2
