"""Discounting rows that were copied, as by a join or by appending a file twice.

Copies are no evidence, and a table with many parents can memorise them. They are told from true
repeats by a pilot network: in a sparse table most rows are too improbable to occur twice.
"""

import numpy as np

from bnlearn_map.core.arrays import Codes, Floats, Ints
from bnlearn_map.core.progress import Monitor
from bnlearn_map.learner.observations import Observations
from bnlearn_map.learner.pilot import run_pilot, select_pilot_method
from bnlearn_map.options import Options
from bnlearn_map.scoring.categorical.score import TableScore
from bnlearn_map.scoring.dataset import build_dataset, build_row_keys, group_equal_rows, hash_rows

_IMPROBABLE_RATE = 0.05
"""A row is improbable if fewer than this many are expected among the distinct rows."""
_MIN_LOG_BAYES_FACTOR = 10.0
_MIN_EXCESS = 4.0
"""Repeats must be this many times as frequent as expected, since the pilot is not exact."""
_MAX_SATURATED_VARIABLES = 5
"""A full table of so few variables is a plausible network, and it explains any counts."""
_SCREENED_ROWS, _RARE_ROWS = 1500, 150


def discount_copies(observations: Observations, monitor: Monitor) -> Observations:
    """The rows with lower weights; or as they are, if there are no copies."""
    is_narrow = len(observations.codes) <= _MAX_SATURATED_VARIABLES and not len(observations.values)
    if is_narrow or not _has_rare_repeats(observations):
        return observations
    rows = observations.merge_equal_rows()
    rates = len(rows.weights) * np.exp(_compute_log_probabilities(rows, monitor))
    is_improbable = rates < _IMPROBABLE_RATE
    repeated = np.count_nonzero(rows.weights[is_improbable] > 1)
    expected = rates[is_improbable].sum() / 2 + 1 / len(rates)
    if np.average(is_improbable, weights=rows.weights) < 0.5 or repeated < _MIN_EXCESS * expected:
        return rows
    if repeated * np.log(repeated / expected) - repeated + expected < _MIN_LOG_BAYES_FACTOR:
        return rows
    is_repeated = rows.weights[is_improbable][np.argsort(rates[is_improbable], kind="stable")] > 1
    if is_repeated[: len(is_repeated) // 2].sum() < repeated / 4:  # the pilots only underfit
        return rows
    # The improbable rows show how often a row is copied, which applies to the others as well.
    copy_count = rows.weights[is_improbable].mean()
    weights = np.where(is_improbable, 1, np.rint(rows.weights / copy_count).clip(min=1))
    return rows._replace(weights=weights.astype(np.int64))


def _has_rare_repeats(rows: Observations) -> bool:
    """A screen that spares the pilots: whether the rows with the rarest states repeat."""
    sampled, totals = _sample_distinct_rows(rows)
    if np.count_nonzero(totals > 1) < 3:
        return False
    codes = rows.codes.take(sampled, axis=1) + 1
    cells = codes + np.arange(len(codes))[:, None] * (codes.max() + 1)
    log_frequencies = np.log1p(np.bincount(cells.ravel()), dtype=np.float32).take(cells).sum(axis=0)
    rank = min(len(log_frequencies) // 2, _RARE_ROWS)
    is_rare = log_frequencies <= np.partition(log_frequencies, rank)[rank]
    # Copying hits all rows alike, whereas true repeats spare the rare ones.
    return bool(np.mean(totals[is_rare] > 1) > max(0.02, np.mean(totals > 1) / 3))


def _sample_distinct_rows(rows: Observations) -> tuple[Ints, Ints]:
    """Indices and total weights. A sample by hash does not depend on the order of the rows."""
    digests, _ = hash_rows(build_row_keys(rows.codes, None, rows.values[:1]))
    stride = len(digests) // (2 * _SCREENED_ROWS) + 1
    while True:
        indices = np.flatnonzero(digests <= np.uint64((2**64 - 1) // stride))
        firsts, totals, *_ = group_equal_rows(
            digests[indices, None].view(np.int16).T.copy(), rows.weights[indices]
        )
        if len(firsts) >= _SCREENED_ROWS or stride == 1:
            lowest = np.argsort(digests[indices[firsts]])[:_SCREENED_ROWS]
            return indices[firsts[lowest]], totals[lowest]
        stride = -(-stride // 4)


def _compute_log_probabilities(rows: Observations, monitor: Monitor) -> Floats:
    """Under the pilot network that explains a row better. A missing value is a state."""
    codes = np.where(rows.codes < 0, rows.state_counts[:, None], rows.codes).astype(np.int16)
    # Distinct rows hide a dependence that shows only in the counts. So the second pilot sees the
    # counts, with too few parents to memorise the rows.
    log_probabilities = np.maximum(
        _run_row_pilot(codes, rows.weights, False, None, monitor),
        _run_row_pilot(codes, rows.weights, True, 1, monitor),
    )
    for values, bins in zip(rows.values, codes[len(codes) - len(rows.values) :], strict=True):
        value_indices = np.unique(values, return_inverse=True)[1]
        log_probabilities += np.log(np.bincount(value_indices, rows.weights))[value_indices]
        log_probabilities -= _compute_log_counts(bins[None], rows.weights)
    return log_probabilities


def _run_row_pilot(
    codes: Codes, weights: Ints, is_weighted: bool, max_parents: int | None, monitor: Monitor
) -> Floats:
    state_counts = codes.max(axis=1).astype(np.int64).clip(min=1) + 1
    dataset = build_dataset(codes, state_counts, weights if is_weighted else None, None)
    options = Options(
        search=select_pilot_method(len(codes)), max_parents=max_parents, top=1, draws=0, n_jobs=1
    )
    dag, _ = run_pilot([TableScore(dataset, options)], dataset, options, monitor)
    log_probabilities = np.zeros(codes.shape[1])
    for child, parents in enumerate(dag):
        log_probabilities += _compute_log_counts(codes[[*parents, child]], weights)
        log_probabilities -= _compute_log_counts(codes[list(parents)], weights)
    return log_probabilities


def _compute_log_counts(codes: Codes, weights: Ints) -> Floats:
    """For each row, the log of the total weight of the rows that equal it."""
    _, totals, _, group_indices = group_equal_rows(codes, weights)
    log_counts: Floats = np.log(totals)[group_indices]
    return log_counts
