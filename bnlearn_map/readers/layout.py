"""Which rows and columns of a file are the table."""

import re
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.schema import get_default_name
from bnlearn_map.readers.grid import Grid, Row, TextColumn
from bnlearn_map.readers.header import Header, find_header, get_filled_cells, is_value

MAX_GAPS = 200
"""With at most this many gaps, the row after each is tested as the header of another table."""
MAX_FOOTER_LINES = 10
_REMARK = re.compile(r"^[#*©]|^```|: |\S@\S|(\S+ ){4}")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum|summe|gesamt|totaal|totale", re.IGNORECASE)


class Layout(NamedTuple):
    header: Header
    rows: Ints
    notes: list[Note]


def find_table(
    grid: Grid,
    options: TableOptions,
    for_prediction: bool = False,
    has_end: bool = True,
    default_header: bool | None = None,
) -> Layout:
    """With `for_prediction`, a line of only separators is a row of missing values."""
    header = find_header(grid, options.skip_rows or 0, grid.n_rows, options, default_header)
    rows = np.arange(header.first_row, grid.n_rows)
    empty = grid.find_matching_rows(rows, [])
    rows = _remove_rows(rows, empty)
    starts = _find_other_headers(grid, header, rows, empty)
    if starts and options.part is None:
        raise build_multiple_tables_error(grid.where, starts[0])
    parts = [part[number > 0 :] for number, part in enumerate(_split_rows(rows, starts))]
    if isinstance(options.part, int):
        if options.part > len(parts):
            raise InputError(
                f"{format_option('part')} is {options.part}; {grid.where} has {len(parts)}."
            )
        parts = [parts[options.part - 1]]
        if options.part > 1:
            stop = [*starts, grid.n_rows][options.part - 1]
            header = find_header(grid, starts[options.part - 2], stop, options)
            parts = [parts[0][parts[0] >= header.first_row]]
    elif starts and len(grid.find_matching_rows(np.array(starts), header.cells or [])) < len(
        starts
    ):
        raise InputError(
            f"The tables in {grid.where} have different columns. "
            f"Choose one with {format_option('part')}."
        )
    notes = list(header.notes)
    if has_end:
        parts = [_remove_footer(grid, header, part, notes) for part in parts]
    rows = np.concatenate(parts)
    empty_rows = empty if len(header.names) == 1 else empty[grid.columns[1].positions[empty] >= 0]
    if for_prediction and not starts:
        rows = np.sort(np.concatenate([rows, empty_rows]))
    elif len(empty_rows):
        text = f"Skipped {len(empty_rows):,} empty row{'s' * (len(empty_rows) > 1)}."
        notes.append(Note(None, "file", text, f"{len(empty_rows):,} empty rows skipped"))
    check_widths(grid, header, rows)
    return Layout(header, rows, notes + _build_short_row_notes(grid, header, rows))


def build_multiple_tables_error(where: str, row: int) -> InputError:
    return InputError(
        f"{where} has another header at line {row + 1:,}, so it holds more than one table. "
        f"Choose with {format_option('part')}: 1, 2, ..., or 'all' to join them."
    )


def check_widths(grid: Grid, header: Header, rows: Ints, rows_before: int = 0) -> None:
    width = len(header.names)
    too_long = _remove_rows(rows, grid.find_matching_rows(rows, [], start=width))
    if len(too_long):
        raise InputError(
            f"Line {rows_before + too_long[0] + 1:,} of {grid.where} has more cells than the "
            f"{width} of the header. Quote any cell that holds the separator, or see "
            f"{format_option('separator')} and {format_option('skip_rows')}."
        )


def name_columns(grid: Grid, layout: Layout, has_end: bool = True) -> list[str | None]:
    """Each column's name: None for one with neither name nor cells, "" for a row index."""
    names: list[str | None] = []
    for index, name in enumerate(layout.header.names):
        column = grid.columns[index]
        if name or (index == 0 and _is_index(column, layout.rows)):
            names.append(name)
        elif has_end and column.match_texts(layout.rows, [""]).all():
            names.append(None)
        else:
            name = get_default_name(index)
            while name in layout.header.names:
                name += "_"
            names.append(name)
    return names


def _is_index(column: TextColumn, rows: Ints) -> bool:
    return (
        len(column.take_cells(rows).unique()) == len(rows)
        and not column.match_texts(rows, [""]).any()
    )


def _remove_rows(rows: Ints, dropped: Ints) -> Ints:
    """Both are sorted, and `dropped` is among `rows`."""
    if len(dropped) in (0, len(rows)):
        return rows[len(dropped) :]
    return np.delete(rows, np.searchsorted(rows, dropped))


def _split_rows(rows: Ints, starts: list[int]) -> list[Ints]:
    return np.split(rows, np.searchsorted(rows, starts))


def _find_other_headers(grid: Grid, header: Header, rows: Ints, empty: Ints) -> list[int]:
    """The lines that repeat the header, or that follow a gap and hold only new words."""
    starts = (
        set() if header.cells is None else set(grid.find_matching_rows(rows, header.cells).tolist())
    )
    after_gaps = np.unique(np.searchsorted(rows, empty))
    after_gaps = after_gaps[(after_gaps > 0) & (after_gaps < len(rows) - 1)]
    if len(after_gaps) <= MAX_GAPS and header.cells is not None:
        for index in after_gaps:
            candidates = rows[:-1][index : index + 3]  # a title may come first
            lines = zip(candidates.tolist(), grid.get_rows(candidates), strict=True)
            line, row = next(
                ((n, row) for n, row in lines if len(get_filled_cells(row)) > 1), (0, [])
            )
            if row and _is_new_header(grid, header, row, rows[: min(index, 10_000)]):
                starts.add(line)
    return sorted(starts)


def _is_new_header(grid: Grid, header: Header, row: Row, earlier: Ints) -> bool:
    """Whether a row has only new words, also in a column of numbers or of repeated labels."""
    if any(map(is_value, row)):
        return False
    placed = [(index, cell) for index, cell in enumerate(row) if cell]
    if any(grid.columns[index].match_texts(earlier, [cell]).any() for index, cell in placed):
        return False
    above = header.sample[: len(earlier)]
    samples = ([cell for other in above if (cell := other[index])] for index, _ in placed)
    return any(
        cells and (all(map(is_value, cells)) or 2 * len(set(cells)) < len(cells))
        for cells in samples
    )


def _remove_footer(grid: Grid, header: Header, rows: Ints, notes: list[Note]) -> Ints:
    """Drop the remarks and totals at the end of a table, and note each."""
    for _ in range(min(MAX_FOOTER_LINES, len(rows) - 1)):
        (row,) = grid.get_rows(rows[-1:])
        cells = get_filled_cells(row)
        if not cells or len(header.names) == 1:
            break
        is_remark = len(cells) == 1 and _is_remark(row, header, rows[-1] > rows[-2] + 1)
        is_total = _TOTAL.fullmatch(cells[0]) and len(cells) > 1 and all(map(is_value, cells[1:]))
        column = grid.columns[row.index(cells[0])]
        if not (is_remark or is_total) or column.match_texts(rows[:-1], cells[:1]).any():
            break
        what = "totals" if is_total else "remark"
        text = f"Skipped the {what} in line {rows[-1] + 1:,}."
        notes.append(Note(None, "file", text, f"{what} skipped"))
        rows = rows[:-1]
    return rows


def _is_remark(row: Row, header: Header, follows_gap: bool) -> bool:
    """Whether a line of one cell differs from the first column's values, as a data row does not."""
    if not row[0] or is_value(row[0]):
        return False
    first_cells = [other[0] for other in header.sample[:-1] if other[0]]
    is_prose = _REMARK.search(row[0]) and not any(map(_REMARK.search, first_cells[:5]))
    is_among_values = first_cells and all(map(is_value, first_cells))
    return bool(follows_gap or is_prose or (is_among_values and (" " in row[0] or row[1] is None)))


def _build_short_row_notes(grid: Grid, header: Header, rows: Ints) -> list[Note]:
    last_named = max(index for index, name in enumerate(header.names) if name)
    short = rows[grid.columns[last_named].positions[rows] < 0]
    if not len(short) or len(header.names) == 1:
        return []
    text = (
        f"Lines with fewer cells than the header: {len(short):,}, first at line {short[0] + 1:,}. "
        "The cells that they lack at the end count as missing."
    )
    return [Note(None, "file", text, f"{len(short):,} short lines")]
