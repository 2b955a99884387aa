"""From a file's column of text to numbers or labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.data.cells import FROM_FILE, FactorizedColumn, factorize_column
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import format_option
from bnlearn_map.data.states import MAX_DISCRETE_VALUES, MAX_WORD_STATES
from bnlearn_map.data.text_format import (
    SPACES,
    TextFormat,
    are_numbers,
    detect_decimal_mark,
    normalize_text,
    parse_number,
    parse_number_candidates,
)
from bnlearn_map.data.values import are_integers
from bnlearn_map.data.variable import Variable
from bnlearn_map.readers.grid import TEXT, TextColumn

MAX_PYTHON_PARSED_TEXTS = 50
"""Up to this count, Python parses texts faster than Arrow."""
MAX_COMPARED_LABELS = 20_000
"""More labels than this are not compared with each other."""


_REGION_CODE = re.compile(r"(?![ACGT]{2}|NO|OK)[A-Z]{2}|EMEA|APAC|LATAM|ASIA|MEA|ROW")


class ParsedColumn(NamedTuple):
    array: Any
    decimal: str | None
    notes: Sequence[Note] = ()


def parse_column(
    name: str,
    texts: TextColumn,
    text_format: TextFormat,
    weights: Ints | None,
    has_default_markers: bool = False,
) -> ParsedColumn:
    """A column for a DataFrame. Each distinct text is read once, however often it occurs."""
    # Testing the first values avoids casting a whole column of labels.
    head = texts.values[:MAX_PYTHON_PARSED_TEXTS]
    if (
        len(texts.values) > MAX_PYTHON_PARSED_TEXTS
        and parse_plain_numbers(head, text_format) is not None
    ):
        is_clean = _cast_to_floats(head) is not None
        plain = parse_plain_numbers(texts.values, text_format, is_clean)
        if plain is not None:
            return ParsedColumn(_build_number_array(plain, texts), text_format.decimal)
    if _is_free_text(texts.values, text_format):
        return ParsedColumn(_build_text_array(texts, text_format), text_format.decimal)
    if not texts.distinct:
        texts = TextColumn.from_arrow(texts.values.combine_chunks().dictionary_encode())
    labels = [normalize_text(text) for text in texts.values.to_pylist()]
    known = [label for label in dict.fromkeys(labels) if label not in text_format.missing_markers]
    parsed_values: dict[str, Any] = {}
    if are_numbers(known, MAX_WORD_STATES):
        text_format = text_format._replace(
            decimal=detect_decimal_mark(map(parse_number_candidates, known)) or text_format.decimal
        )
        numbers = [parse_number(text, text_format.decimal, name) for text in known]
        parsed_values = dict(zip(known, numbers, strict=True))
        if None not in numbers:
            array = _build_number_array(
                np.array(list(map(parsed_values.get, labels)), float), texts
            )
            return ParsedColumn(array, text_format.decimal)
    if len(set(parsed_values.values()) - {None}) > MAX_DISCRETE_VALUES:
        mixed = [
            label if parsed_values.get(label, 0) is None else parsed_values.get(label)
            for label in labels
        ]
        return ParsedColumn(_build_categorical(mixed, texts), text_format.decimal)
    if len(known) > MAX_COMPARED_LABELS:
        return ParsedColumn(_build_text_array(texts, text_format), text_format.decimal)
    code_count = sum(bool(_REGION_CODE.fullmatch(label)) for label in known)
    is_na_label = has_default_markers and "NA" in labels and 2 * code_count > len(known)
    known += ["NA"] * is_na_label
    cells = FactorizedColumn(labels, texts.positions)
    canonical, notes = _merge_cases(name, known, text_format, lambda: _count_labels(cells, weights))
    notes += _build_similar_label_notes(name, dict.fromkeys(canonical.values()), text_format)
    if is_na_label:
        text = (
            f"{name} has NA among short codes, so it is a label. If it means missing, list it in "
            f"{format_option('blanks')}."
        )
        notes.append(Note(name, "text kept", text, "'NA'", "blanks"))
    return ParsedColumn(
        _build_categorical(list(map(canonical.get, labels)), texts), text_format.decimal, notes
    )


def parse_new_column(array: Any, variable: Variable, text_format: TextFormat) -> Any:
    """A pandas array of text parsed cell by cell into the values of `variable`."""
    blanks = text_format.missing_markers.difference(variable.states, variable.pooled)
    texts = _trim_texts(array.__arrow_array__(), text_format._replace(missing_markers=blanks))
    if not variable.accepts_numbers:
        return pd.arrays.ArrowStringArray(texts)
    numbers = parse_plain_numbers(texts, text_format._replace(missing_markers=blanks))
    if numbers is not None:
        return (
            numbers.astype(np.int64) if are_integers(numbers) and not texts.null_count else numbers
        )
    cells = factorize_column(pd.arrays.ArrowStringArray(texts))
    parsed = (
        parse_number(normalize_text(text), text_format.decimal, variable.name)
        for text in cells.values
    )
    values = (
        text if number is None or text in variable.states else number
        for text, number in zip(cells.values, parsed, strict=True)
    )
    return pd.Series(cells.expand_to_rows(values, np.nan, object)).infer_objects().array


def find_missing_markers(texts: TextColumn, array: Any) -> set[str]:
    """The texts, other than the empty one, that `array` holds as missing values."""
    rows = np.flatnonzero(pd.isna(array))
    return {normalize_text(text or "") for text in texts.take_cells(rows).unique().to_pylist()} - {
        ""
    }


def parse_plain_numbers(
    texts: Any, text_format: TextFormat, try_as_is: bool = False
) -> Floats | None:
    """Cast with Arrow if every text is a plain number or a missing marker; else None."""
    if text_format.decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    numbers = _cast_to_floats(texts) if try_as_is and not text_format.missing_numbers else None
    if numbers is None:
        texts = _trim_texts(texts, text_format)
        numbers = _cast_to_floats(
            pc.replace_substring(texts, ",", ".") if text_format.decimal == "," else texts
        )
    return None if numbers is None or _has_codes(texts, numbers) else numbers


def _trim_texts(texts: Any, text_format: TextFormat) -> Any:
    """Strip spaces, and replace missing markers with nulls."""
    texts = pc.utf8_trim(texts, SPACES)
    return pc.if_else(pc.is_in(texts, pa.array(text_format.missing_markers, TEXT)), None, texts)


def _is_free_text(texts: Any, text_format: TextFormat) -> bool:
    """Whether the first texts already hold over `MAX_COMPARED_LABELS` distinct labels."""
    if len(texts) <= MAX_COMPARED_LABELS:
        return False
    first = _trim_texts(texts[: 2 * MAX_COMPARED_LABELS], text_format).unique().drop_null()
    return len(first) > MAX_COMPARED_LABELS and not are_numbers(
        first[:MAX_PYTHON_PARSED_TEXTS].to_pylist(), MAX_WORD_STATES
    )


def _build_text_array(texts: TextColumn, text_format: TextFormat) -> Any:
    by_row = texts.take_cells(slice(None)) if texts.distinct else texts.values
    return pd.arrays.ArrowStringArray(_trim_texts(by_row, text_format))


def _cast_to_floats(texts: Any) -> Floats | None:
    """Only a null becomes NaN: the text "nan" may be a label."""
    try:
        numbers: Floats = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers if np.count_nonzero(np.isnan(numbers)) == texts.null_count else None


def _has_codes(texts: Any, numbers: Floats) -> bool:
    """Whether any has a leading zero, as 007 has, or more digits than a float holds."""
    suspect = numbers == np.floor(numbers)
    if np.count_nonzero(suspect) > len(numbers) / 16:  # a prefix test is faster than the regex
        padded = pc.starts_with(texts, "0").fill_null(False).to_numpy(zero_copy_only=False)
        suspect &= padded | (abs(numbers) >= 1e15)
    suspects = texts.filter(suspect)
    return bool(pc.any(pc.match_substring_regex(suspects, r"^[-+]?(0\d|\d{16})")).as_py())


def _build_number_array(numbers: Floats, texts: TextColumn) -> Any:
    """`numbers` holds each value's number, or NaN. Whole numbers become integers."""
    is_integer = are_integers(numbers[:MAX_PYTHON_PARSED_TEXTS]) and are_integers(numbers)
    if (
        is_integer
        and len(numbers) <= MAX_COMPARED_LABELS
        and len(np.unique(numbers)) <= MAX_DISCRETE_VALUES + 1
    ):
        return _build_categorical(
            [None if np.isnan(x) else int(x) for x in numbers.tolist()], texts
        )
    by_row = np.append(numbers, np.nan).take(texts.positions) if texts.distinct else numbers
    return by_row.astype(np.int64) if is_integer and not np.isnan(by_row).any() else by_row


def _build_categorical(parsed_values: list[Any], texts: TextColumn) -> "pd.Categorical[Any]":
    """`parsed_values` has one entry for each distinct text; None if missing."""
    categories = [
        parsed_value for parsed_value in dict.fromkeys(parsed_values) if parsed_value is not None
    ]
    indices = {category: index for index, category in enumerate(categories)}
    by_value = (indices.get(parsed_value, -1) for parsed_value in parsed_values)
    codes = FactorizedColumn(parsed_values, texts.positions).expand_to_rows(
        by_value, -1, texts.positions.dtype.type
    )
    dtype = pd.CategoricalDtype(pd.Index(categories, name=FROM_FILE))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _count_labels(cells: FactorizedColumn, weights: Ints | None) -> dict[str, int]:
    totals = dict.fromkeys(cells.values, 0)
    for label, count in zip(cells.values, cells.counts(weights).tolist(), strict=True):
        totals[label] += count
    return totals


def _group_labels(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """The labels that share their key with another."""
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(key(label), []).append(label)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def _merge_cases(
    name: str, labels: list[str], text_format: TextFormat, count: Callable[[], dict[str, int]]
) -> tuple[dict[str, str], list[Note]]:
    """Map each label to its most frequent case variant."""
    canonical = {label: label for label in labels}
    groups = [
        group
        for group in _group_labels(labels, str.casefold)
        if len(set(map(text_format.get_label_key, group))) == 1
    ]
    if not groups:
        return canonical, []
    totals = count()
    for group in groups:
        canonical |= dict.fromkeys(group, max(group, key=totals.__getitem__))
    text = (
        f"{name} has labels that differ only in case, which were merged: {_format_groups(groups)}. "
        "To keep them apart, set keep_case=True (--keep-case)."
    )
    return canonical, [Note(name, "merged", text, _format_groups(groups[:1]))]


def _build_similar_label_notes(
    name: str, labels: Iterable[str], text_format: TextFormat
) -> list[Note]:
    notes = []
    if text_format.keep_case is None and (groups := _group_labels(labels, str.casefold)):
        text = (
            f"{name} has codes that differ only in case, which were kept apart: "
            f"{_format_groups(groups)}. "
            "To merge them, set keep_case=False (--no-keep-case)."
        )
        notes.append(Note(name, "kept apart", text, _format_groups(groups[:1])))
    if groups := _group_labels(
        labels, lambda label: unicodedata.normalize("NFKC", label).rstrip(".")
    ):
        text = (
            f"{name} has labels that look alike, which were kept apart: {_format_groups(groups)}."
        )
        notes.append(Note(name, "kept apart", text, _format_groups(groups[:1])))
    return notes


def _format_groups(groups: list[list[str]]) -> str:
    shown = "; ".join("/".join(f"{label:.40}" for label in group[:4]) for group in groups[:3])
    return shown + (f" and {len(groups) - 3:,} more" if len(groups) > 3 else "")
