"""Resolving `lags="auto"`: finding the time and group columns, and the number of lags."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import get_column_arrays
from bnlearn_map.data.lag_evidence import (
    MAX_AUTO_LAGS,
    build_features,
    compute_autocorrelations,
    find_linear_trends,
    select_lag_count,
)
from bnlearn_map.data.lagged_table import read_series
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.series import find_group_column, find_history_rows, split_lagged_name
from bnlearn_map.data.table import Table, encode_table
from bnlearn_map.data.times import AmbiguousDateError, is_time_column, parse_times

_MAX_FEATURES = 300
_SCREENED_FEATURES, _SCREENED_ROWS, _MIN_SCREENED_ROWS = 20, 1000, 30
_STRONG_AUTOCORRELATION = 0.6


def resolve_lags(
    frame: pd.DataFrame,
    options: TableOptions,
    keep: Collection[Hashable] = (),
    target: Hashable | None = None,
) -> tuple[dict[str, Any], list[Note]]:
    """The options that replace `lags="auto"`; none if `frame` is not a series.

    `keep` and `target` are modelled, so they are never taken as the time or the group.
    """
    if options.lags != "auto" or frame.empty:
        return {}, []
    min_lag = get_largest_named_lag(frame, keep)
    if options.time is not None:
        return {"lags": max(min_lag, _select_lags(frame, options, is_detected=False))}, []
    if any(split_lagged_name(name)[1] for name in frame.columns.tolist()):
        return {}, []  # the table holds its own lagged columns
    reserved = [*keep, target, *options.ignore, options.weights, options.interventions]
    excluded = {str(name) for name in [*reserved, options.group] if name is not None}
    states = {str(name) for name in [*options.categorical, *(options.ordered or ())]}
    arrays = {
        name: own for name, own in get_column_arrays(frame).items() if str(name) not in excluded
    }
    names = [
        name
        for name, own in arrays.items()
        if str(name) not in states and is_time_column(name, own)
    ]
    notes: list[Note] = []
    for name in sorted(names, key=str):
        try:
            times, group = parse_times(arrays[name], name).values, options.group
            if group is None and pd.Series(times).dropna().duplicated().any():
                group = find_group_column(arrays, times)
                if group is None:
                    continue
            candidate = replace(options, time=name, group=group)
            lags = max(min_lag, _select_lags(frame, candidate, is_detected=True))
        except AmbiguousDateError as error:
            notes.append(Note(None, "dates", f"{error} They were not used to order the rows."))
        except InputError:
            continue  # the column does not order the rows, and the user did not say it does
        else:
            if lags:
                return {"lags": lags, "time": candidate.time, "group": candidate.group}, []
    if options.group is not None:
        return {"lags": max(min_lag, _select_lags(frame, options, is_detected=False))}, notes
    return {}, notes


def get_largest_named_lag(frame: pd.DataFrame, names: Iterable[Hashable]) -> int:
    """The largest lag of the lagged copies in `names`, or 0."""
    return max((split_lagged_name(name)[1] for name in names if name not in frame), default=0)


def build_autocorrelation_notes(table: Table) -> list[Note]:
    """A note if most columns are strongly correlated between adjacent rows."""
    if table.codes.shape[1] < _MIN_SCREENED_ROWS:
        return []
    codes = table.codes[:: len(table.codes) // _SCREENED_FEATURES + 1, :_SCREENED_ROWS]
    near, far = (
        np.count_nonzero(codes[:, k:] != codes[:, :-k]) / (codes.shape[1] - k)
        for k in (1, codes.shape[1] // 2)
    )
    if near > 0.93 * far:  # adjacent rows differ as often as distant ones, so skip the features
        return []
    features = build_features(table, _SCREENED_FEATURES, _SCREENED_ROWS)
    if not len(features) or np.median(compute_autocorrelations(features)) < _STRONG_AUTOCORRELATION:
        return []
    text = (
        "Adjacent rows are strongly correlated. If the table is only sorted, that is harmless; "
        f"if it is a time series, links may be spurious: set {format_option('lags')} to 1 or more."
    )
    return [Note(None, "row order", text, "autocorrelated", "lags")]


def _select_lags(frame: pd.DataFrame, options: TableOptions, is_detected: bool) -> int:
    """A time column that the user did not name must be regular, and beat a linear trend."""
    series, timeline = read_series(frame, options)
    history = find_history_rows(timeline, structs.replace(series, lags=MAX_AUTO_LAGS))
    if is_detected and np.mean(history[1] >= 0) < 0.5:
        return 0
    counts = np.ones(len(frame), np.int64)
    table = encode_table(frame, options, counts=counts, numeric=True)
    features = build_features(table, _MAX_FEATURES)
    later = np.flatnonzero(history[1] >= 0)
    changes = features[:, later] - features[:, history[1, later]]
    # A group's constant attribute predicts itself, and so does a tenure or a serial number.
    is_trivial = ~changes.any(axis=1)
    if is_detected:
        is_monotone = (changes >= 0).all(axis=1) | (changes <= 0).all(axis=1)
        is_trivial |= is_monotone & find_linear_trends(features, timeline.times)
    features, trend = features[~is_trivial], timeline.times if is_detected else None
    return select_lag_count(features, history[:, timeline.sort_rows()], trend)
