"""The columns that describe rows: weights and interventions."""

import re
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Bools, Ints
from bnlearn_map.core.errors import InputError, build_unknown_name_error
from bnlearn_map.data.cells import factorize_column, get_column_arrays
from bnlearn_map.data.limits import MAX_TOTAL_WEIGHT
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.text_format import DEFAULT_MISSING_MARKERS, normalize_text


def resolve_column_name(name: object, names: Collection[Hashable], where: str) -> Hashable:
    """The one of `names` that is `name` or has the same text, as 3 and "3" do."""
    if isinstance(name, Hashable) and name in names:
        return name
    for candidate in names:
        if normalize_text(str(candidate)) == normalize_text(str(name)):
            return candidate
    raise build_unknown_name_error("column", name, names, where)


def read_weights(frame: pd.DataFrame, options: TableOptions) -> Ints | None:
    """How often each row occurred, if a column says so."""
    if options.weights is None:
        return None
    array = _get_named_array(frame, options.weights, format_option("weights"))
    cells = factorize_column(array)
    numbers = pd.to_numeric(pd.Series(cells.values, dtype=object).map(str), errors="coerce")
    counts = cells.expand_to_rows(numbers, np.nan, np.float64)
    for invalid, reason in (
        (~np.isfinite(counts), "every row needs a number"),
        (counts < 0, "a count cannot be negative"),
        (counts != np.floor(counts), "a weight counts rows as evidence, so it must be whole"),
    ):
        if invalid.any():
            row = int(invalid.argmax())
            cell = "missing" if pd.isna(array[row]) is True else f"{array[row]!s:.40}"
            raise InputError(
                f"The weight in row {row + 1} of column {options.weights!r} is {cell}: {reason}."
            )
    if counts.sum() > MAX_TOTAL_WEIGHT:
        raise InputError(
            f"The weights in {options.weights!r} add up to more than {MAX_TOTAL_WEIGHT:,}, "
            "which is the limit."
        )
    return counts.astype(np.int64)


def build_intervention_mask(
    frame: pd.DataFrame, schema: Schema, options: TableOptions
) -> Bools | None:
    """Shaped (columns, rows): which cells an intervention set. None if there are none."""
    if options.interventions is None:
        return None
    array = _get_named_array(frame, options.interventions, format_option("interventions"))
    if array.dtype.kind == "O" and not isinstance(array, pd.Categorical):
        listed = [tuple(cell) if _is_collection(cell) else cell for cell in array.tolist()]
        array = pd.Series(listed, dtype=object).array
    cells = factorize_column(array)
    known = dict.fromkeys([*schema.names, *schema.excluded])
    by_value = np.zeros((len(schema.columns), len(cells.values) + 1), np.bool_)
    for index in np.unique(cells.positions[cells.positions >= 0]):
        for name in _split_names(cells.values[index], known):
            name = resolve_column_name(
                name, known, f"the interventions column {options.interventions!r}"
            )
            if name not in schema.excluded:
                by_value[schema.index(name), index] = True
    return by_value.take(cells.positions, axis=1) if by_value.any() else None


def _get_named_array(frame: pd.DataFrame, name: Hashable, where: str) -> Any:
    arrays = get_column_arrays(frame)
    return arrays[resolve_column_name(name, arrays, where)]


def _is_collection(cell: object) -> bool:
    return isinstance(cell, list | set | frozenset | np.ndarray)


def _split_names(cell: Any, known: Collection[Hashable]) -> Iterable[Any]:
    """Text is split only where it is not a name as it stands: at punctuation, then at spaces."""
    if cell in known:
        return [cell]
    if not isinstance(cell, str):
        return cell if isinstance(cell, tuple) else [cell]
    if cell in DEFAULT_MISSING_MARKERS or cell.casefold() in ("none", "-"):
        return []
    for separator in (r"[;|]", ",", r"\+", r"\s"):
        pieces = re.split(separator, cell)
        if len(pieces) > 1:
            return [name for piece in pieces for name in _split_names(normalize_text(piece), known)]
    return [cell]
