"""Reading the `given` and `do` arguments. Unlike in rows, an unknown name or value is refused."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import MISSING
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.values import is_number
from bnlearn_map.data.variable import NumericVariable
from bnlearn_map.predictor.evidence_sets import Condition, list_state_conditions

COLLECTION_TYPES = (list, set, frozenset, np.ndarray, pd.Series, pd.Index)


def convert_to_dict(row: object, what: str) -> dict[Any, Any]:
    if not isinstance(row, Mapping | pd.Series):
        raise InputError(f"{what} must be a dict from column to value, not {row!r:.60}.")
    return dict(row.items())


def parse_given(schema: Schema, given: object, targets: Collection[int]) -> dict[int, Condition]:
    """The cells of `targets` are ignored, as are missing values."""
    conditions = {}
    for name, value in convert_to_dict({} if given is None else given, "given").items():
        index = schema.index(name)
        if index not in targets and (condition := _parse_condition(schema, index, value)):
            conditions[index] = condition
    return conditions


def parse_do(schema: Schema, do: object, given: Collection[int]) -> dict[int, Condition]:
    conditions = {}
    for name, value in convert_to_dict({} if do is None else do, "do").items():
        index = schema.index(name)
        if index in given:
            raise InputError(f"{name!r} is set by an intervention, so it cannot also be given.")
        conditions[index] = parse_setting(schema, index, value)
    return conditions


def parse_setting(schema: Schema, index: int, value: object) -> Condition:
    """The one state or number that an intervention sets."""
    condition = _parse_condition(schema, index, value)
    if condition is None or condition.cell is None:
        raise InputError(
            f"An intervention sets {schema.names[index]!r} to one value, not {value!r:.60}."
        )
    return condition


def _parse_condition(schema: Schema, index: int, value: Any) -> Condition | None:
    column = schema.columns[index]
    if isinstance(value, COLLECTION_TYPES):
        if column.is_numeric:
            raise InputError(
                f"{column.name!r} is numeric, so it takes a number or an interval such as "
                "(low, high), not a list."
            )
        states = sorted({column.encode_value(item) for item in value})
        if not states or MISSING in states:
            raise InputError(f"The list of states of {column.name!r} is empty or holds a blank.")
        return Condition(tuple(states))
    if isinstance(value, tuple | pd.Interval) and value not in column.states:
        return _parse_interval(schema, index, value)
    if (code := column.encode_value(value)) == MISSING:
        return None
    if isinstance(column, NumericVariable) and not math.isnan(number := column.parse_value(value)):
        return Condition((), number, number)
    return list_state_conditions(schema, index)[code]


def _parse_interval(schema: Schema, index: int, value: Any) -> Condition:
    """A tuple holds both of its ends, and None is an unbounded end."""
    column, is_tuple = schema.columns[index], isinstance(value, tuple)
    ends = list(value) if is_tuple else [value.left, value.right]
    ends = [end.total_seconds() if hasattr(end, "total_seconds") else end for end in ends]
    if len(ends) != 2 or not all(end is None or is_number(end) for end in ends):
        raise InputError(
            f"An interval of {column.name!r} is (low, high) in numbers, not {value!r:.60}. "
            "Several states go in a list."
        )
    lower = -math.inf if ends[0] is None else float(ends[0])
    upper = math.inf if ends[1] is None else float(ends[1])
    if column.is_numeric and is_tuple and lower == upper and math.isfinite(lower):
        return Condition((), lower, lower)
    if not is_tuple and value.open_left and math.isfinite(lower):
        lower = math.nextafter(lower, math.inf)
    if is_tuple or value.closed_right:
        upper = math.nextafter(upper, math.inf)
    if not lower < upper:
        raise InputError(f"The interval {value!r} of {column.name!r} is empty.")
    if column.is_numeric:
        return Condition((), lower, upper)
    if column.bins is None:
        ranges = {code: (x, x) for code, x in enumerate(column.states) if is_number(x)}
    else:
        ranges = dict(enumerate(zip(column.bins.low, column.bins.high, strict=True)))
    states = [code for code, (low, high) in ranges.items() if lower <= high and low < upper]
    if not states:
        raise InputError(f"No state of {column.name!r} lies in the interval {value!r}.")
    if split := [code for code in states if ranges[code][0] < lower or ranges[code][1] >= upper]:
        raise InputError(
            f"The interval {value!r} splits the bin {column.states[split[0]]} of {column.name!r}. "
            "Give a list of its bins."
        )
    return Condition(tuple(states))
