"""The local scores that the options and the types of the variables call for."""

from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, compute_offsets
from bnlearn_map.options import Options
from bnlearn_map.scoring.categorical.cell_prior import compute_base_measure
from bnlearn_map.scoring.categorical.saturation import compute_root_likelihoods
from bnlearn_map.scoring.categorical.score import TableScore
from bnlearn_map.scoring.dataset import Dataset, count_states, select_categorical, select_own_counts
from bnlearn_map.scoring.local_score import LocalScore
from bnlearn_map.scoring.regression.basis import Basis
from bnlearn_map.scoring.regression.design import Design
from bnlearn_map.scoring.regression.gaussian import GaussianScore
from bnlearn_map.scoring.regression.softmax import SoftmaxScore


class Representation(NamedTuple):
    """How variables enter regressions."""

    bases: list[Basis]
    is_nonlinear: Bools
    """[numeric child, parent]"""
    candidates: Bools | None = None
    """See `LocalScore.candidates`. They restrict softmax CPDs."""


def create_local_scores(
    dataset: Dataset, representation: Representation | None, options: Options, memoize: bool = False
) -> list[LocalScore]:
    """With no `representation`, every family is a table."""
    if representation is None or not options.uses_regression:
        return [TableScore(dataset, options, memoize)]
    design, is_marginal = Design(dataset, representation.bases), options.likelihood == "marginal"
    scores: list[LocalScore] = []
    counts, baselines, is_linear = np.empty(0), np.empty(0), options.cpd == "linear"
    if design.first_numeric:
        categorical = select_categorical(dataset)
        scores.append(TableScore(categorical, options, memoize, 1 if is_linear else None))
        counts, baselines = _compute_baselines(categorical, options)
    # At the maximum likelihood, no softmax fits categorical parents better than their table.
    has_categorical_families = is_marginal or is_linear
    if not design.is_gaussian.all() and (len(dataset.values) or has_categorical_families):
        scores.append(
            SoftmaxScore(
                design,
                counts,
                baselines,
                is_marginal,
                has_categorical_families,
                not is_linear,
                representation.candidates,
            )
        )
    if design.is_gaussian.any():
        scores.append(GaussianScore(design, representation.is_nonlinear, is_marginal))
    return scores


def _compute_baselines(categorical: Dataset, options: Options) -> tuple[Floats, Floats]:
    """The state counts; and each root's score, less its maximum log likelihood."""
    offsets = compute_offsets(categorical.n_states)
    counts = count_states(categorical, offsets)
    own_counts = select_own_counts(categorical, counts)
    if options.likelihood == "max":
        return own_counts, np.zeros(len(categorical.codes))
    ess, base_measure = compute_base_measure(options, counts[0], categorical.n_states)
    marginal = compute_root_likelihoods(own_counts, offsets, ess * base_measure)
    return own_counts, marginal - compute_root_likelihoods(own_counts, offsets, None)
