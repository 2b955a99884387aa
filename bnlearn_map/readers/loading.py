"""The user's data argument as a DataFrame."""

import os
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions


class ArrowStream(Protocol):
    """A table of any library that exports Arrow data, such as Polars, PyArrow or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = pd.DataFrame | ArrowStream | NDArray[Any] | str | os.PathLike[str]


def load_frame(
    data: Data, options: TableOptions, n_jobs: int = -1
) -> tuple[pd.DataFrame, list[Note]]:
    """A table as a DataFrame, with the notes on reading it if it is a file."""
    if isinstance(data, pd.DataFrame):
        return data, []
    if isinstance(data, str | os.PathLike):
        from bnlearn_map.readers.reader import read_table  # a DataFrame needs none of its imports

        return read_table(data, options, n_jobs)
    if isinstance(data, np.ndarray):
        return _convert_array(data), []
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        return _convert_arrow_stream(data), []
    raise InputError(
        "The data must be a DataFrame, a Polars or Arrow table, a NumPy array or a path, "
        f"not {type(data).__name__}."
    )


def get_source_path(data: Data) -> str | None:
    """None for a table in memory and for standard input."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) and data != "-" else None


def _convert_array(array: NDArray[Any]) -> pd.DataFrame:
    """Columns are named 0, 1, ..., or by the fields of a structured array."""
    if array.ndim != (1 if array.dtype.names else 2):
        raise InputError(f"An array must have the shape (rows, columns), not {array.shape}.")
    return pd.DataFrame(array).infer_objects()


def _convert_arrow_stream(data: ArrowStream) -> pd.DataFrame:
    import pyarrow

    from bnlearn_map.readers.parquet import convert_arrow_table

    try:
        return convert_arrow_table(pyarrow.table(data))
    except pyarrow.ArrowException as error:
        raise InputError(f"Cannot read the {type(data).__name__} as a table: {error}.") from error
