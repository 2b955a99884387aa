"""Encoded rows, as every query takes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import MISSING, Bools, Codes, Floats, Ints
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.variable import Variable


class Evidence(NamedTuple):
    """The numeric variables are the last ones. Where a value is known, its code is ignored."""

    codes: Codes
    values: Floats
    """(numeric variables, rows); NaN where unknown."""
    intervals: Floats | None = None
    """(2, numeric variables, rows): lower ≤ value < upper for unknown values; may be infinite."""

    @property
    def first_numeric(self) -> int:
        return len(self.codes) - len(self.values)

    def find_unknown_cells(self) -> Bools:
        return np.vstack([self.codes[: self.first_numeric] == MISSING, np.isnan(self.values)])

    def take_rows(self, rows: Ints) -> "Evidence":
        intervals = None if self.intervals is None else self.intervals.take(rows, axis=2)
        return Evidence(self.codes.take(rows, axis=1), self.values.take(rows, axis=1), intervals)

    def hide_variables(self, variables: list[int]) -> "Evidence":
        codes, values = self.codes.copy(), self.values.copy()
        intervals = None if self.intervals is None else self.intervals.copy()
        numeric = [v - self.first_numeric for v in variables if v >= self.first_numeric]
        codes[variables], values[numeric] = MISSING, np.nan
        if intervals is not None:
            intervals[0, numeric], intervals[1, numeric] = -np.inf, np.inf
        return Evidence(codes, values, intervals)

    def hide_unseen(self) -> "Evidence":
        return self._replace(codes=np.maximum(self.codes, np.int16(MISSING)))


def encode_evidence(
    schema: Schema, frame: pd.DataFrame, warn: bool = True, skip_index: int | None = None
) -> Evidence:
    """The variable `skip_index` is left unknown."""
    codes = schema.encode(frame, warn, skip_index)
    if not schema.numeric_variables:
        return Evidence(codes, np.empty((0, len(frame))))
    values = schema.encode_values(frame)
    values[schema.numeric_indices == skip_index] = np.nan
    return build_evidence(schema, codes, values)


def build_evidence(schema: Schema, codes: Codes, values: Floats) -> Evidence:
    """A numeric cell with a code and no value was given as a bin's label: it is an interval."""
    numeric_codes = codes[schema.numeric_indices]
    is_interval = np.isnan(values) & (numeric_codes >= 0)
    if not is_interval.any():
        return Evidence(codes, values)
    intervals = np.stack([np.full(values.shape, -np.inf), np.full(values.shape, np.inf)])
    for index, rows in enumerate(is_interval):
        edges = np.array([-np.inf, *get_cuts(schema.numeric_variables[index]), np.inf])
        bins = numeric_codes[index, rows]
        intervals[0, index, rows], intervals[1, index, rows] = edges[bins], edges[bins + 1]
    return Evidence(codes, values, intervals)


def get_cuts(variable: Variable) -> Floats:
    """The cut points between the variable's bins; none if it has no bins."""
    return np.array(variable.bins.cuts if variable.bins else (), np.float64)
