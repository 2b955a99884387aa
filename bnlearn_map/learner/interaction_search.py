"""Forward selection of a softmax's interaction terms, by score tests as in MARS (Friedman 1991).

Each state is treated as a logistic regression against the others, whose logits stay fixed.
"""

import math
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from bnlearn_map.core.arrays import Bools, Float32s, Floats, Ints
from bnlearn_map.predictor.cpds.interactions import MAX_CONDITIONS

Term: TypeAlias = tuple[int, ...]
"""Sorted indices of conditions. Index i + their number is the negation of condition i."""

_TERM_VARIANCE, _HYPERPRIOR_WEIGHT = 1.5**2, 8.0
"""The terms' prior variance is estimated. This guess at it counts as so many terms."""
_MAX_TERM_VARIANCE = 5.0**2
"""Where a rule separates the states, the estimate grows without bound."""
_INTERCEPT_PRECISION = 1e-3
_PRIOR_EXPONENT = 0.5
"""A term costs this times the log of the number of its size, since many are nearly equal."""
_TESTED_TERMS = 96
_TERMS_PER_ROUND = 6
_MAX_ROUNDS = 12
_MAX_NEWTON_STEPS = 20
_TOLERANCE = 0.02
"""Nats that the next Newton step is expected to gain."""


class Conditions(NamedTuple):
    indicators: Float32s
    """(conditions, rows)"""
    variables: Ints


def pad_terms(terms: list[Term]) -> Ints:
    """Shaped (terms, `MAX_CONDITIONS`). Repeating a condition changes nothing."""
    padded = [(term * MAX_CONDITIONS)[:MAX_CONDITIONS] for term in terms]
    return np.array(padded, np.int64).reshape(-1, MAX_CONDITIONS)


def _add_ridge(gram: Float32s, precisions: Floats | float) -> Floats:
    """A further relative ridge covers the rounding of single precision."""
    matrix = gram.astype(np.float64)
    return matrix + np.diag(precisions + 1e-5 * matrix.diagonal())


class StateRegression:
    """A correction to one state's log odds: its terms, and shifts of the additive coefficients."""

    def __init__(
        self,
        features: Float32s,
        log_odds: Floats,
        is_state: Bools,
        weights: Floats,
        additive_probabilities: Floats,
    ) -> None:
        """`features` start with the intercept's column. `log_odds` include other states' terms."""
        self._features, self._offsets = features, log_odds
        self._is_state, self._weights = is_state, weights
        self._precisions = np.append(_INTERCEPT_PRECISION, np.ones(len(features) - 1))
        self._terms, self._term_precision = slice(len(features), None), 1 / _TERM_VARIANCE
        self.coefficients, self.correction = np.zeros(len(features)), np.zeros(len(weights))
        # The additive fit is the mode, so there the prior's gradient cancels the likelihood's.
        residuals = weights * (is_state - additive_probabilities)
        self._prior_gradient = -(features @ residuals.astype(np.float32)).astype(np.float64)

    def add_terms(self, indicators: Float32s) -> None:
        """Refit all coefficients with more terms, and the terms' prior variance (MacKay 1992)."""
        zeros, self._features = np.zeros(len(indicators)), np.vstack([self._features, indicators])
        self._precisions = np.append(self._precisions, zeros + self._term_precision)
        self._prior_gradient = np.append(self._prior_gradient, zeros)
        self.coefficients = np.append(self.coefficients, zeros)
        self._find_mode()
        if len(indicators):
            variances = np.linalg.inv(self._hessian).diagonal()[self._terms]
            degrees = np.sum(1 - self._term_precision * variances) + _HYPERPRIOR_WEIGHT
            amounts = self.coefficients[self._terms]
            squares = amounts @ amounts + _HYPERPRIOR_WEIGHT * _TERM_VARIANCE
            self._term_precision = max(float(degrees / squares), 1 / _MAX_TERM_VARIANCE)
            self._precisions[self._terms] = self._term_precision
            self._find_mode()

    def compute_deviations(self) -> Floats:
        """Of each coefficient, given the others."""
        return np.asarray(self._hessian.diagonal() ** -0.5)

    def select_terms(self, conditions: Conditions, state_count: int) -> list[Term]:
        """Add terms while their Bayes factor exceeds their prior cost."""
        both = np.vstack([conditions.indicators, 1 - conditions.indicators])
        count, terms = len(conditions.variables), list[Term]()
        self.add_terms(both[:0])
        for _ in range(_MAX_ROUNDS):
            self._update_derivatives()
            candidates = self._screen_terms(conditions, both, terms)
            if not candidates:
                break
            padded = pad_terms(candidates)
            indicators = reduce(np.multiply, (both[indices] for indices in padded.T))
            counts = [state_count * count ** len(t) / math.factorial(len(t)) for t in candidates]
            selected = self._test_terms(indicators, _PRIOR_EXPONENT * np.log(counts))
            if not selected:
                break
            terms += [candidates[index] for index in selected]
            self.add_terms(indicators[selected])
        return terms

    def compute_gain(self) -> float:
        """In log likelihood, from the correction."""
        return self._compute_loss(self._offsets) - self._compute_loss(
            self._offsets + self.correction
        )

    def _find_mode(self) -> None:
        """By Newton's method."""
        for _ in range(_MAX_NEWTON_STEPS):
            gradient = self._update_derivatives()
            step = np.linalg.solve(self._hessian, gradient)
            change, before = step.astype(np.float32) @ self._features, self._compute_objective()
            self.coefficients, self.correction = self.coefficients + step, self.correction + change
            if step @ gradient < 2 * _TOLERANCE:
                break
            while self._compute_objective() < before and step @ gradient > _TOLERANCE:
                step, change = step / 2, change / 2
                self.coefficients -= step
                self.correction -= change

    def _compute_loss(self, log_odds: Floats) -> float:
        logits = log_odds.astype(np.float32)
        losses = np.maximum(logits, 0) - logits * self._is_state + np.log1p(np.exp(-abs(logits)))
        return float(self._weights @ losses)

    def _compute_objective(self) -> float:
        prior_slopes = self._prior_gradient - self._precisions * self.coefficients / 2
        loss = self._compute_loss(self._offsets + self.correction)
        return float(prior_slopes @ self.coefficients) - loss

    def _update_derivatives(self) -> Floats:
        """Returns the gradient of the log posterior."""
        probabilities = expit(self._offsets + self.correction)
        self._residuals = (self._weights * (self._is_state - probabilities)).astype(np.float32)
        self._variances = (self._weights * probabilities * (1 - probabilities)).astype(np.float32)
        scaled = self._features * np.sqrt(self._variances)
        self._hessian = _add_ridge(scaled @ scaled.T, self._precisions)
        prior_gradient = self._prior_gradient - self._precisions * self.coefficients
        return np.asarray(self._features @ self._residuals + prior_gradient)

    def _screen_terms(
        self, conditions: Conditions, both: Float32s, terms: list[Term]
    ) -> list[Term]:
        """Those whose last condition best splits the residuals in the rows of the others."""
        indicators, variables = conditions
        count, extensible = len(variables), [t for t in terms if 1 < len(t) < MAX_CONDITIONS]
        ones = np.ones_like(self._residuals)
        rows = np.vstack([ones, indicators, *(both[list(t)].prod(axis=0) for t in extensible)])
        sums = np.array(
            [(rows * v) @ rows[: count + 1].T for v in (self._residuals, self._variances)]
        )
        sums = np.concatenate([sums, sums[:, :1] - sums[:, 1 : count + 1]], axis=1).astype(float)
        singles = [(index,) for index in range(2 * count)]
        bases: list[Term] = [(), *singles[:count], *extensible, *singles[count:]]
        sums[1] = sums[1].clip(min=0)  # differences in single precision can be negative
        (totals, total_variances), (parts, variances) = sums[..., :1], sums[..., 1:]
        fractions = (variances / total_variances.clip(min=1e-9)).clip(0, 1)
        precisions = variances * (1 - fractions) + self._term_precision
        gains = (parts - totals * fractions) ** 2 / precisions
        for slot in range(MAX_CONDITIONS - 1):  # a term has each variable once
            used = np.array([variables[b[slot] % count] if len(b) > slot else -1 for b in bases])
            gains[used[:, None] == variables] = 0.0
        best = np.argsort(-gains.round(2), axis=None, kind="stable")[:_TESTED_TERMS]
        found = (
            tuple(sorted((*bases[index // count], index % count + negation)))
            for index in best[gains.flat[best] > 1].tolist()
            for negation in (0, count)
        )
        return [term for term in dict.fromkeys(found) if term not in terms][:_TESTED_TERMS]

    def _test_terms(self, indicators: Float32s, costs: Floats) -> list[int]:
        """Select greedily by Laplace's approximation, given the features and earlier selections."""
        weighted = indicators * self._variances
        products = self._features @ weighted.T
        prior = self._term_precision
        information = _add_ridge(weighted @ indicators.T, prior)
        information -= products.T @ np.linalg.solve(self._hessian, products)
        scores, selected = (indicators @ self._residuals).astype(np.float64), list[int]()
        for _ in range(_TERMS_PER_ROUND):
            precisions = information.diagonal().clip(min=prior)
            gains = (scores**2 / precisions - np.log(precisions / prior)) / 2 - costs
            gains[selected] = 0.0
            best = int(gains.round(2).argmax())
            if gains[best] <= 0:
                break
            selected.append(best)
            slopes = information[best] / precisions[best]
            scores = scores - slopes * scores[best]
            information = information - np.outer(slopes, information[best])
        return selected
