"""One column of training rows, from its pandas array to its states and their codes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnlearn_map.core.arrays import MISSING, Floats, Ints
from bnlearn_map.data.cells import (
    FROM_FILE,
    FactorizedColumn,
    convert_to_floats,
    factorize_column,
    is_declared,
)
from bnlearn_map.data.limits import MAX_STATES
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.states import (
    HIGH_CARDINALITY,
    MAX_DISCRETE_VALUES,
    MAX_WORD_STATES,
    ExcludedColumnError,
    StateSelector,
    get_identifier_reason,
    make_unique_label,
)
from bnlearn_map.data.text_format import (
    DEFAULT_MISSING_MARKERS,
    TextFormat,
    are_numbers,
    detect_decimal_mark,
    normalize_text,
    parse_number,
    parse_number_candidates,
)
from bnlearn_map.data.variable import Variable


class EncodedColumn(NamedTuple):
    column: Variable
    codes: NDArray[Any]
    has_missing: bool


def get_dtype_name(array: Any) -> str:
    if isinstance(array, pd.Categorical):
        categories = array.dtype.categories
        if categories.name == FROM_FILE:
            return str(categories.dtype)
        return "ordered" if array.ordered else "category"
    return str(array.dtype.name)


def encode_column(
    array: Any, weights: Ints | None, selector: StateSelector, options: TableOptions
) -> EncodedColumn:
    """Raises ExcludedColumnError for a column that cannot be used."""
    result, text_format = None, selector.text_format
    markers = TextFormat.from_options(options).missing_markers
    if text_format.missing_markers is not markers:  # an earlier pass may have added a sentinel
        text_format = selector.text_format = text_format._replace(missing_markers=markers)
    if is_declared(array):
        if options.blanks is not None:
            array = array.set_categories(
                [c for c in array.categories if not text_format.is_missing_marker(c)]
            )
        result = _encode_declared(array, weights, selector)
    elif array.dtype.kind == "m" or (_may_be_continuous(array) and not text_format.missing_numbers):
        result = _encode_measurements(array, weights, selector)
    column, codes = result or _encode_cells(array, weights, selector, options)
    column.text_format, has_missing = selector.text_format, bool(codes.min() < 0)
    has_words = column.bins is not None and len(column.states) > len(column.bins.typical)
    if column.is_numeric and (has_words or (has_missing and options.missing == "state")):
        selector.numeric, selector.notes = False, []
        return encode_column(array, weights, selector, options)
    if has_missing:
        is_missing = codes < 0
        if is_missing.all():
            raise ExcludedColumnError("all missing")
        count = int(np.count_nonzero(is_missing) if weights is None else weights[is_missing].sum())
        selector.notes.append(_build_missing_note(column, count, options))
        if options.missing == "state":
            states = (
                *column.states,
                make_unique_label("(blank)", [*column.states, *column.pooled]),
            )
            column = replace(column, states=states, blank_is_state=True)
            codes, has_missing = np.where(is_missing, np.int16(column.missing_code), codes), False
    if len(column.states) == 1:
        text = f"{column.name} has one value only, so it is linked to nothing."
        selector.notes.append(Note(column.name, "constant", text, f"{column.states[0]!s:.40}"))
    return EncodedColumn(column, codes, has_missing)


def _may_be_continuous(array: Any) -> bool:
    """Whether these are floats, or integers that range more widely than states do."""
    if array.dtype.kind in "iu":
        numbers = convert_to_floats(array)
        return bool(np.fmax.reduce(numbers) - np.fmin.reduce(numbers) > MAX_STATES)
    return bool(array.dtype.kind == "f")


def _build_missing_note(column: Variable, count: int, options: TableOptions) -> Note:
    parsed_value = "a state of their own" if options.missing == "state" else "unknown"
    text = (
        f"{column.name} is missing in {count:,} row{'s' * (count > 1)}; those cells count as "
        f"{parsed_value}."
    )
    return Note(column.name, "missing", text, f"{count:,}")


def _encode_declared(
    array: "pd.Categorical[Any]", weights: Ints | None, selector: StateSelector
) -> tuple[Variable, NDArray[Any]] | None:
    """A Categorical's own states and codes, unless it has too many or is to be binned."""
    cells = factorize_column(array)
    if len(cells.values) > MAX_STATES or selector.column_bins or selector.label_order:
        return None
    # A column with few states is no identifier, so most columns need no counting.
    if not selector.is_required and get_identifier_reason(len(cells.values), len(cells.values)):
        known = np.count_nonzero(cells.positions >= 0)
        if 2 * len(cells.values) > known:
            counts = cells.counts(weights)
            if reason := get_identifier_reason(int(np.count_nonzero(counts)), int(counts.sum())):
                raise ExcludedColumnError(reason)
    return Variable(selector.name, tuple(cells.values), selector.dtype), cells.positions


def _encode_measurements(
    array: Any, weights: Ints | None, selector: StateSelector
) -> tuple[Variable, NDArray[Any]] | None:
    """Bins for numbers that never become Python objects, since there may be millions."""
    numbers, counts = _count_distinct(convert_to_floats(array), weights)
    if selector.label_order or not selector.needs_bins(numbers, counts):
        return None
    column = selector.build_binned_variable(numbers, counts)
    return column, column.encode(array)


def _count_distinct(numbers: Floats, weights: Ints | None) -> tuple[Floats, Ints]:
    if weights is None:
        ordered = numbers + 0.0  # -0.0 becomes 0.0
        ordered.sort()
        ordered = ordered[: ordered.searchsorted(np.nan)]
        is_boundary = np.ones(len(ordered) + 1, np.bool_)
        np.not_equal(ordered[1:], ordered[:-1], out=is_boundary[1:-1])
        if is_boundary.all():
            return ordered, np.ones(len(ordered), np.int64)
        return ordered[is_boundary[:-1]], np.diff(np.flatnonzero(is_boundary))
    known = ~np.isnan(numbers)
    values, indices = np.unique(numbers[known] + 0.0, return_inverse=True)
    return values, np.bincount(indices, weights[known]).astype(np.int64)


def _encode_cells(
    array: Any, weights: Ints | None, selector: StateSelector, options: TableOptions
) -> tuple[Variable, NDArray[Any]]:
    cells = factorize_column(array)
    counts = cells.counts(weights)
    if len(cells.values) > MAX_STATES and not selector.is_required:
        _refuse_identifiers(cells.values, counts)
    parsed_values = _parse_cell_values(
        cells, counts, selector, options, is_declared_text=isinstance(array, pd.Categorical)
    )
    totals: dict[Any, int] = {}
    for parsed_value, count in zip(parsed_values, counts.tolist(), strict=True):
        if count and parsed_value is not None:
            totals[parsed_value] = totals.get(parsed_value, 0) + count
    column = selector.build_variable(list(totals), np.array(list(totals.values()), np.int64))
    codes = dict(zip(totals, column.encode_list(list(totals)), strict=True))
    return column, cells.expand_to_rows(
        (codes.get(m, MISSING) for m in parsed_values), MISSING, np.int16
    )


def _refuse_identifiers(values: list[Any], counts: Ints) -> None:
    """Exclude an identifier column before its values are parsed one by one, which is slow."""
    labels = (
        value for value in values if isinstance(value, str) and value not in DEFAULT_MISSING_MARKERS
    )
    reason = get_identifier_reason(int(np.count_nonzero(counts)), int(counts.sum()))
    if reason and not are_numbers(filter(None, map(normalize_text, labels)), MAX_WORD_STATES):
        raise ExcludedColumnError(reason)


def _parse_cell_values(
    cells: FactorizedColumn,
    counts: Ints,
    selector: StateSelector,
    options: TableOptions,
    is_declared_text: bool,
) -> list[Any]:
    """The parsed form of each distinct value; None if missing.

    Text is a label unless it is empty, is listed in `blanks`, or is plainly a measurement.
    `is_declared_text` means that the reader or the user has declared the text to be labels.
    """
    values, text_format = cells.values, selector.text_format
    if options.blanks is not None:
        values = [None if text_format.is_missing_marker(value) else value for value in values]
    if is_declared_text and selector.column_bins is None:
        return values
    texts = {
        value: normalize_text(value)
        for value, count in zip(values, counts.tolist(), strict=True)
        if count and isinstance(value, str)
    }
    if not texts:
        return values
    replacements: dict[str, Any] = {value: None for value, text in texts.items() if not text}
    if _are_measurements(list(texts.values()), selector, text_format):
        decimal = (
            detect_decimal_mark(map(parse_number_candidates, texts.values()))
            or text_format.decimal
            or "."
        )
        selector.text_format = text_format._replace(decimal=decimal)
        for value, text in texts.items():
            number = parse_number(text, decimal, selector.name)
            replacements[value] = (
                None if text in text_format.missing_markers else value if number is None else number
            )
    elif options.blanks is None and "?" in texts:
        text = f"{selector.name} has '?' as a state. If it means missing, list it in blanks=."
        selector.notes.append(Note(selector.name, "text kept", text, "'?'", "blanks"))
    return [replacements.get(value, value) for value in values]


def _are_measurements(texts: list[str], selector: StateSelector, text_format: TextFormat) -> bool:
    """Whether texts are numbers: too many for labels, or text only because of a marker."""
    if selector.column_bins is not None:
        return True
    has_marker = not text_format.missing_markers.isdisjoint(texts)
    many = len(texts) > (MAX_DISCRETE_VALUES + 1 if has_marker else HIGH_CARDINALITY)
    if selector.categorical or selector.target or not many:
        return False
    return are_numbers(
        (text for text in texts if text not in text_format.missing_markers), MAX_WORD_STATES
    )
