"""Forecasting from a table of earlier rows, under the user's own names."""

from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.checks import check_integer
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.cells import get_column_arrays
from bnlearn_map.data.limits import check_size
from bnlearn_map.data.options import format_option
from bnlearn_map.data.schema import Schema, join_cells
from bnlearn_map.data.series import find_recent_rows, find_series_columns, read_timeline
from bnlearn_map.data.variable import Variable
from bnlearn_map.model import Model
from bnlearn_map.predictor.evidence import encode_evidence

MAX_STEPS = 10_000


def compute_forecast(
    model: Model, history: pd.DataFrame, steps: int, levels: Floats, seed: int, n_jobs: int
) -> pd.DataFrame:
    """A row for each series, step and column. `levels` are the quantiles of the two ends."""
    from bnlearn_map.predictor.forecast import Forecaster  # it alone needs scipy

    check_integer("steps", steps, 1, MAX_STEPS)
    check_integer("seed", seed, 0)
    schema = model.schema
    rows, groups = _find_history_rows(schema, history)
    variables = [schema.columns[index] for index in schema.current_indices]
    check_size(len(rows) * steps, len(variables), "The forecast")
    codes, values, _ = encode_evidence(schema, history)
    cells = np.where(rows < 0, np.nan, join_cells(codes, values)[:, rows])
    dags, weights = [m.dag for m in model.components], [m.weight for m in model.components]
    forecaster = Forecaster(schema, dags, weights, model.get_cpds(), seed)
    forecast = forecaster.forecast_series(cells, steps, levels, n_jobs)
    series, step, column = np.indices(forecast.mean.shape).reshape(3, -1)
    names = pd.Index([variable.name for variable in variables], tupleize_cols=False)
    result = {} if groups is None else {"group": groups.take(series)}
    result |= {"step": step + 1, "column": names.take(column)}
    result |= {name: getattr(forecast, name).ravel() for name in ("mean", "lower", "upper")}
    if not all(variable.is_numeric for variable in variables):
        states = [_decode_states(v, forecast.state[..., i]) for i, v in enumerate(variables)]
        result["state"] = pd.Series(np.stack(states, axis=-1).ravel(), dtype=object)
        result["probability"] = forecast.probability.ravel()
    return pd.DataFrame(result)


def _find_history_rows(schema: Schema, history: pd.DataFrame) -> tuple[Ints, Any]:
    """`find_recent_rows` of `history`, and each series' group if it has a group column."""
    series, arrays = schema.series, get_column_arrays(history)
    if series is None or not schema.lags.any():
        raise InputError(
            "A forecast needs a model with lagged columns, and this one has none. Learn it with "
            f"{format_option('lags')} set to 1 or more."
        )
    if history.empty:
        raise InputError("The history is empty. A forecast starts from its last rows.")
    time, group = find_series_columns(arrays, series)
    if time is None and series.time is not None:
        raise InputError(f"The history lacks the time column {series.time!r}, which orders it.")
    rows = find_recent_rows(read_timeline(arrays, time, group, series.date_format)[0], series)
    if not len(rows):
        missing = " and ".join(repr(name) for name in (time, group) if name is not None)
        raise InputError(f"No row of the history has a value for {missing}.")
    return rows, None if group is None else arrays[group].take(rows[:, -1])


def _decode_states(variable: Variable, codes: Floats) -> Any:
    if variable.is_numeric:
        return np.full(codes.shape, None)
    return np.fromiter(variable.states, object)[codes.astype(np.int64)]
