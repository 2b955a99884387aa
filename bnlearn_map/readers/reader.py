"""Reading a file: parsed in full for learning, or as chunks of text for prediction."""

import os
import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bnlearn_map.core.arrays import Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.threads import map_in_threads
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.rows import read_weights, resolve_column_name
from bnlearn_map.data.schema import Schema, get_default_name
from bnlearn_map.data.text_format import (
    FILE_METADATA,
    FileMetadata,
    TextFormat,
    detect_decimal_mark,
    parse_number_candidates,
)
from bnlearn_map.readers.column_parsing import (
    ParsedColumn,
    find_missing_markers,
    parse_column,
    parse_new_column,
)
from bnlearn_map.readers.delimited import DelimitedText
from bnlearn_map.readers.grid import TEXT, Block, Grid, TextColumn, build_block
from bnlearn_map.readers.header import Header
from bnlearn_map.readers.layout import (
    build_multiple_tables_error,
    check_widths,
    find_table,
    name_columns,
)
from bnlearn_map.readers.source import Source, open_source

CHUNK_CELLS = 2_000_000
MIN_PARALLEL_ROWS = 50_000
"""Above this row count, columns are parsed on several threads."""


def read_table(
    path: str | os.PathLike[str], options: TableOptions, n_jobs: int
) -> tuple[pd.DataFrame, list[Note]]:
    """The table parsed into numbers, labels and missing values, and notes on the file."""
    with open_source(path) as source:
        if source.kind == "parquet":
            return next(_read_parquet(source)), []
        blocks, separator, notes = _open_blocks(source, options, n_jobs, {})
        grid = Grid(list(blocks), source.name)
    layout = find_table(grid, options)
    if not len(layout.rows):
        raise InputError(f"{source.name} has a header but no rows.")
    names = name_columns(grid, layout)
    notes += layout.notes
    if "" in names:
        text = "The first column has no name and never repeats: it was left out as a row index."
        notes.append(Note(None, "file", text, "row index left out"))
    file = _detect_format(layout.header, separator, options, source.name)
    frame, columns, markers = _parse_columns(
        grid, names, layout.rows, file.text_format, options, n_jobs
    )
    if markers and options.blanks is None:
        listed = ", ".join(map(repr, sorted(markers)))
        text = (
            f"Read {listed} as missing. To choose the missing markers, "
            f"use {format_option('blanks')}."
        )
        notes.append(Note(None, "markers", text, listed, "blanks"))
    marks = {name: column.decimal for name, column in columns.items() if source.kind == "text"}
    column_notes = {name: list(column.notes) for name, column in columns.items()}
    frame.attrs[FILE_METADATA] = replace(file, decimal_marks=marks, column_notes=column_notes)
    return frame, notes


def read_new_rows(
    path: str | os.PathLike[str], schema: Schema, settings: Mapping[str, Any]
) -> pd.DataFrame:
    """A file of rows to predict, with the model's columns parsed in the model's text format."""
    chunks = list(read_chunks(path, TableOptions(), settings))
    frame, file = pd.concat(chunks), chunks[0].attrs.get(FILE_METADATA)
    if file is None:
        return frame
    variables = {name: schema.columns[i] for i, name in schema.match_columns(chunks[0]).items()}
    columns = {}
    for name, column in frame.items():
        if variable := variables.get(name):
            array = parse_new_column(column.array, variable, variable.resolve_text_format(file))
            columns[name or get_default_name(0)] = array
        elif name:
            texts = TextColumn.from_arrow(pa.array(column.tolist(), TEXT).dictionary_encode())
            text_format = file.text_format._replace(
                decimal=file.text_format.decimal or ".", keep_case=True
            )
            columns[name] = np.asarray(parse_column(str(name), texts, text_format, None).array)
    return pd.DataFrame(columns, frame.index)


def read_chunks(
    path: str | os.PathLike[str], options: TableOptions, settings: Mapping[str, Any] | None = None
) -> Iterator[pd.DataFrame]:
    """The table in one or more chunks. The cells of a text file stay unparsed.

    A model's `settings` decide the encoding, separator and header where the file is ambiguous.
    A model with lags gets one chunk, since any row may be another's history.
    """
    settings = settings or {}
    has_lags = settings.get("lags") not in (None, "auto", 0)
    with open_source(path) as source:
        is_parquet = source.kind == "parquet"
        chunks = (
            _read_parquet(source, None if has_lags else CHUNK_CELLS)
            if is_parquet
            else _iterate_text_chunks(source, options, settings, has_lags)
        )
        start = 0
        for frame in chunks:
            frame.index = pd.RangeIndex(start, start + len(frame))
            start += len(frame)
            yield frame


def _open_blocks(
    source: Source,
    options: TableOptions,
    n_jobs: int,
    settings: Mapping[str, Any],
    streaming: bool = False,
) -> tuple[Iterator[Block], str, list[Note]]:
    if source.kind == "workbook":
        from bnlearn_map.readers.workbook import read_sheet

        block, notes = read_sheet(source, options.sheet)
        return iter([block]), ",", notes
    text = DelimitedText(source, options, settings)
    return text.iterate_blocks(streaming, n_jobs), text.separator, text.notes


def _detect_format(
    header: Header, separator: str, options: TableOptions, file_name: str
) -> FileMetadata:
    """The decimal mark is the one that the first rows show; else a point, but not with ';'."""
    width = max((len(row) - row.count(None) for row in header.sample), default=len(header.names))
    if separator == " " and width < len(header.names):
        raise InputError(
            f"{file_name} is separated by spaces, and its header has {len(header.names)} words for "
            f"{width} columns. Put quotes around each name that contains a space."
        )
    cells = {cell for row in header.sample for cell in row if cell and ("." in cell or "," in cell)}
    detected = detect_decimal_mark(map(parse_number_candidates, cells))
    default = {",": ".", ";": detected}.get(separator, detected or ".")
    text_format = TextFormat.from_options(options)._replace(
        decimal=options.decimal or default, separator=separator
    )
    return FileMetadata(text_format, options, detected)


def _parse_columns(
    grid: Grid,
    names: list[str | None],
    rows: Ints,
    text_format: TextFormat,
    options: TableOptions,
    n_jobs: int,
) -> tuple[pd.DataFrame, dict[Hashable, ParsedColumn], set[str]]:
    texts = {name: column for name, column in zip(names, grid.columns, strict=False) if name}
    grid.columns.clear()  # frees each column's text as soon as it is parsed
    gapless = rows[-1] - rows[0] == len(rows) - 1
    selected = slice(rows[0], rows[-1] + 1) if gapless else rows
    weights = None
    if options.weights is not None:
        name = str(resolve_column_name(options.weights, texts, format_option("weights")))
        column = parse_column(name, texts[name].take_rows(selected), text_format, None).array
        weights = read_weights(pd.DataFrame({name: column}), options)

    markers: set[str] = set()

    def parse_named_column(name: str) -> ParsedColumn:
        cells = texts.pop(name).take_rows(selected)
        column = parse_column(name, cells, text_format, weights, options.blanks is None)
        markers.update(find_missing_markers(cells, column.array))
        return column

    selected_names = list(texts)
    parsed = map_in_threads(
        parse_named_column, selected_names, n_jobs if len(rows) > MIN_PARALLEL_ROWS else 1
    )
    pa.default_memory_pool().release_unused()
    columns: dict[Hashable, ParsedColumn] = dict(zip(selected_names, parsed, strict=True))
    frame = pd.DataFrame({name: column.array for name, column in columns.items()}, copy=False)
    return frame, columns, markers


def _iterate_text_chunks(
    source: Source, options: TableOptions, settings: Mapping[str, Any], is_one_chunk: bool
) -> Iterator[pd.DataFrame]:
    blocks, separator, notes = _open_blocks(source, options, -1, settings, streaming=True)
    grid = Grid(list(blocks) if options.part or is_one_chunk else _take_blocks(blocks), source.name)
    next_blocks = _take_blocks(blocks)
    layout = find_table(
        grid,
        options,
        for_prediction=True,
        has_end=not next_blocks,
        default_header=settings.get("header"),
    )
    header, names = layout.header, name_columns(grid, layout, has_end=not next_blocks)
    file = _detect_format(header, separator, options, source.name)
    for note in [*notes, *layout.notes]:
        warnings.warn(f"{source.name}: {note.text}", stacklevel=1)
    yield _build_text_frame(grid, names, layout.rows, file)
    rows_before = grid.n_rows
    while next_blocks:
        # An empty first row gives the grid all the header's columns.
        grid = Grid([build_block([[""] * len(names)], source.name), *next_blocks], source.name)
        rows = np.arange(1, grid.n_rows)
        rows = rows[(grid.columns[0].positions[1:] >= 0) | (len(names) == 1)]
        if header.cells is not None and len(repeats := grid.find_matching_rows(rows, header.cells)):
            raise build_multiple_tables_error(source.name, rows_before + int(repeats[0]) - 1)
        check_widths(grid, header, rows, rows_before - 1)
        yield _build_text_frame(grid, names, rows, file)
        rows_before += grid.n_rows - 1
        next_blocks = _take_blocks(blocks)


def _take_blocks(blocks: Iterator[Block]) -> list[Block]:
    taken, cells = [], 0
    while cells < CHUNK_CELLS and (block := next(blocks, None)):
        taken.append(block)
        cells += len(block) * len(block[0].positions)
    return taken


def _build_text_frame(
    grid: Grid, names: list[str | None], rows: Ints, file: FileMetadata
) -> pd.DataFrame:
    frame = pd.DataFrame(
        {
            name: pd.arrays.ArrowStringArray(column.take_cells(rows).fill_null(""))
            for name, column in zip(names, grid.columns, strict=False)
            if name is not None
        }
    )
    frame.attrs[FILE_METADATA] = file
    return frame


def _read_parquet(source: Source, max_cells: int | None = None) -> Iterator[pd.DataFrame]:
    from bnlearn_map.readers.parquet import read_parquet_frames

    return read_parquet_frames(source, max_cells)
