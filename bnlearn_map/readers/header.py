"""Finding the row that names a table's columns."""

import re
from collections import Counter
from statistics import median_high
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.schema import get_default_name
from bnlearn_map.data.text_format import DEFAULT_MISSING_MARKERS, is_date, is_numeral
from bnlearn_map.readers.grid import Grid, Row

HEAD_ROWS = 100
HEAD_CELLS = 100_000
_CENSORED_VALUE = re.compile(r"[<>≤≥]|(n\.?d\.?|b?lo[dq]|bdl|missing|unknown|none)$", re.IGNORECASE)
_UNIT_PLACEHOLDER = re.compile(r"[-–#]+|[(\[].*|units?:?|text|string", re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    """Empty for a column that has no name."""
    cells: Row | None
    """The header's line, if there is one."""
    first_row: int
    sample: list[Row]
    """The first rows of data."""
    notes: list[Note]


def get_filled_cells(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def is_value(cell: str | None) -> bool:
    """Whether a cell is a number or a date, which names seldom are."""
    return bool(cell and (is_numeral(cell) or is_date(cell)))


def find_header(
    grid: Grid, start: int, stop: int, options: TableOptions, default_header: bool | None = None
) -> Header:
    """Of the table in rows `start` to `stop`. `default_header` is the training run's option."""
    head = _read_head(grid, start, stop)
    if not head:
        raise InputError(f"{grid.where} has no table: it is empty.")
    lines, rows = list(head), list(head.values())
    titles = _count_titles(rows, lines) if options.skip_rows is None else 0
    notes = []
    if titles:
        text = (
            f"Skipped the title above line {lines[titles] + 1}. "
            f"To choose the first line, use {format_option('skip_rows')}."
        )
        notes.append(Note(None, "file", text, "title skipped", "skip_rows"))
    top, below, line = rows[titles], rows[titles + 1 :], lines[titles]
    has_header = options.header
    if has_header is None and default_header is False:
        has_header = not {*top}.isdisjoint(map(get_default_name, range(len(top))))
    elif has_header is None:
        has_header = default_header if _is_data_row(top, below) else True
    if has_header is None and _is_numeric_data(top):
        has_header = False
        text = (
            f"Line {line + 1} has only numbers and dates, so it was read as data. If it names the "
            f"columns, set {format_option('header')}."
        )
        notes.append(Note(None, "file", text, "no header", "header"))
    if has_header is False:
        width = max(map(_count_row_cells, [top, *below]))
        names = list(map(get_default_name, range(width)))
        return Header(names, None, line, [top, *below], notes)
    if has_header is None:
        raise InputError(
            f"Line {line + 1} of {grid.where} looks like data, not like column names. If there is "
            "no header, set header=False (--no-header); if this is it, header=True (--header)."
        )
    names = [cell or "" for cell in top[: _count_row_cells(top)]]
    if _has_row_names(top, below):
        names.insert(0, "")
    _check_distinct(names, line, grid.where)
    if below and _are_units(below[0], below[1:]):
        line = lines[titles + 1]
        text = f"Skipped line {line + 1}, which has units or labels above the numbers."
        notes.append(Note(None, "file", text, "units skipped"))
        below = below[1:]
    return Header(names, top, line + 1, below, notes)


def _read_head(grid: Grid, start: int, stop: int) -> dict[int, Row]:
    """The first rows that are not empty, by their number."""
    row_limit = min(HEAD_ROWS, max(12, HEAD_CELLS // max(len(grid.columns), 1)))
    lines = np.arange(start, min(stop, start + 100 * HEAD_ROWS))
    lines = np.setdiff1d(lines, grid.find_matching_rows(lines, []), assume_unique=True)[:row_limit]
    rows = zip(lines.tolist(), grid.get_rows(lines), strict=True)
    return {line: row for line, row in rows if get_filled_cells(row)}


def _count_row_cells(row: Row) -> int:
    return len(row) - row.count(None)


def _get_filled_width(row: Row) -> int:
    """The cell count up to the last non-empty cell."""
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _count_titles(rows: list[Row], lines: list[int]) -> int:
    """How many rows at the top are too sparse or too narrow to be the header."""
    later = rows[len(rows) // 2 :]
    typical_count = median_high(len(get_filled_cells(row)) for row in later)
    width = median_high(map(_get_filled_width, later))
    for index, row in enumerate(rows[:-1]):
        above_header = _is_numeric_header(rows[index + 1], rows[index + 2 :])
        stands_apart = lines[index + 1] > lines[index] + 1
        narrow = _get_filled_width(row) < width
        sparse = 2 * len(get_filled_cells(row)) <= typical_count and (
            narrow or above_header or typical_count > 2
        )
        comment = get_filled_cells(row)[0].startswith("#") and (narrow or above_header)
        is_fence = get_filled_cells(row)[0].startswith(("```", "sep="))
        if not (sparse or comment or is_fence or (narrow and (stands_apart or above_header))):
            return index
    return 0 if len(rows) < 3 else len(rows) - 1


def _find_value_columns(rows: list[Row]) -> list[int]:
    """The columns that hold numbers or dates, and otherwise only missing markers."""
    known = ({*cells} - {None} - DEFAULT_MISSING_MARKERS for cells in zip(*rows, strict=True))
    return [index for index, cells in enumerate(known) if cells and all(map(is_value, cells))]


def _is_label(cell: str | None) -> bool:
    return cell is not None and cell not in DEFAULT_MISSING_MARKERS and not is_value(cell)


def _is_numeric_header(row: Row, below: list[Row]) -> bool:
    if any(map(is_value, row)):
        return False
    return any(_is_label(row[index]) for index in _find_value_columns(below))


def _count_recurring_cells(row: Row, below: list[Row]) -> int:
    """How many of the row's cells occur again in their columns."""
    columns = zip(*(other for other in below if other != row), strict=True)
    return sum(bool(cell) and cell in column for cell, column in zip(row, columns, strict=False))


def _is_data_row(row: Row, below: list[Row]) -> bool:
    names = get_filled_cells(row)
    if len(names) > 2 and names == list(map(str, range(len(names)))):
        return False  # as pandas names the columns of a bare array
    numeric = _find_value_columns(below)
    if any(_is_label(row[index]) for index in numeric):
        return False
    if any(is_value(row[index]) for index in numeric):
        return True
    return 2 * _count_recurring_cells(row, below) > len(names) or (below[:1] == [row] == below[-1:])


def _is_numeric_data(row: Row) -> bool:
    """Whether a row has only numbers and dates, and they are no series such as years or 1 2 3."""
    cells = [cell for cell in get_filled_cells(row) if cell not in DEFAULT_MISSING_MARKERS]
    if not all(map(is_value, cells)) or all(map(is_date, cells)):
        return False
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return True
    numbers = list(map(int, cells))
    steps = set(np.diff(numbers).tolist())
    is_series = len(steps) == 1 and min(steps) > 0 and (len(numbers) > 2 or steps == {1})
    are_years = len(set(numbers)) == len(numbers) and all(1800 <= x <= 2200 for x in numbers)
    return not (is_series or are_years or numbers == [0])


def _has_row_names(top: Row, below: list[Row]) -> bool:
    """As R writes them: in a first column that the header leaves out."""
    one_longer = all(_count_row_cells(row) == _count_row_cells(top) + 1 for row in below)
    ends_filled = any(_get_filled_width(row) > _count_row_cells(top) for row in below)
    return one_longer and ends_filled and len({row[0] for row in below}) == len(below) > 1


def _are_units(row: Row, below: list[Row]) -> bool:
    if len(below) < 5 or not _is_numeric_header(row, below) or _count_recurring_cells(row, below):
        return False
    numeric = _find_value_columns(below)
    bracketed = all(cell[0] in "([" for cell in get_filled_cells(row))
    has_data = any(
        _CENSORED_VALUE.match(cell) if index in numeric else not _UNIT_PLACEHOLDER.fullmatch(cell)
        for index, cell in enumerate(row)
        if cell
    )
    return bracketed or (
        not has_data
        and (len(numeric) > 1 or len(get_filled_cells(row)) == 1 < _count_row_cells(row))
    )


def _check_distinct(names: list[str], line: int, where: str) -> None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(
                f"Line {line + 1} of {where} names two columns {name!r:.60}. Rename one; or, if "
                f"that line is not the header, see {format_option('skip_rows')} and "
                f"{format_option('header')}."
            )
