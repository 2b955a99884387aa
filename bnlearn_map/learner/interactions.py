"""Adding interaction terms to fitted softmax CPDs.

A mixture has many similar families for each child. Terms are selected for a few, and the others
refit the terms that their parents allow.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import logsumexp, softmax

from bnlearn_map.core.arrays import Floats
from bnlearn_map.graphs.dag import Family
from bnlearn_map.learner.interaction_search import Conditions, StateRegression, pad_terms
from bnlearn_map.predictor.cpds.interactions import (
    FIELD_COUNT,
    IS_NEGATED,
    UNBOUNDED,
    VARIABLE,
    Interactions,
    check_conditions,
)
from bnlearn_map.predictor.cpds.regression import Features, SoftmaxCpd
from bnlearn_map.scoring.regression.basis import compute_quantile_levels
from bnlearn_map.scoring.regression.design import Design

_MAX_ROWS = 2**15
_MAX_STATES = 8
"""Only the most frequent states of a child get terms."""
_CONDITIONS_PER_VARIABLE, _CONDITIONS_PER_FAMILY = 24, 160
_MAX_SELECTIONS, _CELL_BUDGET = 4, 2**18
"""Varied terms average well, so a child gets as many selections as the table's cells allow."""
_EXTRA_SELECTIONS, _MIN_SHARED_PARENTS = 2, 2 / 3
"""It gets more for families that share less than this fraction of their parents with any other."""


class InteractionFitter:
    def __init__(self, design: Design, features: Features, imputation_count: int) -> None:
        self._design, dataset = design, design.dataset
        self._sample = slice(None, None, -(-len(dataset.weights) // _MAX_ROWS))
        self._weights = design.weights[:, self._sample] / imputation_count
        self._positions = list(dataset.codes[: design.first_numeric, self._sample])
        for variable, values in enumerate(dataset.values, start=design.first_numeric):
            self._positions.append(
                features.scales[variable].compute_positions(values[self._sample])
            )
        self._get_conditions = cache(self._list_conditions)
        self._fitted: dict[tuple[Family, Family], SoftmaxCpd] = {}
        """By family, and by the family whose terms it has."""

    def extend_cpds(self, cpds: Iterable[SoftmaxCpd]) -> list[SoftmaxCpd]:
        """The most probable families come first in `cpds`."""
        sources: dict[int, list[SoftmaxCpd]] = {}
        cell_count = self._weights.shape[1] * self._design.first_numeric
        extended, limit = [], min(max(_CELL_BUDGET // cell_count, 1), _MAX_SELECTIONS)
        for cpd in cpds:
            own, parents = sources.setdefault(cpd.child, []), set(cpd.parents)
            source = max(own, key=lambda other: len(parents & {*other.parents}), default=None)
            shared_count = len(parents & {*source.parents}) if source else 0
            is_unlike = shared_count < _MIN_SHARED_PARENTS * len(parents)
            if len(parents) > 1 and len(own) < limit + _EXTRA_SELECTIONS * is_unlike:
                own.append(cpd := self._get_extended(cpd, cpd))
            elif source and source.interactions:
                cpd = self._get_extended(cpd, source)
            extended.append(cpd)
        return extended

    def _get_extended(self, cpd: SoftmaxCpd, source: SoftmaxCpd) -> SoftmaxCpd:
        key = (cpd.child, cpd.parents), (source.child, source.parents)
        if key not in self._fitted:
            self._fitted[key] = self._fit_terms(cpd, source.interactions)
        return self._fitted[key]

    def _fit_terms(self, cpd: SoftmaxCpd, given: Interactions | None) -> SoftmaxCpd:
        """With no `given` terms, they are selected."""
        design, codes = self._design, self._positions[cpd.child]
        weights = self._weights[design.dataset.mask_indices[cpd.child]]
        columns = design.list_columns(cpd.parents, np.diff(design.offsets))
        centred = design.features[columns, self._sample] - design.moments[0][0, columns, None]
        features = np.vstack([np.ones(len(codes)), centred], dtype=np.float32)
        logits = cpd.intercepts[:, None] + cpd.coefficients.T @ centred
        additive = softmax(logits, axis=0)
        shifts, terms = np.zeros((len(features), len(logits))), []
        counts = np.bincount(codes, weights, len(logits))
        states = [1] if len(logits) == 2 else np.argsort(-counts, kind="stable")[:_MAX_STATES]
        for state in states:
            if given is not None:
                is_allowed = np.isin(given.conditions[..., VARIABLE], cpd.parents).all(axis=1)
                conditions = given.conditions[is_allowed & (given.states == state)]
                if not len(conditions):
                    continue
            others = np.delete(logits, state, axis=0)
            log_odds = logits[state] - (
                others[0] if len(others) == 1 else logsumexp(others, axis=0)
            )
            regression = StateRegression(
                features, log_odds, codes == state, weights, additive[state]
            )
            if given is None:
                conditions = self._select_terms(regression, cpd.parents, len(states))
            else:
                indicators = [check_conditions(term, self._positions) for term in conditions]
                regression.add_terms(np.array(indicators, np.float32))
            # With very large weights the additive fit may stop short of its mode, which misleads.
            if not len(conditions) or regression.compute_gain() <= 0:
                continue
            logits[state] += regression.correction
            shifts[:, state], effects = np.split(regression.coefficients, [len(features)])
            deviations = regression.compute_deviations()[len(features) :]
            terms.append((conditions, np.full(len(effects), state), effects, deviations))
        if not terms:
            return cpd
        fields = [*map(np.concatenate, zip(*terms, strict=True)), -shifts[1:]]
        return replace(
            cpd,
            intercepts=cpd.intercepts + shifts[0],
            coefficients=cpd.coefficients + shifts[1:],
            interactions=Interactions(*fields),
        )

    def _select_terms(
        self, regression: StateRegression, parents: tuple[int, ...], state_count: int
    ) -> Floats:
        """Shaped like `Interactions.conditions`."""
        limit = _CONDITIONS_PER_VARIABLE
        while sum(len(self._get_conditions(v, limit)) for v in parents) > _CONDITIONS_PER_FAMILY:
            limit = limit * 3 // 4
        conditions = np.vstack([self._get_conditions(parent, limit) for parent in parents])
        indicators = [check_conditions(own[None], self._positions) for own in conditions]
        variables = conditions[:, VARIABLE].astype(np.int64)
        rows = np.array(indicators, np.float32).reshape(len(conditions), self._weights.shape[1])
        terms = regression.select_terms(Conditions(rows, variables), state_count)
        both = np.vstack([conditions, conditions + np.eye(FIELD_COUNT)[IS_NEGATED]])
        return np.asarray(both[pad_terms(terms)])

    def _list_conditions(self, variable: int, limit: int) -> Floats:
        """Thresholds at quantiles, or the most frequent states."""
        basis = self._design.bases[variable]
        distinct, inverse = np.unique(self._positions[variable], return_inverse=True)
        counts = np.bincount(inverse, self._weights[0])
        if basis.linear_count > 1:
            states = distinct[np.argsort(-counts, kind="stable")[:limit]]
            lower, upper = states - 0.5, states + 0.5
        else:
            lower = (distinct[:-1] + distinct[1:]) / 2
            if len(lower) > limit:
                levels = compute_quantile_levels(limit)
                ranks = np.searchsorted(np.cumsum(counts[:-2]), levels * counts.sum())
                lower = lower[np.unique(ranks)]
            upper = np.full(len(lower), UNBOUNDED)
        return np.column_stack([np.full(len(lower), variable), lower, upper, np.zeros(len(lower))])
