"""Checks of what users pass in, and of what a saved file holds."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from bnlearn_map.core.errors import InputError


def is_integer_between(value: Any, minimum: float, maximum: float = math.inf) -> bool:
    return isinstance(value, Integral) and _is_number(value, minimum, maximum)


def check_integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    if not is_integer_between(value, minimum, maximum):
        raise InputError(
            f"{name} must be a whole number {_format_range(minimum, maximum)}, not {value!r}.", name
        )
    return int(value)


def check_number(name: str, value: Any, minimum: float, maximum: float = math.inf) -> float:
    if not _is_number(value, minimum, maximum):
        raise InputError(
            f"{name} must be a number {_format_range(minimum, maximum)}, not {value!r}.", name
        )
    return float(value)


def to_list(items: object) -> list[Any]:
    """One name may stand for a list of it, and None for an empty one."""
    if isinstance(items, Iterable) and not isinstance(items, str):
        return list(items)
    return [] if items is None else [items]


def check_condition(condition: object, message: str) -> None:
    """For readers of saved files, which turn the ValueError into a message about the file."""
    if not condition:
        raise ValueError(message)


def _is_number(value: Any, minimum: Any, maximum: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and minimum <= value <= maximum


def _format_range(minimum: float, maximum: float) -> str:
    return (
        f"of at least {minimum:,g}" if maximum == math.inf else f"from {minimum:,g} to {maximum:,g}"
    )


def to_plain_name(name: Any) -> str | int | None:
    """A column's name as JSON and Python source can hold it. A column is also found by its text."""
    if isinstance(name, Integral) and not isinstance(name, bool):
        return int(name)
    return None if name is None else str(name)
