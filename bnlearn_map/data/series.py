"""The order of rows in time: which row precedes which, and the names of lagged copies."""

import re
from collections.abc import Hashable, Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct, structs

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import factorize_column
from bnlearn_map.data.limits import MAX_LAGS
from bnlearn_map.data.options import format_option
from bnlearn_map.data.times import SECONDS_PER_DAY, count_business_days, parse_times
from bnlearn_map.data.values import are_integral, get_sort_key

_STEP_TOLERANCE = 0.25
"""The relative deviation of one step, which admits months, daylight saving time and jitter."""
_RECENT_STEPS = 24
_LAGGED_NAME = re.compile(r"(.*)\[t-([1-9]\d*)\]", re.DOTALL)
_CALENDAR_NAME = re.compile(r"month|quarter|qtr|week|day|hour|minute|season", re.IGNORECASE)


class SeriesFormat(Struct, frozen=True):
    """How rows form series. The field names are the file format."""

    time: str | int | None = None
    """None if the order of the rows is the order in time."""
    group: str | int | None = None
    step: Annotated[float, Meta(gt=0)] = 1.0
    """The time between consecutive rows; in seconds for dates."""
    date_format: str | None = None
    skips_weekends: bool = False
    lags: Annotated[int, Meta(ge=0, le=MAX_LAGS)] = 0
    recent_cells: tuple[tuple[float | None, ...], ...] = ()
    """For each of `Schema.current_indices`, the states or numbers of the last training steps, from
    which the report forecasts. A panel keeps the median or the mode over its groups."""


class Timeline(NamedTuple):
    """The group number and time of each row. Rows without either have a time of NaN."""

    groups: Ints
    times: Floats

    def sort_rows(self) -> Ints:
        """The rows that have a time, by group and then by time."""
        order = np.lexsort((self.times, self.groups))
        return order[~np.isnan(self.times[order])]

    def list_intervals(self) -> tuple[Ints, Ints, Floats]:
        """Each pair of adjacent rows of a group, as (earlier, later, elapsed time)."""
        order = self.sort_rows()
        is_same_group = np.diff(self.groups[order]) == 0
        earlier, later = order[:-1][is_same_group], order[1:][is_same_group]
        return earlier, later, self.times[later] - self.times[earlier]


def format_lagged_name(name: Hashable, lag: int) -> str:
    return f"{name}[t-{lag}]"


def split_lagged_name(name: Hashable) -> tuple[Hashable, int]:
    """("x", 2) for "x[t-2]", and (`name`, 0) for any other name."""
    match = _LAGGED_NAME.fullmatch(name) if isinstance(name, str) else None
    return (match[1], int(match[2])) if match else (name, 0)


def build_timeline(times: Floats | None, groups: Any, row_count: int) -> Timeline:
    """`groups` is a pandas array or None. Without `times`, a group's rows count 0, 1, ..."""
    numbers = np.zeros(row_count, np.int64)
    if groups is not None:
        cells = factorize_column(groups)
        keys = list(map(get_sort_key, cells.values))
        ranks = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
        numbers = cells.expand_to_rows(ranks, -1, np.int64)
    if times is None:
        order, times = np.argsort(numbers, kind="stable"), np.empty(row_count)
        times[order] = np.arange(row_count) - np.searchsorted(numbers[order], numbers[order])
    return Timeline(numbers, np.where(numbers < 0, np.nan, times))


def read_timeline(
    arrays: Mapping[Hashable, Any],
    time: Hashable | None,
    group: Hashable | None,
    date_format: str | None = None,
) -> tuple[Timeline, str | None]:
    """The timeline of the columns `time` and `group`, and the format of its dates."""
    times = None
    if time is not None:
        times, date_format = parse_times(arrays[time], time, date_format)
    row_count = len(next(iter(arrays.values())))
    timeline = build_timeline(times, None if group is None else arrays[group], row_count)
    earlier, later, intervals = timeline.list_intervals()
    if (is_repeat := intervals == 0).any():
        first, second = earlier[is_repeat][0], later[is_repeat][0]
        candidate = find_group_column(arrays, timeline.times)
        raise InputError(
            f"Rows {first + 1:,} and {second + 1:,} have the same {time!r}"
            + ("" if group is None else f" and {group!r}")
            + f" ({arrays[time][first]!s:.40}). "
            + (
                f"Remove the repeats, or name the column that separates the series in "
                f"{format_option('group')}."
                if candidate is None
                else f"If each {candidate!r} is a series, name it in {format_option('group')}."
            )
        )
    return timeline, date_format


def infer_step(timeline: Timeline, has_dates: bool) -> tuple[float, bool]:
    """The median interval, and whether the rows are daily with none on a weekend."""
    intervals = timeline.list_intervals()[2]
    if not len(intervals):
        return 1.0, False
    step = float(np.quantile(intervals, 0.5, method="lower"))
    if not (has_dates and _is_one_step(np.array(step), SECONDS_PER_DAY)):
        return step, False
    days = np.floor(timeline.times[~np.isnan(timeline.times)] / SECONDS_PER_DAY)
    return step, bool(np.is_busday(days.astype(np.int64).astype("datetime64[D]")).all())


def find_history_rows(timeline: Timeline, series: SeriesFormat, rows: Ints | None = None) -> Ints:
    """Shaped (`series.lags` + 1, `rows` or all): the row that is 0, 1, ... steps earlier, or -1."""
    if series.skips_weekends:
        timeline = timeline._replace(times=count_business_days(timeline.times))
    earlier, later, intervals = timeline.list_intervals()
    is_step = _is_one_step(intervals, series.step)
    previous = np.full(len(timeline.times) + 1, -1)  # the extra entry maps -1 to -1
    previous[later[is_step]] = earlier[is_step]
    history = [np.arange(len(timeline.times)) if rows is None else rows]
    for _ in range(series.lags):
        history.append(previous[history[-1]])
    return np.array(history)


def find_recent_rows(timeline: Timeline, series: SeriesFormat) -> Ints:
    """Shaped (groups, steps): each group's last consecutive rows, oldest first, padded with -1."""
    order = timeline.sort_rows()
    last_rows = order[np.diff(timeline.groups[order], append=-1) != 0]
    window = structs.replace(series, lags=max(series.lags, _RECENT_STEPS - 1))
    rows = find_history_rows(timeline, window, last_rows)
    return rows[(rows >= 0).any(axis=1)][::-1].T


def find_series_columns(
    arrays: Mapping[Hashable, Any], series: SeriesFormat
) -> tuple[Hashable | None, Hashable | None]:
    """The names of the time and the group column in `arrays`; None for one that is absent."""
    names = {str(name): name for name in arrays}
    time, group = (None if x is None else names.get(str(x)) for x in (series.time, series.group))
    return time, group


def find_new_history_rows(arrays: Mapping[Hashable, Any], series: SeriesFormat) -> Ints | None:
    """`find_history_rows` of new rows; None if they lack the time column.

    Rows without the group column are one series.
    """
    time, group = find_series_columns(arrays, series)
    if not arrays or (time is None and series.time is not None):
        return None
    return find_history_rows(read_timeline(arrays, time, group, series.date_format)[0], series)


def find_group_column(arrays: Mapping[Hashable, Any], times: Floats) -> Hashable | None:
    """The column within whose values no time repeats and most rows have a predecessor."""
    distinct, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    simultaneous = np.flatnonzero(times == distinct[counts.argmax()])
    best, best_count = None, len(times) / 2 - 1
    for name in sorted(arrays, key=str):
        cells = factorize_column(arrays[name].take(simultaneous))
        is_measurement = arrays[name].dtype.kind == "f" and not are_integral(np.array(cells.values))
        # The months of a year are parts of one series.
        if cells.counts(None).max(initial=0) != 1 or is_measurement or _is_calendar_part(name):
            continue
        intervals = build_timeline(times, arrays[name], len(times)).list_intervals()[2]
        if intervals.all() and len(intervals) > max(best_count, 0):
            best, best_count = name, len(intervals)
    return best


def _is_calendar_part(name: Hashable) -> bool:
    return _CALENDAR_NAME.search(str(name)) is not None


def _is_one_step(intervals: Floats, step: float) -> Any:
    return np.abs(intervals / step - 1) <= _STEP_TOLERANCE
