"""CSV in which users' text cannot be taken for a spreadsheet formula."""

import io
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^(\s*[-+=@＝＋－＠]|[\t\r])"
_NUMBER_OR_SIGN = (
    r"(?i)^ *[-+]?(([$€£¥₹]?[.,]?\d[\d.,]*(e[-+]?\d+)?%?)|\d+( \d+)+|inf|infinity)? *$"
)
_NEEDS_QUOTES = '[",;\t\r\n]'
_CELLS_PER_CHUNK = 1_000_000


def write_csv(
    frame: pd.DataFrame, stream: TextIO, header: bool = True, separator: str = ","
) -> None:
    """Write `frame` without its index. Text that looks like a formula gets a leading `'`."""
    if header:
        names = _escape_texts([str(name) for name in frame.columns])
        stream.write((separator.join(names.to_pylist()) or '""') + "\n")
    if frame.empty:
        return
    step = max(1000, _CELLS_PER_CHUNK // frame.shape[1])
    for start in range(0, len(frame), step):
        columns = [_format_column(column) for _, column in frame.iloc[start : start + step].items()]
        lines = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
        # Readers skip an empty line, so a single missing value is written as two quotes.
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        stream.write("\n".join(lines.to_pylist()) + "\n")


def format_csv_bytes(frame: pd.DataFrame) -> bytes:
    stream = io.StringIO()
    write_csv(frame, stream)
    return stream.getvalue().encode()


def _format_column(column: "pd.Series[Any]") -> pa.Array:
    """The text of each cell, or null if missing."""
    if column.dtype.kind in "iu" or column.dtype in ("float32", "float64", "Float64"):
        return pa.array(column, from_pandas=True).cast(pa.string())
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.map(str, na_action="ignore")  # else 1, 1.0 and True are one value
    codes, values = pd.factorize(column)
    return _escape_texts(values.astype(str).tolist()).take(pa.array(codes, mask=codes < 0))


def _escape_texts(values: list[str]) -> pa.Array:
    texts = pa.array(values, pa.string())
    formulas = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER_OR_SIGN)
    )
    texts = pc.if_else(formulas, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, _NEEDS_QUOTES), quoted, texts)
