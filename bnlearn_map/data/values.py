"""Users' values, which may be of any type: their order, and their form in JSON."""

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Floats


def convert_to_python(value: Any) -> Any:
    """A numpy scalar as the Python one."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def are_integral(numbers: Floats) -> bool:
    return all((part == np.floor(part)).all() for part in _split_head(numbers))


def are_integers(numbers: Floats) -> bool:
    """Whether all but the NaNs are integers, small enough for a float to hold every digit."""
    parts = _split_head(numbers)
    return all(((x == np.floor(x)) & (abs(x) < 2**53) | np.isnan(x)).all() for x in parts)


def _split_head(numbers: Floats) -> tuple[Floats, Floats]:
    """A column of fractions nearly always shows one among its first numbers."""
    return numbers[:16], numbers[16:]


def format_number(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def get_sort_key(value: Any) -> tuple[int, Any, str]:
    """Numbers by size, then everything else by its text."""
    if isinstance(value, int | float | Decimal):
        return 0, value, ""
    return 1, str(value), type(value).__name__


def _parse_timestamp(text: str, zone: str | None) -> pd.Timestamp:
    timestamp = pd.Timestamp(text)
    return timestamp if zone is None else timestamp.tz_convert(zone)


def _serialize_timestamp(timestamp: datetime.datetime) -> list[str | None]:
    return [timestamp.isoformat(), getattr(timestamp.tzinfo, "key", None)]


# tag: (type, to a list of simpler values, from those). Subclasses come first.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "float": (float, lambda value: [repr(value)], float),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "tuple": (tuple, list, lambda *items: items),
    "timestamp": (datetime.datetime, _serialize_timestamp, _parse_timestamp),
    "date": (datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda value: [str(pd.Timedelta(value))], pd.Timedelta),
    "period": (pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": (pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
}


def value_to_json(value: Any) -> Any:
    """JSON's own types as they are, known ones as {tag: parts}, and any other as its text."""
    value = convert_to_python(value)
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    for tag, (kind, parts, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {tag: [value_to_json(part) for part in parts(value)]}
    return str(value)


def value_from_json(data: Any) -> Any:
    if data is None or isinstance(data, str | int | float):
        return data
    ((tag, parts),) = data.items()
    return _TAGGED[tag][2](*map(value_from_json, parts))
