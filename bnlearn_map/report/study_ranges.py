"""A study's held-out loss relative to its best cell, with the over- and underfitting ranges."""

from itertools import groupby
from typing import Any

import numpy as np

from bnlearn_map.model import StudyResult

_LEFT, _WIDTH, _BOTTOM, _HEIGHT = 52, 300, 180, 140
_DECADES = 3
"""The axis is logarithmic over this range, so the empty graph does not flatten small losses."""


def build_range_chart(study: StudyResult) -> dict[str, Any] | None:
    """The values of `study_ranges.svg`; None for a table without the column `fit`."""
    if "fit" not in study.table:
        return None
    rows = study.table[study.table["likelihood"] == study.best["likelihood"]]
    rows = rows.sort_values("strength")
    loss = rows["log_loss"] if "log_loss" in rows else -rows["heldout_average"]
    excess = np.nan_to_num((loss - loss.min()).to_numpy(np.float64))
    unit, step = (excess.max() or 1) / 10**_DECADES, _WIDTH / len(rows)

    def compute_y(values: Any) -> Any:
        return _BOTTOM - _HEIGHT * np.log1p(values / unit) / np.log1p(10**_DECADES)

    points = _LEFT + step * (np.arange(len(rows)) + 0.5) + 1j * compute_y(excess)
    ranges, left = [], float(_LEFT)
    for fit, cells in groupby(rows["fit"].replace("best", "ties")):
        width = step * len(list(cells))
        ranges.append((fit, left, width))
        left += width
    ticks = [0.0, *(float(f"{unit * 10**power:.1g}") for power in range(1, _DECADES + 1))]
    return {
        "points": points.tolist(),
        "cells": list(zip(points.tolist(), rows["strength"], rows["fit"], strict=True)),
        "label_stride": -(-len(rows) // 10),
        "ranges": ranges,
        "ticks": [(f"{tick:g}", compute_y(tick)) for tick in ticks],
        "ties": [f"{strength:g}" for strength in rows["strength"][rows["fit"] == "ties"]],
        "likelihood": study.best["likelihood"],
    }
