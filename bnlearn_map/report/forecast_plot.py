"""The report's forecast chart: a panel for each column that holds numbers."""

from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.model import Model

_STEPS, _LEVEL = 8, 0.9
_MAX_PANELS = 12
_LEFT, _WIDTH, _BOTTOM, _HEIGHT = 62, 226, 128, 100


def build_forecast_chart(model: Model) -> dict[str, Any] | None:
    """The values of `forecast.html`; None if the model has no series to continue."""
    schema, series = model.schema, model.schema.series
    if series is None or not series.recent_cells or not schema.lags.any():
        return None
    from bnlearn_map.predictor.forecast import Forecaster, get_state_numbers  # it needs scipy

    history = np.full((len(schema.columns), len(series.recent_cells[0])), np.nan)
    history[schema.current_indices] = np.array(series.recent_cells, np.float64)
    dags, weights = [m.dag for m in model.components], [m.weight for m in model.components]
    forecaster = Forecaster(schema, dags, weights, model.get_cpds(), seed=0)
    levels = np.array([1 - _LEVEL, 1 + _LEVEL]) / 2
    forecast = forecaster.forecast_series(history[:, None], _STEPS, levels, n_jobs=1)
    panels, labels = [], []
    for column, index in enumerate(schema.current_indices.tolist()):
        if schema.is_exogenous[index]:
            continue
        variable, past = schema.columns[index], history[index]
        mean, lower, upper, states, probabilities = (field[0, :, column] for field in forecast)
        if variable.is_numeric:
            panels.append(_build_panel(variable.name, past, mean, lower, upper))
        elif (numbers := get_state_numbers(variable)) is not None:
            past = np.append(numbers[1], np.nan)[np.nan_to_num(past, nan=-1).astype(np.int64)]
            panels.append(_build_panel(variable.name, past, mean, lower, upper))
        else:
            names = [str(variable.states[int(code)]) for code in states]
            labels.append((str(variable.name), list(zip(names, probabilities, strict=True))))
    return {
        "panels": panels[:_MAX_PANELS],
        "labels": labels[:_MAX_PANELS],
        "omitted_count": len(panels[_MAX_PANELS:]) + len(labels[_MAX_PANELS:]),
        "steps": _STEPS,
        "level": _LEVEL,
        "group": series.group,
    }


def _build_panel(
    name: object, past: Floats, mean: Floats, lower: Floats, upper: Floats
) -> dict[str, Any]:
    values = np.concatenate([past, mean, lower, upper])
    low, high = np.nanmin(values), np.nanmax(values)
    xs = np.linspace(_LEFT, _LEFT + _WIDTH, len(past) + len(mean))

    def locate_points(own: Floats, own_xs: Floats) -> list[complex]:
        points = own_xs + 1j * (_BOTTOM - _HEIGHT * (own - low) / (high - low or 1))
        return list(points[~np.isnan(own)])

    def locate_forecast(own: Floats) -> list[complex]:
        return locate_points(np.append(past[-1], own), xs[len(past) - 1 :])

    return {
        "name": str(name),
        "past": locate_points(past, xs[: len(past)]),
        "mean": locate_forecast(mean),
        "band": locate_forecast(upper) + locate_forecast(lower)[::-1],
        "origin": xs[len(past) - 1],
        "ticks": [(_format_tick(low), _BOTTOM), (_format_tick(high), _BOTTOM - _HEIGHT)],
    }


def _format_tick(value: float) -> str:
    """At most 8 characters wide for all but extreme exponents, to fit left of the axis."""
    if 100 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:.3g}".replace("e+0", "e").replace("e-0", "e-")
