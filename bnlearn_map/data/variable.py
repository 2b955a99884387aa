"""A model variable: its states, and conversion between the user's values and codes."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bnlearn_map.core.arrays import MISSING, UNSEEN, Bools, Codes, Floats
from bnlearn_map.core.errors import build_unknown_name_error
from bnlearn_map.data.cells import (
    convert_to_floats,
    convert_to_list,
    factorize_column,
    round_float32,
)
from bnlearn_map.data.discretization.binning import Bins
from bnlearn_map.data.text_format import (
    FileMetadata,
    TextFormat,
    normalize_text,
    parse_number,
    parse_number_candidates,
)
from bnlearn_map.data.values import convert_to_python, is_number

MAX_DIRECT_LOOKUP_ROWS = 16
"""Up to this row count, a lookup for each cell is faster than factorizing."""


@dataclass
class Variable:
    """State order: bins, labels, the pooled state, the missing state. Each is optional."""

    name: Hashable
    states: tuple[Any, ...]
    dtype: str = "object"
    """The pandas dtype of the user's values, or "ordered" for an ordered Categorical."""
    bins: Bins | None = None
    pooled: tuple[Any, ...] = ()
    """The labels that share one state, the most frequent first."""
    blank_is_state: bool = False
    text_format: TextFormat = field(default=TextFormat(), compare=False)
    """How the training text was read. `decimal` is None if the values were not text."""
    has_declared_order: bool = False
    """Whether the option `ordered` gave the states."""

    is_numeric: ClassVar[bool] = False

    @property
    def is_ordered(self) -> bool:
        """Whether there are at least 3 states, and all of them lie on one scale."""
        if len(self.states) < 3 or self.pooled or self.blank_is_state:
            return False
        if self.bins is not None:
            return len(self.states) == len(self.bins.typical)
        is_number_scale = self.dtype != "category" and all(map(is_number, self.states))
        return self.has_declared_order or self.dtype == "ordered" or is_number_scale

    @cached_property
    def accepts_numbers(self) -> bool:
        return self.is_binned or bool(self._intervals) or any(map(is_number, self.states))

    @property
    def is_duration(self) -> bool:
        """Durations are binned and modelled in seconds."""
        return self.dtype.startswith(("timedelta", "duration"))

    def resolve_text_format(self, file: FileMetadata | None = None) -> TextFormat:
        """The format of new rows: explicit options, else the training format, else the file's.

        A file with another separator than the training file keeps the mark that it shows.
        """
        decimal = self.text_format.decimal
        if file is None:
            return self.text_format._replace(decimal=decimal or ".")
        if self.text_format.separator not in (None, file.text_format.separator):
            decimal = file.detected_decimal or decimal
        return self.text_format._replace(
            missing_markers=(
                self if file.options.blanks is None else file
            ).text_format.missing_markers,
            decimal=file.options.decimal or decimal or file.text_format.decimal,
        )

    @property
    def is_binned(self) -> bool:
        return self.bins is not None

    @property
    def missing_code(self) -> int:
        return len(self.states) - 1 if self.blank_is_state else MISSING

    def encode_value(self, value: object) -> int:
        """The state of a value, a bin's label or text; `missing_code` if missing."""
        hashable = convert_to_python(value) if isinstance(value, Hashable) else repr(value)
        (code,) = self.encode_list([hashable])
        if code == UNSEEN:
            raise build_unknown_name_error("state", value, self.states, f"column {self.name!r}")
        return code

    def encode_list(self, values: list[Any], text_format: TextFormat | None = None) -> list[int]:
        """The state of each value: matched exactly, else by its text, else as a number."""
        text_format, exact = text_format or self.resolve_text_format(), self._exact
        return [exact[x] if x in exact else self._match_value(x, text_format) for x in values]

    def encode(self, array: Any, text_format: TextFormat | None = None) -> Codes:
        """The state of each cell of a pandas array."""
        if self.bins is not None and array.dtype.kind in "fium":
            numbers = convert_to_floats(array)
            codes = self.bins.find_bins(numbers)
            codes[self._find_missing(numbers, text_format or self.text_format)] = self.missing_code
            return codes
        if len(array) <= MAX_DIRECT_LOOKUP_ROWS and not isinstance(array, pd.Categorical):
            values = convert_to_list(array)
            if all(isinstance(value, str | int | float | None) for value in values):
                return np.array(self.encode_list(values, text_format), np.int16)
        cells = factorize_column(array)
        by_value = self.encode_list(cells.values, text_format)
        if not self.blank_is_state and by_value == list(range(len(by_value))):
            return cells.positions.astype(np.int16)
        return cells.expand_to_rows(by_value, self.missing_code, np.int16)

    def decode_codes(self, codes: ArrayLike, rng: np.random.Generator | None = None) -> Any:
        """A numpy or pandas array of the user's values; missing where a code is negative.

        A bin gives its median, or with `rng` a random number. The pooled state gives its most
        frequent label, or with `rng` its own name, so that samples disclose no rare label.
        """
        indices = np.array(codes, np.int64)
        indices[(indices < 0) | (indices == self.missing_code)] = -1
        if self.bins is not None:
            return self._decode_bins(self.bins, indices, rng)
        labels = self._labels
        if self.pooled and rng is not None:
            labels = self._build_label_array(self.states[: self._pool_code + 1])
        return _take_values(labels, indices)

    def _find_missing(self, numbers: Floats, text_format: TextFormat) -> Bools:
        is_missing: Bools = ~np.isfinite(numbers) if self.is_numeric else np.isnan(numbers)
        for marker in text_format.missing_numbers:
            is_missing |= numbers == marker
        return is_missing

    @property
    def _pool_code(self) -> int:
        """The state after the last bin or label."""
        return len(self.states) - self.blank_is_state - bool(self.pooled)

    @cached_property
    def _labels(self) -> Any:
        return self._build_label_array((*self.states[: self._pool_code], *self.pooled[:1]))

    def _build_label_array(self, values: tuple[Any, ...]) -> Any:
        labels = np.fromiter(values, object)
        if self.dtype in ("category", "ordered"):
            categories = pd.Index(labels.tolist(), tupleize_cols=False)
            return pd.Categorical(categories, categories, ordered=self.dtype == "ordered")
        return _cast_to_dtype(labels, self.dtype)

    def _decode_bins(self, bins: Bins, indices: Any, rng: np.random.Generator | None) -> Any:
        in_bin = (indices >= 0) & (indices <= len(bins.cuts))
        numbers = bins.decode_bins(np.where(in_bin, indices, 0), rng)
        result = self._cast_numbers(numbers, bins.is_integer)
        is_label = indices > len(bins.cuts)
        if is_label.any():
            result = np.where(is_label, np.fromiter(self.states, object)[indices], result)
        return _take_values(result, np.where(indices < 0, -1, np.arange(len(indices))))

    def _cast_numbers(self, numbers: Floats, is_integer: bool) -> Any:
        """Finite `numbers` in the dtype of the training column."""
        if self.is_duration:
            return pd.to_timedelta(numbers, "s").astype(self.dtype).array
        values = np.rint(numbers).astype(np.int64) if is_integer else numbers
        if self.dtype.lower().startswith(("float", "int", "uint") if is_integer else "float"):
            return _cast_to_dtype(values, self.dtype)
        return values

    @cached_property
    def _intervals(self) -> list[tuple[Any, int]]:
        """The states that `pandas.cut` made, with their codes."""
        pairs = self._exact.items()
        return [(x, code) for x, code in pairs if isinstance(x, pd.Interval) and is_number(x.left)]

    @cached_property
    def _exact(self) -> dict[Any, int]:
        codes = {state: code for code, state in enumerate(self.states)}
        return codes | dict.fromkeys(self.pooled, self._pool_code)

    @cached_property
    def _by_text(self) -> dict[str, int]:
        texts = [(normalize_text(str(value)), code) for value, code in self._exact.items()]
        keys = ((self._get_match_key(text), code) for text, code in texts)
        return _drop_ambiguous_keys(keys) | _drop_ambiguous_keys(texts)

    @cached_property
    def _by_number(self) -> dict[Any, int]:
        """Also finds the state "007" from the 7 that another reader made of it."""
        pairs = ((_convert_to_float(value), code) for value, code in self._exact.items())
        codes = _drop_ambiguous_keys(pair for pair in pairs if pair[0] is not None)
        if self.dtype.lower().startswith(("float32", "float[")):
            shown = round_float32(np.array(list(codes))).tolist()
            codes |= dict(zip(shown, codes.values(), strict=True))
        return codes

    def _get_match_key(self, text: str) -> str:
        """A date matches with or without a time of midnight."""
        return self.text_format.get_label_key(text.removesuffix(" 00:00:00"))

    def _match_value(self, value: Any, text_format: TextFormat) -> int:
        """The code of a value that equals no state. It never depends on other rows."""
        if pd.isna(value) is True:
            return self.missing_code
        if not is_number(value):
            text = normalize_text(str(value))
            if text in text_format.missing_markers:
                return self._by_text.get(text, self.missing_code)
            code = self._by_text.get(text, self._by_text.get(self._get_match_key(text), UNSEEN))
            if code != UNSEEN or not self.accepts_numbers:
                return code
        number = self._parse_number(value, text_format)
        if number is None:
            return UNSEEN
        if number in text_format.missing_numbers or (self.is_numeric and math.isinf(number)):
            return self.missing_code
        if self.bins is not None:
            return self.bins.find_bin(number)
        containing = (code for interval, code in self._intervals if number in interval)
        return self._by_number.get(number, next(containing, UNSEEN))

    def _parse_number(self, value: Any, text_format: TextFormat) -> float | None:
        if is_number(value):
            return float(value)
        number = parse_number(normalize_text(str(value)), text_format.decimal, self.name)
        if number is None and self.is_duration:
            with suppress(ValueError, OverflowError):
                return float(pd.Timedelta(value).total_seconds())
        return number


class NumericVariable(Variable):
    """A variable that is modelled as a number. Its bins serve labelled intervals and exports."""

    is_numeric = True

    def parse_value(self, value: object, text_format: TextFormat | None = None) -> float:
        """NaN for a missing or infinite value, for a bin's label, and for any other text."""
        text_format, value = text_format or self.resolve_text_format(), convert_to_python(value)
        if pd.isna(value) is True or text_format.is_missing_marker(value):
            return math.nan
        number = self._parse_number(value, text_format)
        if number is None or number in text_format.missing_numbers or math.isinf(number):
            return math.nan
        return number

    def encode_values(self, array: Any, text_format: TextFormat | None = None) -> Floats:
        """`parse_value` of each cell of a pandas array."""
        text_format = text_format or self.resolve_text_format()
        if array.dtype.kind in "fium":
            numbers = convert_to_floats(array)
            return np.where(self._find_missing(numbers, text_format), np.nan, numbers)
        cells = factorize_column(array)
        return cells.expand_to_rows(
            (self.parse_value(x, text_format) for x in cells.values), np.nan, float
        )

    def decode_values(self, numbers: ArrayLike) -> Any:
        """A numpy or pandas array in the training dtype, rounded if that held only integers."""
        floats = np.asarray(numbers, np.float64)
        is_finite = np.isfinite(floats)
        values = self._cast_numbers(floats[is_finite], bool(self.bins and self.bins.is_integer))
        return _take_values(values, np.where(is_finite, np.cumsum(is_finite) - 1, -1))


def _drop_ambiguous_keys(pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    distinct = set(pairs)
    uses = Counter(key for key, _ in distinct)
    return {key: code for key, code in distinct if uses[key] == 1}


def _convert_to_float(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return (
            next(iter(parse_number_candidates(value).values()), None)
            if isinstance(value, str)
            else None
        )
    return None if math.isnan(number) else number


def _cast_to_dtype(values: Any, dtype: str) -> Any:
    """As objects where this version of pandas cannot build `dtype` from its name."""
    if values.dtype.name == dtype != "object":
        return values
    try:
        series = pd.Series(values.tolist() if values.dtype.kind in "Oi" else values, dtype=dtype)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return values
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _take_values(values: Any, indices: Any) -> Any:
    if isinstance(values, np.ndarray):
        return pd.api.extensions.take(values, indices, allow_fill=bool((indices < 0).any()))
    return values.take(indices, allow_fill=True)
