"""Parsing a time column into numbers: seconds for dates, else the column's own numbers."""

import datetime
import re
import warnings
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bnlearn_map.core.arrays import Floats
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import convert_to_list, factorize_column
from bnlearn_map.data.text_format import (
    COMPACT_TIMESTAMP,
    DEFAULT_MISSING_MARKERS,
    is_date,
    normalize_text,
)
from bnlearn_map.data.values import format_number, is_number

SECONDS_PER_DAY = 86_400
_ISO_FORMAT = "ISO8601"
_SCREENED_ROWS = 5
_YEAR_OR_SERIAL = re.compile(r"([12]\d{3}|[2-5]\d{4})(\.\d+)?")
"""A spreadsheet's serial date counts the days since 1900."""
_YEAR_DIGITS = re.compile(r"\d{4}|\d[-/.].+[-/.]\d\d")
_YEAR_NAME = re.compile(r"year|\byr|jahr|jaar|ann[eé]e|\ba[nñ]n?o\b|date|time|period", re.I)
_PERIOD = re.compile(r"[12]\d{3}[-/](0[1-9]|1[0-2])|[a-z]{3,9}[- ][12]\d{3}", re.I)
_QUARTER = re.compile(r"[12]\d{3}-?Q[1-4]")
_NUMERIC_DATE = re.compile(r"\d\d?([-/.])\d\d?\1(\d\d|\d{4})( \d\d?:\d\d)?(:\d\d)?( [AP]M)?")


class AmbiguousDateError(InputError):
    """The dates are valid both day first and month first."""


class Times(NamedTuple):
    values: Floats
    """NaN where missing."""
    date_format: str | None
    """The `pandas.to_datetime` format; None for numbers."""


def _may_hold_times(name: Hashable, dtype: Any) -> bool:
    """A screen for `is_time_column` that reads no cell, since most tables have no such column."""
    if isinstance(dtype, pd.CategoricalDtype):
        labels = dtype.categories.array
        return len(labels) > 2 and _YEAR_DIGITS.search(str(labels[0])) is not None
    return dtype.kind not in "fiub" or _is_year_name(name)


def _is_year_name(name: Hashable) -> bool:
    return _YEAR_NAME.search(str(name).replace("_", " ")) is not None


def is_time_column(name: Hashable, array: Any) -> bool:
    """Whether the first cells are dates; or, under a name such as "year", years or serial dates."""
    if not _may_hold_times(name, array.dtype):
        return False
    if array.dtype.kind in "Mbm":
        return bool(array.dtype.kind == "M")
    is_year_name = _is_year_name(name)
    texts = filter(None, map(_convert_to_text, convert_to_list(array[:_SCREENED_ROWS])))
    matches = [
        is_date(text)
        or _PERIOD.fullmatch(text)
        or (is_year_name and (_YEAR_OR_SERIAL.fullmatch(text) or COMPACT_TIMESTAMP.fullmatch(text)))
        for text in texts
    ]
    return bool(matches) and all(matches)


def parse_times(array: Any, name: Hashable, date_format: str | None = None) -> Times:
    """`date_format` is that of the training rows, which resolves ambiguous dates."""
    if array.dtype.kind == "M":
        timestamps = pd.DatetimeIndex(pd.to_datetime(array))
        if (timestamps.dropna() == timestamps.dropna().normalize()).all():
            timestamps = timestamps.tz_localize(None)  # a date keeps its weekday
        return Times(_convert_to_seconds(pd.to_datetime(timestamps, utc=True)), _ISO_FORMAT)
    cells = factorize_column(array)
    texts = pd.Series(list(map(_convert_to_text, cells.values)), dtype=object)
    known = texts.dropna()
    numbers = pd.to_numeric(known, errors="coerce")
    is_compact = len(known) > 0 and all(map(COMPACT_TIMESTAMP.fullmatch, known))
    if np.isfinite(numbers.astype(float)).all() and not is_compact:
        values, date_format = numbers.to_numpy(np.float64), None
    else:
        values, date_format = _parse_dates(known.tolist(), name, date_format)
    by_value = pd.Series(values, known.index, float).reindex(texts.index)
    return Times(cells.expand_to_rows(by_value, np.nan, np.float64), date_format)


def count_business_days(seconds: Floats) -> Floats:
    """In seconds, on a scale where Monday follows Friday by one day."""
    weeks = np.floor((seconds / SECONDS_PER_DAY + 3) / 7)  # 1970-01-01 was a Thursday
    shifted: Floats = seconds - 2 * SECONDS_PER_DAY * weeks
    return shifted


def _convert_to_text(value: Any) -> str | None:
    if pd.isna(value) is True:
        return None
    if isinstance(value, pd.Period) or (isinstance(value, str) and _QUARTER.fullmatch(value)):
        value = pd.Period(value).start_time
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    text = format_number(float(value)) if is_number(value) else normalize_text(str(value))
    return None if text in DEFAULT_MISSING_MARKERS else text


def _convert_to_seconds(timestamps: Any) -> Floats:
    elapsed = pd.DatetimeIndex(timestamps) - pd.Timestamp(0, unit="s", tz="UTC")
    return elapsed.total_seconds().to_numpy(np.float64)


def _parse_dates(texts: list[str], name: Hashable, known_format: str | None) -> Times:
    """One format must fit all `texts`."""
    for formats in ([known_format or _ISO_FORMAT], [_ISO_FORMAT], _guess_formats(texts[0])):
        results = []
        for date_format in formats:
            with suppress(ValueError, OverflowError):
                parsed = pd.to_datetime(texts, format=date_format, utc=True)
                results.append(Times(_convert_to_seconds(parsed), date_format))
        if len(results) > 1 and (differs := results[0].values != results[1].values).any():
            raise AmbiguousDateError(
                f"The dates in {name!r}, such as {texts[differs.argmax()]!r}, can be read day "
                "first or month first. Write them as YYYY-MM-DD."
            )
        if results:
            return results[0]
    is_invalid = pd.to_datetime(texts, format=formats[0], utc=True, errors="coerce").isna()
    raise InputError(
        f"The time column {name!r} has {texts[is_invalid.argmax()]!r:.60}; it must hold numbers, "
        "or dates in one format such as YYYY-MM-DD."
    )


def _guess_formats(text: str) -> list[str]:
    """The formats that fit `text`: two if its day and month are both numbers before the year."""
    if match := _NUMERIC_DATE.fullmatch(text):  # pandas guesses no two-digit year
        separator, year, minutes, seconds, meridiem = match.groups()
        clock = (" %I:%M" if meridiem else " %H:%M") * bool(minutes) + ":%S" * bool(seconds)
        end = ("%y" if len(year) == 2 else "%Y") + clock + " %p" * bool(meridiem)
        return [separator.join(parts) for parts in (("%m", "%d", end), ("%d", "%m", end))]
    if not re.match(r"\d\d?[-/.]\d", text):
        return ["mixed"]
    with warnings.catch_warnings(action="ignore"):  # of a day above 12 under dayfirst=False
        return [guess_datetime_format(text, dayfirst) or _ISO_FORMAT for dayfirst in (False, True)]
