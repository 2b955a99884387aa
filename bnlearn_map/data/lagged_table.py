"""The variables and the training rows of a table with lags."""

from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import structs

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.checks import to_plain_name
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import get_column_arrays
from bnlearn_map.data.limits import check_size
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.rows import resolve_column_name
from bnlearn_map.data.schema import Schema, build_schema, join_cells
from bnlearn_map.data.series import (
    SeriesFormat,
    Timeline,
    find_history_rows,
    find_recent_rows,
    format_lagged_name,
    infer_step,
    read_timeline,
    split_lagged_name,
)


def read_series(frame: pd.DataFrame, options: TableOptions) -> tuple[SeriesFormat, Timeline]:
    """The format and the timeline that the options `time`, `group` and `lags` describe."""
    arrays = get_column_arrays(frame)
    time, group = (
        None if name is None else resolve_column_name(name, arrays, format_option(role))
        for role, name in (("time", options.time), ("group", options.group))
    )
    timeline, date_format = read_timeline(arrays, time, group)
    step, skips_weekends = infer_step(timeline, date_format is not None)
    names = to_plain_name(time), to_plain_name(group)
    return SeriesFormat(*names, step, date_format, skips_weekends, options.lag_count), timeline


def add_lagged_variables(
    schema: Schema, frame: pd.DataFrame, series: SeriesFormat, timeline: Timeline
) -> Schema:
    """A copy of each variable for each lag, unless it is constant within every group."""
    cells = join_cells(schema.encode(frame, warn=False), schema.encode_values(frame))
    by_group = pd.DataFrame(cells.T).groupby(timeline.groups)
    varies = (by_group.max() > by_group.min()).any().to_numpy()
    variables = [schema.columns[index] for index in schema.file_order]
    copies = [
        replace(schema.columns[index], name=format_lagged_name(schema.names[index], lag))
        for lag in range(1, series.lags + 1)
        for index in schema.file_order
        if varies[index]
    ]
    check_size(len(frame), len(variables) + len(copies), "With its lagged copies, the table")
    for name in frame.columns.tolist():
        base, lag = split_lagged_name(name)
        if 0 < lag <= series.lags and schema.find(base) is not None:
            raise InputError(f"Column {name!r} has the name of a lagged copy. Rename it.")
    extended = build_schema([*variables, *copies], schema.excluded)
    rows = find_recent_rows(timeline, series)
    recent_cells = tuple(
        tuple(_find_typical_cell(cells[index, own[own >= 0]], v.is_numeric) for own in rows.T)
        for index, v in zip(schema.file_order, variables, strict=True)
    )
    series = structs.replace(series, recent_cells=recent_cells)
    return replace(extended, series=series, n_source_columns=schema.n_source_columns)


def _find_typical_cell(cells: Floats, is_numeric: bool) -> float | None:
    known = cells[~np.isnan(cells)]
    if not len(known):
        return None
    return float(np.median(known) if is_numeric else np.bincount(known.astype(np.int64)).argmax())


def select_complete_rows(
    counts: Ints, series: SeriesFormat, timeline: Timeline
) -> tuple[Ints, list[Note]]:
    """`counts`, set to 0 for the rows that lack a predecessor, and a note on them."""
    complete_counts = counts * (find_history_rows(timeline, series)[-1] >= 0)
    steps = f"{series.lags} earlier step{'s' * (series.lags > 1)}"
    order = "in the given order" if series.time is None else f"by {series.time}"
    order += "" if series.group is None else f" within each {series.group}"
    if not complete_counts.any():
        raise InputError(
            f"No row has {steps} {order}. Lower {format_option('lags')}; or, if the times are "
            f"irregular, sort the rows and omit {format_option('time')}."
        )
    count = int(counts.sum() - complete_counts.sum())
    text = (
        f"The rows form a time series {order}, and each may depend on {steps}. Rows at a start, "
        f"after a gap or without a time ({count:,}) are not modelled, except as history. "
        f"For independent rows, set {format_option('lags')} to 0."
    )
    return complete_counts, [Note(None, "series", text, steps, "lags")]
