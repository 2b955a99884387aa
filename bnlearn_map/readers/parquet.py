"""Parquet files and Arrow tables, whose columns already have types."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow.parquet

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.limits import check_expansion, check_size
from bnlearn_map.readers.source import Source

_LONG_INTEGERS = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
"""With a null these would become floats, and lose digits."""


def read_parquet_frames(source: Source, max_cells: int | None = None) -> Iterator[pd.DataFrame]:
    """The whole table, or one or more chunks of about `max_cells` cells."""
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.OSFile(str(source.path)))
        metadata = file.metadata
        check_size(metadata.num_rows, metadata.num_columns, source.name)
        sizes = (
            metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups)
        )
        check_expansion(source.path.stat().st_size, sum(sizes), source.name)
        if max_cells is None or metadata.num_rows * metadata.num_columns <= max_cells:
            yield convert_arrow_table(file.read())
        else:
            yield from map(
                convert_arrow_table, file.iter_batches(1 + max_cells // metadata.num_columns)
            )
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:  # from pandas' metadata
        raise InputError(f"Cannot read {source.name} as Parquet: {error}.") from error


def convert_arrow_table(table: Any) -> pd.DataFrame:
    """An index that was saved with a name is a column like any other."""
    table.validate(full=True)
    frame: pd.DataFrame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and column.type in _LONG_INTEGERS and name in frame:
            frame[name] = column.to_pandas(types_mapper=_LONG_INTEGERS.get).array
        elif pyarrow.types.is_dictionary(column.type) and name in frame:
            # Dictionary encoding is a storage detail, unless it declares an order or unused states.
            values = frame[name]
            has_unused = table.schema.pandas_metadata and values.nunique() < len(
                values.cat.categories
            )
            if not (column.type.ordered or has_unused):
                frame[name] = pyarrow.array(values).dictionary_decode().to_pandas().array
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame
