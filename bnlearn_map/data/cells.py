"""A DataFrame's column as its distinct values and, for each row, which one it holds."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.values import convert_to_python

FROM_FILE = "read from a file"
"""The name of a Categorical's categories where they only save memory, and declare nothing."""


class FactorizedColumn(NamedTuple):
    values: list[Any]
    positions: NDArray[Any]
    """Each row's index in `values`, or -1 if missing."""

    def counts(self, weights: Ints | None) -> Ints:
        totals = np.bincount(self.positions.astype(np.intp) + 1, weights, len(self.values) + 1)
        return totals[1:].astype(np.int64)

    def expand_to_rows(self, by_value: Iterable[Any], blank: Any, dtype: type) -> NDArray[Any]:
        """For each row, the entry of `by_value` that belongs to its value."""
        return np.array([*by_value, blank], dtype).take(self.positions)


def factorize_column(array: Any) -> FactorizedColumn:
    """Factorize a pandas array. An unhashable cell, such as a list, is replaced by its repr."""
    if isinstance(array, pd.Categorical):
        return FactorizedColumn(convert_to_list(array.dtype.categories.array), array.codes)
    try:
        positions, values = array.factorize()
    except (TypeError, NotImplementedError):
        texts = [cell if isinstance(cell, Hashable) else repr(cell) for cell in array.tolist()]
        positions, values = pd.factorize(np.fromiter(texts, object))
    return FactorizedColumn(convert_to_list(values), positions)


def convert_to_list(array: Any) -> list[Any]:
    """The values of a pandas array as Python's own, not as numpy scalars."""
    values: list[Any]
    if isinstance(array, pd.arrays.ArrowStringArray):
        values = array.__arrow_array__().to_pylist()
        return values
    is_numpy = isinstance(array, pd.arrays.NumpyExtensionArray)
    values = (np.asarray(array) if is_numpy else array).tolist()
    return list(map(convert_to_python, values)) if array.dtype.kind == "O" else values


def convert_to_floats(array: Any) -> Floats:
    """NaN for a missing value, seconds for a duration, and a float32 as its shortest decimal."""
    if array.dtype.name == "float64":  # `to_numpy` would search for NaN to replace it
        return np.asarray(array)
    if array.dtype.kind == "m":
        array = pd.Series(array).dt.total_seconds()
    numbers: Floats = array.to_numpy(np.float64, na_value=np.nan)
    return (
        round_float32(numbers) if array.dtype.kind == "f" and array.dtype.itemsize == 4 else numbers
    )


def round_float32(singles: Floats) -> Floats:
    """0.7 for the 0.699999988 that a float32 holds: seven digits, if they round-trip."""
    with np.errstate(all="ignore"):
        scale = 10 ** (6 - np.floor(np.log10(abs(singles))))
        rounded = np.rint(singles * scale) / scale
    return np.where((scale >= 1) & (rounded.astype(np.float32) == singles), rounded, singles)


def is_declared(array: Any) -> bool:
    """Whether the user has declared the states."""
    return isinstance(array, pd.Categorical) and array.dtype.categories.name != FROM_FILE


def get_column_arrays(frame: pd.DataFrame) -> dict[Hashable, Any]:
    """Each column's pandas array, by name."""
    # The public `items` builds a Series for each column. That takes 15 times as long, which is
    # half the time of scoring 5,000 rows with one network.
    columns = frame._iter_column_arrays()  # type: ignore[operator]
    arrays: dict[Hashable, Any] = {
        name: pd.arrays.NumpyExtensionArray(array) if isinstance(array, np.ndarray) else array
        for name, array in zip(frame.columns.tolist(), columns, strict=True)
    }
    if len(arrays) < frame.shape[1]:
        repeated = frame.columns[frame.columns.duplicated()].tolist()[0]
        raise InputError(f"Two columns are named {repeated!r}. Rename or remove one.")
    return arrays
