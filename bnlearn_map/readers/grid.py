"""Every line of a file as cells of text, stored by column and not yet parsed."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise, repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bnlearn_map.core.arrays import Bools, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.limits import MAX_CELL_BYTES, check_size
from bnlearn_map.data.text_format import SPACES, normalize_text

TEXT = pa.string()
REPEATED_TEXT = pa.dictionary(pa.int32(), TEXT)


class TextColumn(NamedTuple):
    """One column's cells. A line that ends before this column has the position -1."""

    values: Any
    """An Arrow array of text."""
    positions: NDArray[Any]
    distinct: bool
    """Whether `values` holds each text once. If not, it has one for each row, in order."""

    @classmethod
    def from_arrow(cls, array: Any) -> "TextColumn":
        """From an Arrow array of `TEXT` or `REPEATED_TEXT`."""
        if array.type == TEXT:
            return cls(array, _get_row_indices(len(array)), False)
        positions = (array.indices.fill_null(-1) if array.null_count else array.indices).to_numpy()
        return cls(array.dictionary, _downcast_positions(positions, len(array.dictionary)), True)

    def take_rows(self, rows: Ints | slice) -> "TextColumn":
        """Those rows, and only the values that they use."""
        if not self.distinct:
            cells = self.values[rows] if isinstance(rows, slice) else self.values.take(rows)
            return TextColumn(cells, _get_row_indices(len(cells)), False)
        positions = self.positions[rows].astype(np.intp)
        used = np.zeros(len(self.values) + 1, np.bool_)
        used[positions] = True
        used[-1] = False
        indices = _downcast_positions(np.cumsum(used) - 1, len(used))
        indices[-1] = -1
        return TextColumn(self.values.filter(used[:-1]), indices.take(positions), True)

    def take_cells(self, rows: Ints | slice) -> Any:
        """An Arrow array, with a null where the line has no such cell."""
        positions = self.positions[rows]
        values = self.values
        if not self.distinct and len(positions):  # to take from chunks, Arrow first joins them all
            first = max(int(positions.min()), 0)
            values = values[first : int(positions.max()) + 1]
            values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
            positions = positions - first
        return values.take(pa.array(positions, mask=positions < 0))

    def match_texts(self, rows: Ints, texts: Collection[str]) -> Bools:
        """Which of `rows` have one of `texts` here, ignoring spaces. An absent cell is empty."""
        few = len(rows) < len(self.values) or not self.distinct
        values = self.take_cells(rows).fill_null("") if few else self.values
        result = pc.is_in(pc.utf8_trim(values, SPACES), pa.array(texts, TEXT))
        flags: Bools = result.to_numpy(zero_copy_only=False)
        return flags if few else np.append(flags, "" in texts).take(self.positions[rows])


Block = list[TextColumn]
Row = list[str | None]


def build_block(rows: Sequence[Sequence[str]], where: str) -> Block:
    check_size(len(rows), max(map(len, rows), default=0), where)
    columns = list(zip_longest(*rows)) or [(None,) * len(rows)]
    return [TextColumn.from_arrow(pa.array(cells, TEXT).dictionary_encode()) for cells in columns]


class Grid:
    def __init__(self, blocks: list[Block], where: str) -> None:
        """Empties `blocks` as it goes, so that the text is never held twice."""
        self.where = where
        lengths = [len(block[0].positions) for block in blocks]
        self.n_rows = sum(lengths)
        width = max(map(len, blocks), default=0)
        check_size(self.n_rows, width, where)
        self.columns = [
            _concatenate_columns(
                [
                    b.pop(0) if b else _build_absent_column(n)
                    for b, n in zip(blocks, lengths, strict=True)
                ]
            )
            for _ in range(width)
        ]
        for column in self.columns:
            large = column.values.nbytes > MAX_CELL_BYTES
            if large and pc.max(pc.binary_length(column.values)).as_py() > MAX_CELL_BYTES:
                raise build_cell_size_error(where)

    def get_rows(self, rows: Ints) -> list[Row]:
        """Normalized cells, with None where a line has ended."""
        columns = (column.take_cells(rows).to_pylist() for column in self.columns)
        return [
            [cell and normalize_text(cell) for cell in row] for row in zip(*columns, strict=True)
        ]

    def find_matching_rows(self, rows: Ints, cells: Sequence[str | None], start: int = 0) -> Ints:
        """Those of `rows` that hold `cells` from column `start` on, and nothing after them."""
        for column, cell in zip(self.columns[start:], chain(cells, repeat(None)), strict=False):
            if not len(rows):
                break
            rows = rows[column.match_texts(rows, [cell or ""])]
        return rows


def build_cell_size_error(where: str) -> InputError:
    return InputError(
        f"{where} has a cell of over {MAX_CELL_BYTES:,} bytes, which is the limit. "
        "Is a quote never closed?"
    )


def _downcast_positions(positions: NDArray[Any], n_values: int) -> NDArray[Any]:
    return positions.astype(np.min_scalar_type(-n_values - 1))


@lru_cache(1)
def _get_row_indices(n_rows: int) -> NDArray[np.int32]:
    """0, 1, 2, ...: one array that the columns share."""
    return np.arange(n_rows, dtype=np.int32)


def _build_absent_column(n_rows: int) -> TextColumn:
    return TextColumn(pa.array([], TEXT), np.full(n_rows, -1, np.int8), True)


def _concatenate_columns(parts: list[TextColumn]) -> TextColumn:
    if not all(part.distinct for part in parts):
        return _concatenate_by_row(parts)
    if len(parts) == 1:
        return parts[0]
    merged = TextColumn.from_arrow(
        pa.concat_arrays([part.values for part in parts]).dictionary_encode()
    )
    bounds = pairwise(accumulate((len(part.values) for part in parts), initial=0))
    absent = np.full(1, -1, merged.positions.dtype)
    positions = [
        np.concatenate([merged.positions[start:stop], absent]).take(part.positions)
        for (start, stop), part in zip(bounds, parts, strict=True)
    ]
    return TextColumn(merged.values, np.concatenate(positions), True)


def _concatenate_by_row(parts: list[TextColumn]) -> TextColumn:
    chunks = [part.take_cells(slice(None)) if part.distinct else part.values for part in parts]
    values = pa.chunked_array(chunks)
    positions = _get_row_indices(len(values))
    if values.null_count:
        positions = np.where(values.is_null().to_numpy(), -1, positions)
        values = pa.chunked_array([c.fill_null("") if c.null_count else c for c in chunks])
    return TextColumn(values, positions, False)
