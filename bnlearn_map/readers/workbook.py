"""One sheet of a workbook as cells of text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from bnlearn_map.core.errors import InputError, build_unknown_name_error
from bnlearn_map.data.limits import MAX_SHEET_CELLS
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import format_option
from bnlearn_map.data.text_format import format_unambiguous_number
from bnlearn_map.readers.grid import Block, build_block
from bnlearn_map.readers.source import Source

_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_FILLED_CELL = re.compile(
    rb'<(?:\w+:)?c [^<>]{0,80}?\br="([A-Z]{1,8})(\d{1,12})"[^<>]{0,200}(?<!/)>'
)


def read_sheet(source: Source, sheet: str | int | None) -> tuple[Block, list[Note]]:
    """`sheet`, or the first visible sheet with over a tenth of the largest one's cells."""
    _check_extent(source)
    try:
        with source.path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        visible = [
            s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible
        ]
        selected = visible if sheet is None else [_resolve_sheet_name(sheet, names, source.name)]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in selected]
        sizes = [candidate.height * candidate.width for candidate in sheets]
        result = next((s for s, n in zip(sheets, sizes, strict=True) if 10 * n > max(sizes)), None)
        rows = [] if result is None else result.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"Cannot read {source.name} as a workbook: {error}.") from error
    if result is not None:
        _scale_percentages(rows, source, result.name)
        with suppress(MergedCellsNotSupported):
            _fill_merged_cells(rows, result.merged_cell_ranges)
    notes = []
    if result is not None and sheet is None and len(names) > 1:
        text = (
            f"Read the sheet {result.name!r}, one of {len(names)}. "
            f"Choose with {format_option('sheet')}."
        )
        notes.append(Note(None, "file", text, f"sheet {result.name!r}"))
    return build_block([list(map(_format_cell, row)) for row in rows], source.name), notes


def _resolve_sheet_name(sheet: str | int, names: list[str], where: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if sheet in names:
        return str(sheet)
    if str(sheet) not in by_number:
        raise build_unknown_name_error("sheet", sheet, names, where)
    return by_number[str(sheet)]


def _format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        return format_unambiguous_number(cell)
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)


def _fill_merged_cells(rows: list[list[Any]], ranges: Iterable[Any]) -> None:
    """Copy each range's value down its first column. A merged title stays one cell wide."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]


def _scale_percentages(rows: list[list[Any]], source: Source, sheet_name: str) -> None:
    """A cell that shows 12% stores 0.12, but is 12 when the sheet is saved as CSV."""
    if not zipfile.is_zipfile(source.path):
        return
    with zipfile.ZipFile(source.path) as archive:
        has_styles = "xl/styles.xml" in archive.namelist()
        if not (has_styles and _PERCENT_STYLE.search(archive.read("xl/styles.xml"))):
            return
    import openpyxl  # type: ignore[import-untyped]  # calamine does not report number formats

    with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheet = openpyxl.load_workbook(file, read_only=True)[sheet_name]
            sheet.reset_dimensions()
            for row, cells in zip(rows, sheet.iter_rows(), strict=False):
                for index, (value, cell) in enumerate(zip(row, cells, strict=False)):
                    number_format = _FORMAT_LITERAL.sub("", cell.number_format or "")
                    if "%" in number_format and type(value) in (int, float):
                        row[index] = float(f"{value * 100:.15g}")
        except (ValueError, TypeError, LookupError, SyntaxError) as error:
            raise InputError(
                f"Cannot read the number formats of {source.name}: {error}."
            ) from error


def _check_extent(source: Source) -> None:
    """Calamine holds a sheet as one rectangle, so one distant cell could exhaust memory."""
    if not zipfile.is_zipfile(source.path):
        return
    archive = zipfile.ZipFile(source.path)
    for member in archive.namelist():
        if "worksheets/" not in member or not member.endswith(".xml"):
            continue
        letters, rows = set(), 0
        for cell in _FILLED_CELL.finditer(archive.read(member)):
            letters.add(cell[1])
            rows = max(rows, int(cell[2]))
        if rows * max(map(_parse_column_letters, letters), default=0) > MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet of {source.name} spans more than {MAX_SHEET_CELLS:,} cells, which is "
                "the limit. Save the table as CSV."
            )


def _parse_column_letters(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - 64) * 26**index for index, letter in enumerate(reversed(letters)))
