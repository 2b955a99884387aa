"""Splitting delimited text into cells."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from bnlearn_map.core.errors import InputError
from bnlearn_map.core.threads import get_thread_count
from bnlearn_map.data.limits import MAX_CELL_BYTES, MAX_LINE_BYTES, check_size
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.readers.grid import (
    REPEATED_TEXT,
    TEXT,
    Block,
    TextColumn,
    build_block,
    build_cell_size_error,
)
from bnlearn_map.readers.source import BLOCK_BYTES, Source, read_blocks
from bnlearn_map.readers.text_encoding import build_encoding_error, detect_encoding

SAMPLE_BYTES = 8_000
HEAD_CHARACTERS = 64 << 10
BLOCK_CELLS = 200_000
MAX_TITLE_ROWS = 50
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?\n')
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x19\x1c]")
_NETWORK_FILE = re.compile(
    r"^\s*(?:network\b[^\n,;{]*|net)\s*\{|^\s*<BIF\b|^\s*<!DOCTYPE BIF\b", re.MULTILINE
)


class DelimitedText:
    """A file's rows in blocks. Arrow parses a regular file, and the csv module any other."""

    def __init__(self, source: Source, options: TableOptions, settings: Mapping[str, Any]) -> None:
        """A model's `settings` supply an encoding or separator that cannot be detected."""
        self._source = source
        self._encoding = options.encoding or detect_encoding(source, settings.get("encoding"))
        self.notes = []
        if self._encoding not in ("utf-8", options.encoding, settings.get("encoding")):
            name = {"cp1252": "Windows-1252"}.get(self._encoding, self._encoding.upper())
            text = (
                f"Read the text as {name}. To choose another encoding, "
                f"use {format_option('encoding')}."
            )
            self.notes.append(Note(None, "file", text, name, "encoding"))
        with self._open_text() as file:
            self._head = file.read(HEAD_CHARACTERS) + file.readline(MAX_CELL_BYTES)
        if len(_CONTROL_CHARACTER.findall(self._head)) > max(len(self._head) / 50, 1):
            raise build_encoding_error(source.name)
        if _NETWORK_FILE.search(self._head):
            raise InputError(f"{source.name} is a network file (BIF, XMLBIF or NET), not a table.")
        hint = _EXCEL_HINT.match(self._head)
        self.separator = options.separator or (
            hint[1]
            if hint
            else _detect_separator(self._head, options.skip_rows or 0, settings.get("separator"))
        )
        self._has_padded_quotes = self.separator == " "
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))

    def iterate_blocks(self, streaming: bool, n_jobs: int) -> Iterator[Block]:
        """With `streaming`, memory use does not grow with the row count."""
        regular = self._read_regular_file(streaming, n_jobs)
        if regular is not None:
            preamble, batches = regular
            yield from [build_block(preamble, self._source.name)] * bool(preamble)
            yield from ([TextColumn.from_arrow(x) for x in batch.columns] for batch in batches)
            return
        rows, cell_count = [], 0
        for row in self._read_irregular_file():
            rows.append(row)
            cell_count += len(row) + 1
            if cell_count >= BLOCK_CELLS:
                yield build_block(rows, self._source.name)
                rows, cell_count = [], 0
        if rows:
            yield build_block(rows, self._source.name)

    @contextmanager
    def _open_text(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self._is_utf8 else self._encoding
        try:
            with self._source.path.open(encoding=encoding) as file:
                yield file
        except UnicodeError as error:
            raise build_encoding_error(self._source.name) from error

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self._encoding).name == "utf-8"

    def _read_regular_file(
        self, streaming: bool, n_jobs: int
    ) -> tuple[list[list[str]], Iterable[Any]] | None:
        """The title rows and Arrow batches of the rest, if each later line is one full row."""
        line_count, quote_count, last = 1, 0, ""
        with self._open_text() as file:
            for block in read_blocks(file):
                line_count += block.count("\n")
                if '"' in block:
                    quote_count += block.count('"')
                    self._has_padded_quotes |= f'{self.separator} "' in last[-2:] + block
                last = block
        line_count -= len(last) - len(last.rstrip("\n"))
        check_size(line_count, 0, self._source.name)
        lines = self._head.rstrip("\n").split("\n")[:1000]
        try:
            head = list(csv.reader(lines, delimiter=self.separator))
        except csv.Error:
            return None
        width = len(head[:MAX_TITLE_ROWS][-1])
        check_size(0, width * (self.separator != " "), self._source.name)
        has_irregular_quotes = self._has_padded_quotes or quote_count % 2 or len(head) < len(lines)
        if has_irregular_quotes or not self._is_utf8 or width < 2:
            return None
        start = max(
            (n for n, row in enumerate(head[:MAX_TITLE_ROWS], 1) if len(row) != width), default=0
        )
        types = {
            str(index): TEXT if 2 * len(set(cells)) > len(head) > 20 else REPEATED_TEXT
            for index, cells in enumerate(zip_longest(*head[start:]))
        }
        # Each column of each block has a fixed cost, so a wide table gets larger blocks.
        block_size = BLOCK_BYTES * min(1 + len(types) // 200, 8)
        arguments = (
            pyarrow.csv.ReadOptions(
                column_names=list(types),
                skip_rows=start,
                use_threads=get_thread_count(n_jobs) > 1,
                block_size=block_size,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )

        def parse_file(parser: Any) -> Any:
            return parser(pa.OSFile(str(self._source.path)), *arguments)

        try:
            batches = (
                parse_file(pyarrow.csv.open_csv)
                if streaming
                else parse_file(pyarrow.csv.read_csv).to_batches()
            )
            if sum(map(len, batches)) != line_count - start:
                return None
        except (pa.ArrowInvalid, UnicodeError):
            return None
        return head[:start], parse_file(pyarrow.csv.open_csv) if streaming else batches

    def _read_irregular_file(self) -> Iterator[list[str]]:
        name, row_lines = self._source.name, []

        def read_lines(file: TextIO) -> Iterator[str]:
            while line := file.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{name} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit."
                    )
                row_lines.append(line.strip(" \n" if self.separator == " " else "\n") + "\n")
                yield row_lines[-1]

        create_reader = partial(
            csv.reader, delimiter=self.separator, skipinitialspace=self._has_padded_quotes
        )
        with self._open_text() as file:
            reader = create_reader(read_lines(file))
            try:
                for row in reader:
                    # A stray quote merges rows, so a multi-line cell must be quoted strictly.
                    if len(row_lines) > 1 or (row and "\n" in row[-1]):
                        next(create_reader(row_lines, strict=True))
                    row_lines.clear()
                    yield row
            except csv.Error as error:
                if "field limit" in str(error):
                    raise build_cell_size_error(name) from error
                raise InputError(
                    f"A quote in line {reader.line_num - len(row_lines) + 1:,} of {name} is not "
                    "closed where its cell ends."
                ) from None


def _detect_separator(head: str, skip_rows: int, extra: str | None) -> str:
    lines = [line for line in head.split("\n")[skip_rows:] if line.strip()][:50]
    sample = "\n".join(line[: SAMPLE_BYTES // 8] for line in lines)[:SAMPLE_BYTES]
    candidates = [mark for mark in dict.fromkeys(",;\t|" + (extra or "").strip()) if mark in sample]
    if len(candidates) == 1 and candidates[0] in lines[0]:
        return candidates[0]
    if lines and all(" " in line.strip() for line in lines):
        candidates.append(" ")
    if len(candidates) <= 1:
        return candidates[0] if candidates else ","
    import clevercsv  # slow to import, and most files leave nothing to choose

    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]
