"""The local score of a softmax regression, for a categorical child or a sparse one's bins.

It is the child's score with no parents, plus the log likelihood ratio of the regression. Under
"marginal", the coefficients are integrated out by Laplace's method.
"""

import math
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Codes, Floats, Ints, compute_offsets
from bnlearn_map.graphs.dag import Family
from bnlearn_map.graphs.packed import pack_parents
from bnlearn_map.jit.compiler import get_python_function
from bnlearn_map.scoring.local_score import (
    FAMILY_ONLY,
    LocalScore,
    ScoreKernel,
    allocate_family_scores,
)
from bnlearn_map.scoring.regression.basis import Basis, build_nominal_basis, build_ordinal_basis
from bnlearn_map.scoring.regression.design import Design
from bnlearn_map.scoring.regression.least_squares import (
    allocate_least_squares,
)
from bnlearn_map.scoring.regression.softmax_kernel import (
    SoftmaxContext,
    compute_row_cost,
    score_softmax,
)
from bnlearn_map.scoring.regression.softmax_model import (
    BLOCK_ROWS,
    GRADIENT_CHANGES,
    HISTORY,
    PASS_COUNT,
    POINT,
    Softmax,
)

_MAX_CLASS_PAIR_ROWS = 3_000_000
"""A fit costs rows × classes², so on a long table the rarest states share one class."""
_CLASS_COUNT_RANGE = 7, 33
_MAX_LIKELIHOOD_RIDGE = 1e-6
"""It keeps the coefficients finite where the classes are separable."""
_PASSES_PER_CLASS = 3
_MAX_PASSES = 200
_TYPICAL_PASSES = 12
_MIN_COUNT = 1e-6


class _Response(NamedTuple):
    """A child's states, grouped into the classes that the regression tells apart."""

    classes: Ints
    """By state."""
    log_fractions: Floats
    """Each state's part of its class."""
    counts: Floats
    basis: Basis


class SoftmaxFit(NamedTuple):
    intercepts: Floats
    coefficients: Floats
    """(columns, states)"""
    column_counts: Ints
    """By variable; it is meaningful for the parents only."""
    log_likelihood: float
    """The family's score; minus infinity if it is not supported."""


class SoftmaxScore(LocalScore):
    is_always_equivalent = False

    def __init__(
        self,
        design: Design,
        counts: Floats,
        baselines: Floats,
        is_marginal: bool,
        has_categorical_families: bool,
        is_truncated: bool = False,
        candidates: Bools | None = None,
    ) -> None:
        """`counts` and `baselines` are those of the categorical variables.

        Unless `has_categorical_families`, some variable of a family must be numeric. With
        `is_truncated`, a long table's nominal variables are limited to their most frequent states.
        """
        self.design, self._is_marginal, self.candidates = design, is_marginal, candidates
        self._has_categorical_families = has_categorical_families
        self._children, dataset = np.flatnonzero(~design.is_gaussian).tolist(), design.dataset
        limit = np.clip(
            math.isqrt(_MAX_CLASS_PAIR_ROWS // len(dataset.weights)), *_CLASS_COUNT_RANGE
        )
        limit = int(limit if is_truncated else _CLASS_COUNT_RANGE[1])
        # Rare combinations converge slowly, and a search cannot wait for them on a long table.
        self._max_passes = _PASSES_PER_CLASS * limit if is_truncated else _MAX_PASSES
        self._column_counts = np.array([design.linear_counts, np.diff(design.offsets)])
        if is_truncated:
            self._column_counts[:, design.linear_counts >= limit] = limit - 1
        self._responses = {child: _build_response(design, child, limit) for child in self._children}
        self._codes: Codes = np.zeros((max(self._children) + 1, len(dataset.weights)), np.int16)
        sizes, self._baselines = np.zeros((len(design.bases), 3), np.int64), baselines.copy()
        for child, (classes, log_fractions, _, basis) in self._responses.items():
            self._codes[child] = classes.astype(np.int16).take(dataset.codes[child])
            sizes[child] = len(basis.table), basis.linear_count, basis.table.shape[1]
            if child < len(baselines):
                weights = design.weights[dataset.mask_indices[child]]
                self._baselines[child] += (log_fractions.take(dataset.codes[child]) * weights).sum()
        self._state_offsets, self._output_counts = compute_offsets(sizes[:, 0]), sizes[:, 1:].copy()
        self._loadings = np.zeros((self._state_offsets[-1], self._output_counts.max()))
        for child, (*_, basis) in self._responses.items():
            self._loadings[slice(*self._state_offsets[child : child + 2]), : sizes[child, 2]] = (
                basis.table
            )
        self._probabilities = np.concatenate(
            [r.counts / r.counts.sum() for r in self._responses.values()]
        )
        self._weights = design.weights.astype(np.float32)

    def create_kernel(self, max_parents: int) -> ScoreKernel:
        design, variable_count = self.design, len(self.design.bases)
        system = allocate_least_squares(design, 1.0 if self._is_marginal else _MAX_LIKELIHOOD_RIDGE)
        max_states, max_outputs = np.diff(self._state_offsets).max(), self._output_counts.max()
        capacity = len(system.columns)
        model = Softmax(
            system,
            design.features,
            self._codes,
            self._weights,
            design.dataset.mask_indices,
            design.sample_sizes,
            self._state_offsets,
            self._probabilities,
            self._loadings,
            self._max_passes,
            np.zeros(PASS_COUNT + 1, np.int64),
            np.zeros((GRADIENT_CHANGES + HISTORY, max_states + max_outputs * capacity)),
            np.zeros((2, HISTORY)),
            np.empty((max_outputs, capacity, capacity)),
            np.zeros(max_outputs),
            *np.zeros((3, max_outputs, design.offsets[-1])),
            *(np.zeros((rows, BLOCK_ROWS), np.float32) for rows in (max_outputs, max_states, 3)),
        )
        context = SoftmaxContext(
            model,
            self._column_counts[0],
            self._column_counts[1],
            self._output_counts,
            np.diff(design.offsets) > design.linear_counts,
            int(self._has_categorical_families),
            np.zeros((0, 0), np.bool_) if self.candidates is None else self.candidates,
            0.0 if self._is_marginal else math.log(design.sample_sizes[0]) / 2,
            self._baselines,
            design.linear_counts.copy(),
            np.zeros(design.offsets[-1], np.int64),
            np.zeros((2, variable_count)),
        )
        return ScoreKernel(score_softmax, context)

    def estimate_cost(self, scope: int) -> float:
        design, child_count = self.design, len(self._children)
        state_count = self._state_offsets[-1] / child_count
        output_count = self._output_counts[self._children, 0].mean()
        size = 3 * self._column_counts[0].mean()
        screened = 0 if scope == FAMILY_ONLY else self._column_counts[1].sum()
        cost = get_python_function(compute_row_cost)(
            _TYPICAL_PASSES, state_count, output_count, size, screened
        )
        return float(len(design.dataset.weights) * cost * child_count / len(design.bases))

    def find_fixed_pairs(self) -> Bools:
        return self.design.find_fixed_pairs()

    def list_estimated_children(self) -> list[int]:
        return self._children

    def fit_families(self, families: list[Family]) -> list[SoftmaxFit]:
        context, fits = self.create_kernel(0).context, []
        scores = allocate_family_scores(len(self.design.bases), 0.0)
        for child, parents in families:
            scores.log_likelihoods[child] = -math.inf
            score_softmax(
                context, child, pack_parents([parents], len(parents))[0], FAMILY_ONLY, scores
            )
            _, state_count, output_count, size, _ = context.model.sizes
            intercepts, coefficients = np.split(context.model.vectors[POINT].copy(), [state_count])
            loadings = self._loadings[self._state_offsets[child] :][:state_count, :output_count]
            effects = loadings @ coefficients[: output_count * size].reshape(output_count, size)
            value = float(scores.log_likelihoods[child])
            classes, log_fractions, *_ = self._responses[child]
            by_state = intercepts[classes] + log_fractions, effects[classes].T
            fits.append(SoftmaxFit(*by_state, context.column_counts.copy(), value))
        return fits


def _build_response(design: Design, child: int, limit: int) -> _Response:
    dataset, basis = design.dataset, design.bases[child]
    weights, state_count = design.weights[dataset.mask_indices[child]], dataset.n_states[child]
    counts = np.bincount(dataset.codes[child], weights, state_count).astype(np.float64)
    is_ordinal, classes = (
        basis.linear_count < basis.table.shape[1] or basis.is_sparse,
        np.arange(state_count),
    )
    if state_count > limit and not is_ordinal:
        classes = np.argsort(np.argsort(-counts, kind="stable")).clip(max=limit - 1)
        basis = build_nominal_basis(np.bincount(classes, counts).astype(np.float64))
    elif basis.is_sparse:
        basis = build_ordinal_basis(counts)
    class_counts = np.bincount(classes, counts + _MIN_COUNT).astype(np.float64)
    return _Response(
        classes, np.log((counts + _MIN_COUNT) / class_counts[classes]), class_counts, basis
    )
