"""The evidence for each number of lags, from a sparse linear autoregression.

Each feature is regressed on earlier values of all features by forward selection. A predictor costs
½ ln N, as in BIC, plus the log of the number of variables up to its lag, like an edge by default.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Ints
from bnlearn_map.data.table import Table

MAX_AUTO_LAGS = 12
_MAX_PREDICTORS = 300
_MAX_ROWS = 5000
_MAX_INDICATORS = 4
_MIN_ROWS_PER_LAG = 8
_SERIES_PRIOR_COST = 5.0
"""The log prior odds against any dependence between rows, beyond ln(number of features)."""
_TREND_CORRELATION = 0.99
_MIN_VARIANCE = 1e-6


def build_features(table: Table, max_features: int, max_rows: int | None = None) -> Floats:
    """Shaped (features, rows): winsorized numbers and indicators of frequent states, centred."""
    codes = table.codes[:, :max_rows]
    first_numeric, row_count = len(codes) - len(table.values), codes.shape[1]
    features = []
    for index in np.unique(np.linspace(0, len(codes) - 1, max_features).astype(int)).tolist():
        if (is_known := codes[index] >= 0).any():
            if index >= first_numeric:
                values = table.values[index - first_numeric, :max_rows]
                candidates = [values.clip(*np.quantile(values[is_known], [0.01, 0.99]))]
            else:
                states = np.argsort(-np.bincount(codes[index, is_known]), kind="stable")
                count = min(len(states) - 1, _MAX_INDICATORS)
                candidates = [codes[index] == state for state in states[:count]]
            for values in candidates:
                # Rare values that are adjacent by chance would look like strong evidence.
                varying_count = np.count_nonzero(values[is_known] != np.median(values[is_known]))
                if varying_count >= min(2 * math.sqrt(row_count), row_count / 4):
                    features.append(np.where(is_known, values - values[is_known].mean(), 0.0))
    return np.array(features[:max_features]).reshape(-1, row_count)


def select_lag_count(features: Floats, history: Ints, trend: Floats | None) -> int:
    """The number of lags with the most evidence.

    `history` is shaped (lags + 1, rows), as from `find_history_rows`. With `trend`, each row's
    time, the lags must explain more than a linear trend does.
    """
    feature_count, complete_counts = len(features), (history >= 0).sum(axis=1)
    # All numbers of lags are compared on the same rows, so a lag may not cost most of them.
    min_counts = np.maximum(complete_counts[1] / 2, _MIN_ROWS_PER_LAG * np.arange(len(history)))
    max_lag = int(np.count_nonzero(complete_counts[1:] >= min_counts[1:]))
    max_lag = min(max_lag, max(2, _MAX_PREDICTORS // max(feature_count, 1)))
    if not (max_lag and feature_count):
        return 0
    history = history[: max_lag + 1, history[max_lag] >= 0]
    history = history[:, :: math.ceil(history.shape[1] / _MAX_ROWS)]
    design = np.concatenate([features[:, rows] for rows in history])
    design = _standardize_rows(design)
    if trend is not None:
        [times] = _standardize_rows(trend[history[:1]])
        design -= np.outer(design @ times, times)
    gram = design @ design.T
    evidence = [0.0]
    for lag in range(1, max_lag + 1):
        size = feature_count * (lag + 1)
        gains = (
            _compute_gain(gram[:size, :size], child, feature_count, history.shape[1])
            for child in range(feature_count)
        )
        # Only rows with a complete history gain, and in a panel each lag costs many of them.
        gain = sum(gains) * complete_counts[lag] / complete_counts[1]
        evidence.append(gain - math.log(feature_count * lag) - _SERIES_PRIOR_COST)
    return int(np.argmax(evidence))


def find_linear_trends(features: Floats, times: Floats) -> Bools:
    """The features that are, up to rounding, linear in `times`."""
    is_known = ~np.isnan(times)
    [scores] = _standardize_rows(times[None, is_known])
    is_linear: Bools = abs(_standardize_rows(features[:, is_known]) @ scores) > _TREND_CORRELATION
    return is_linear


def compute_autocorrelations(features: Floats) -> Floats:
    """Of each feature, between adjacent rows."""
    scores = _standardize_rows(features)
    correlations: Floats = (scores[:, 1:] * scores[:, :-1]).sum(axis=1)
    return correlations


def _standardize_rows(matrix: Floats) -> Floats:
    """Each row centred and scaled to a norm of 1, or 0 if it is constant."""
    centred = matrix - matrix.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    scaled: Floats = centred / np.where(norms > 0, norms, 1)
    return scaled


def _compute_gain(gram: Floats, child: int, feature_count: int, row_count: int) -> float:
    """The penalised log likelihood that forward selection adds, by a partial Cholesky factor."""
    lags = np.arange(len(gram)) // feature_count
    costs, total = math.log(row_count) / 2 + np.log(feature_count * (lags + 1)), 0.0
    variances, covariances = gram.diagonal().copy(), gram[child].copy()
    factors = np.empty((0, len(gram)))
    while variances[child] > _MIN_VARIANCE and len(factors) < row_count / _MIN_ROWS_PER_LAG:
        explained = covariances**2 / np.where(variances > _MIN_VARIANCE, variances, np.inf)
        residuals = (variances[child] - explained).clip(min=_MIN_VARIANCE)
        gains = row_count / 2 * np.log(variances[child] / residuals) - costs
        best = feature_count + int(gains[feature_count:].argmax())
        if gains[best] <= 0:
            break
        factor = (gram[best] - factors[:, best] @ factors) / math.sqrt(variances[best])
        factors = np.vstack([factors, factor])
        variances -= factor**2
        covariances -= factor[child] * factor
        total += gains[best]
    return total
