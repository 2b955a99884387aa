"""The training rows as small integers."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import MISSING, Bools, Codes, Floats, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import get_column_arrays, is_declared
from bnlearn_map.data.discretization.cuts import optimize_cuts
from bnlearn_map.data.encoding import EncodedColumn, encode_column, get_dtype_name
from bnlearn_map.data.lagged_table import add_lagged_variables, read_series, select_complete_rows
from bnlearn_map.data.limits import check_size
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.rows import build_intervention_mask, read_weights, resolve_column_name
from bnlearn_map.data.schema import Schema, build_schema
from bnlearn_map.data.series import split_lagged_name
from bnlearn_map.data.states import ExcludedColumnError, StateSelector
from bnlearn_map.data.text_format import FILE_METADATA, FileMetadata, TextFormat


@dataclass(frozen=True)
class Table:
    schema: Schema
    codes: Codes
    weights: Ints | None
    """How often each row occurred, at least once; None where each did once."""
    intervened: Bools | None
    notes: list[Note]
    has_missing: bool
    values: Floats
    """Shaped (`schema.numeric_indices`, rows); NaN where missing or infinite."""

    @property
    def rows(self) -> int:
        """The number of rows, each counted as often as it occurred."""
        return self.codes.shape[1] if self.weights is None else int(self.weights.sum())


def encode_table(
    frame: pd.DataFrame,
    options: TableOptions,
    *,
    keep: Iterable[Hashable] = (),
    target: Hashable | None = None,
    counts: Ints | None = None,
    numeric: bool = False,
) -> Table:
    """Choose every column's states from the training rows, and encode those rows.

    `keep` and `target` are never excluded. `counts` replaces the weights column, and rows with
    a count of 0 are left out. With `numeric`, columns that get default bins are `NumericVariable`s.
    """
    check_size(*frame.shape, "The table")
    arrays = get_column_arrays(frame)
    counts = read_weights(frame, options) if counts is None else counts
    training, weights = _select_training_rows(frame, counts)
    excluded = _find_excluded_columns(arrays, options)
    file = frame.attrs.get(FILE_METADATA) or FileMetadata(TextFormat(), options)
    selectors = _create_selectors(arrays, excluded, options, keep, target)
    encoded = {}

    def get_training_array(name: Hashable) -> Any:
        return arrays[name] if training is None else arrays[name].take(training)

    def encode_training_column(selector: StateSelector) -> EncodedColumn:
        return encode_column(get_training_array(selector.name), weights, selector, options)

    for name, selector in selectors.items():
        is_covered = selector.column_bins or selector.bin_count or is_declared(arrays[name])
        selector.numeric = numeric and not is_covered
        decimal = file.decimal_marks.get(name, options.decimal)
        selector.text_format = selector.text_format._replace(
            decimal=decimal, separator=file.text_format.separator
        )
        try:
            encoded[name] = encode_training_column(selector)
        except ExcludedColumnError as reason:
            if selector.is_required:
                raise InputError(f"Column {name!r} is asked for but unusable: {reason}.") from None
            excluded[name], selector.notes = str(reason), [_build_exclusion_note(name, str(reason))]
    for name, cuts in optimize_cuts(encoded, selectors, encode_training_column, weights).items():
        selectors[name] = replace(selectors[name], cuts=cuts, notes=[])
        encoded[name] = encode_training_column(selectors[name])
    notes = [
        _build_exclusion_note(name, reason)
        for name, reason in excluded.items()
        if reason == "ignored"
    ]
    notes += [
        # The quoted labels could be pooled ones.
        note._replace(text=f"{name} has near-duplicate labels, which were {note.kind}.", brief="")
        if each.column.pooled and note.kind in ("merged", "kept apart")
        else note
        for name, each in encoded.items()
        for note in file.column_notes.get(name, ())
    ]
    notes += [note for selector in selectors.values() for note in selector.notes]
    schema, codes = _assemble_schema(list(encoded.values()), excluded)
    intervened = build_intervention_mask(frame, schema, options)
    if intervened is not None and training is not None:
        intervened = intervened.take(training, axis=1)
    has_missing = any(each.has_missing for each in encoded.values())
    values = np.empty((len(schema.numeric_indices), codes.shape[1]))
    for row, variable in zip(values, schema.numeric_variables, strict=True):
        row[:] = variable.encode_values(get_training_array(variable.name))
    table = Table(schema, codes, weights, intervened, notes, has_missing, values)
    return _add_lags(table, frame, options, counts) if options.is_series else table


def _add_lags(
    table: Table, frame: pd.DataFrame, options: TableOptions, counts: Ints | None
) -> Table:
    series, timeline = read_series(frame, options)
    if not series.lags:
        return replace(table, schema=replace(table.schema, series=series))
    counts = np.ones(len(frame), np.int64) if counts is None else counts
    counts, notes = select_complete_rows(counts, series, timeline)
    schema = add_lagged_variables(table.schema, frame, series, timeline)
    rows, weights = np.flatnonzero(counts), _select_training_rows(frame, counts)[1]
    # A row with a count of 0 is history too, and can hold an unseen label.
    codes = schema.encode(frame, warn=False).take(rows, axis=1).clip(min=MISSING)
    values = schema.encode_values(frame).take(rows, axis=1)
    intervened = build_intervention_mask(frame, schema, options)
    intervened = None if intervened is None else intervened.take(rows, axis=1)
    has_missing = bool(codes.min() < 0)
    return Table(schema, codes, weights, intervened, [*notes, *table.notes], has_missing, values)


def _select_training_rows(
    frame: pd.DataFrame, counts: Ints | None
) -> tuple[Ints | None, Ints | None]:
    """The rows with a positive count (None for all), and their weights (None if all are 1)."""
    training = None if counts is None or counts.all() else np.flatnonzero(counts)
    if not len(frame if training is None else training):
        cause = "no rows" if frame.empty else "no rows with a weight above 0"
        raise InputError(f"The table has {cause}.")
    if counts is None or counts.max() == 1:
        return training, None
    return training, counts[counts > 0].astype(np.int64)


def _find_excluded_columns(
    arrays: Mapping[Hashable, Any], options: TableOptions
) -> dict[Hashable, str]:
    reasons = {
        resolve_column_name(name, arrays, format_option("ignore")): "ignored"
        for name in options.ignore
    }
    for role in ("weights", "interventions", "time", "group"):
        if (name := getattr(options, role)) is not None:
            reasons[resolve_column_name(name, arrays, format_option(role))] = f"it holds the {role}"
    return reasons


def _create_selectors(
    arrays: Mapping[Hashable, Any],
    excluded: Mapping[Hashable, str],
    options: TableOptions,
    keep: Iterable[Hashable],
    target: Hashable | None,
) -> dict[Hashable, StateSelector]:
    bin_count = options.bins if isinstance(options.bins, int) else None
    text_format = TextFormat.from_options(options)
    selectors = {
        name: StateSelector(
            name, get_dtype_name(array), text_format, options.blanks is None, bin_count=bin_count
        )
        for name, array in arrays.items()
    }

    def require_column(name: Hashable, where: str, may_be_excluded: bool = False) -> StateSelector:
        name = resolve_column_name(name, arrays, where)
        if name in excluded and not may_be_excluded:
            raise InputError(f"Column {name!r} is in {where}, but is excluded ({excluded[name]}).")
        selectors[name].is_required = True
        return selectors[name]

    for name in keep:
        if options.lag_count and name not in arrays:
            name, _ = split_lagged_name(name)
        require_column(name, "the knowledge or edges")
    if target is not None:
        require_column(target, format_option("target")).target = True
    for name in options.categorical:
        require_column(name, format_option("categorical"), may_be_excluded=True).categorical = True
    for name, labels in (options.ordered or {}).items():
        selector = require_column(name, format_option("ordered"), may_be_excluded=True)
        selector.categorical, selector.label_order = True, labels
    for name, rule in options.bins.items() if isinstance(options.bins, Mapping) else ():
        selector = require_column(name, format_option("bins"), may_be_excluded=True)
        if selector.categorical:
            other = format_option("ordered" if selector.label_order else "categorical")
            raise InputError(f"{name!r} is in both {format_option('bins')} and {other}.")
        selector.column_bins = rule
    return {name: selector for name, selector in selectors.items() if name not in excluded}


def _build_exclusion_note(name: Hashable, reason: str) -> Note:
    text = f"{name} was excluded ({reason})."
    if reason in ("ignored", "all missing"):
        return Note(name, "excluded", text, reason)
    text += (
        f" To use it, name it in {format_option('categorical')} or, if numeric, "
        f"{format_option('bins')}."
    )
    return Note(name, "excluded", text, reason, "categorical")


def _assemble_schema(
    encoded: list[EncodedColumn], excluded: dict[Hashable, str]
) -> tuple[Schema, Codes]:
    if not encoded:
        reasons = [f"{name!r}: {reason}" for name, reason in list(excluded.items())[:5]]
        raise InputError(
            f"The table has no usable column ({'; '.join(reasons) or 'it has none at all'}). "
            f"To use a column as it is, name it in {format_option('categorical')}."
        )
    schema = build_schema([each.column for each in encoded], excluded)
    codes = np.array([encoded[index].codes for index in np.argsort(schema.file_order)], np.int16)
    return schema, codes
