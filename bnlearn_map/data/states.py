"""Choosing a column's states from its training values, or excluding it."""

import datetime
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.discretization.binning import Slices, make_bins, make_slices
from bnlearn_map.data.limits import MAX_STATES
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import format_option
from bnlearn_map.data.text_format import COMPACT_TIMESTAMP, TextFormat, is_date
from bnlearn_map.data.values import are_integral, format_number, get_sort_key, is_number
from bnlearn_map.data.variable import NumericVariable, Variable

MAX_DISCRETE_VALUES = 10
"""Numbers and dates with no more values than this are states."""
MAX_WORD_STATES = 5
"""The maximum count of labels in a column of numbers. Each is a state after the bins."""
HIGH_CARDINALITY = 100
MIN_TAIL_LABELS = 20
_MIN_IDENTIFIERS = 8
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|key)$|[a-z](?:Id|ID)$")
_DATE_TYPES = (datetime.date, datetime.time, pd.Period)
_SENTINEL = re.compile(r"-99+(\.9+)?")


class ExcludedColumnError(Exception):
    """The column cannot be used; the argument is the reason."""


@dataclass
class StateSelector:
    """Selects one column's states under the user's options, and records decisions in `notes`."""

    name: Hashable
    dtype: str
    text_format: TextFormat
    detects_sentinel: bool
    """False if the option `blanks` lists the missing markers."""
    numeric: bool = False
    """Whether a column that gets default bins becomes a `NumericVariable`."""
    label_order: Sequence[Any] | None = None
    is_required: bool = False
    """Whether an option names the column, which prevents automatic exclusion."""
    categorical: bool = False
    target: bool = False
    column_bins: int | Sequence[float] | None = None
    bin_count: int | None = None
    cuts: Sequence[float] | None = None
    """Cuts that were chosen in place of the default ones."""
    notes: list[Note] = field(default_factory=list)
    slices: Slices | None = None
    """Set for a column that gets default bins, if their cuts may move."""

    def build_variable(self, values: list[Any], counts: Ints) -> Variable:
        """`values` are distinct, and each occurs."""
        if not values:
            raise ExcludedColumnError("all missing")
        if self.label_order is not None:
            return self._build_ordered_variable(values, self.label_order)
        if self.column_bins is not None or len(values) >= _MIN_IDENTIFIERS:
            numeric = np.array([is_number(value) for value in values])
            words = [value for value in values if not is_number(value)]
            if numeric.any() and len(words) <= MAX_WORD_STATES:
                numbers = np.array([float(value) for value in values if is_number(value)])
                order = np.argsort(numbers)
                if self.needs_bins(numbers, counts[numeric]):
                    return self.build_binned_variable(numbers[order], counts[numeric][order], words)
        if self.column_bins is not None:
            raise InputError(
                f"{format_option('bins')} names {self.name!r}, which does not hold numbers."
            )
        return self._build_labelled_variable(values, counts)

    def needs_bins(self, numbers: Floats, counts: Ints) -> bool:
        if self.column_bins is not None:
            return bool(np.isfinite(numbers).any())
        if len(numbers) > MAX_DISCRETE_VALUES:
            is_class = self.target and are_integral(numbers) and not self._is_duration
            return not (
                self.categorical
                or (is_class and (not self.numeric or _are_class_codes(numbers, counts)))
            )
        # In a tiny table, fractions that all differ are measurements and no identifiers.
        all_differ = get_identifier_reason(len(numbers), int(counts.sum())) is not None
        return all_differ and not (
            self.is_required or (are_integral(numbers) and not self._is_duration)
        )

    def build_binned_variable(
        self, numbers: Floats, counts: Ints, words: Sequence[Any] = ()
    ) -> Variable:
        """`numbers` are sorted and distinct."""
        numbers, counts = self._drop_invalid_numbers(numbers, counts)
        if not (self.is_required or self._is_duration) and are_integral(numbers):
            if all(COMPACT_TIMESTAMP.fullmatch(format_number(float(x))) for x in numbers):
                raise ExcludedColumnError("dates")
            if self._are_serial(numbers, counts):
                raise ExcludedColumnError(
                    "all different" if counts.max() == 1 else "too many values"
                )
        rule = self.column_bins or self.bin_count or self.cuts
        bins, labels = make_bins(numbers, counts, rule)
        if rule is None and not (words or self.target or self.numeric) and len(labels) > 1:
            self.slices = make_slices(numbers, counts, bins)
        words = sorted(words, key=get_sort_key)
        kind, brief = ("numeric", "a number") if self.numeric else ("binned", f"{len(labels)} bins")
        action = (
            "is modelled as a number"
            if self.numeric
            else f"was cut into {brief}: {'; '.join(labels)}"
        )
        text, option_name = f"{self.name}{' (in seconds)' * self._is_duration} {action}.", None
        if bins.is_integer and self.column_bins is None and not self._is_duration:
            option_name = "categorical"
            text += f" If its integers are codes, name it in {format_option(option_name)}."
        self.notes.append(Note(self.name, kind, text, brief, option_name))
        if words:
            listed = ", ".join(f"{word!r:.40}" for word in words)
            text = (
                f"{self.name} has text among its numbers, kept as states of their own: {listed}. "
                f"List any that mean missing in {format_option('blanks')}."
            )
            self.notes.append(Note(self.name, "text kept", text, listed, "blanks"))
        states = [*labels, *(word for word in words if word not in labels)]
        variable_type = NumericVariable if self.numeric else Variable
        return variable_type(
            self.name, tuple(states), self.dtype, bins, text_format=self.text_format
        )

    @property
    def _is_duration(self) -> bool:
        return self.dtype.startswith(("timedelta", "duration"))

    def _drop_invalid_numbers(self, numbers: Floats, counts: Ints) -> tuple[Floats, Ints]:
        """Drop infinite values, and a sentinel such as -999 that lies outside the distribution."""
        is_finite = np.isfinite(numbers)
        if count := int(counts[~is_finite].sum()):
            effect = "count as missing" if self.numeric else "fall in its first or last bin"
            text = f"{self.name} is infinite in {count:,} row{'s' * (count > 1)}, which {effect}."
            self.notes.append(Note(self.name, "infinite", text, f"{count:,}"))
        numbers, counts = numbers[is_finite], counts[is_finite]
        marker = format_number(float(numbers[0]))
        if not (self.detects_sentinel and len(numbers) > 2 and _SENTINEL.fullmatch(marker)):
            return numbers, counts
        is_separated = numbers[1] - numbers[0] > 2 * (numbers[-1] - numbers[1])
        if numbers[1] < 0 and not is_separated:
            return numbers, counts
        self.text_format = self.text_format._replace(
            missing_markers=self.text_format.missing_markers | {marker}
        )
        text = (
            f"{self.name} has {marker} outside the range of its other values, and it was read as "
            f"missing. To keep it, list the missing markers in {format_option('blanks')}."
        )
        self.notes.append(Note(self.name, "sentinel", text, marker, "blanks"))
        return numbers[1:], counts[1:]

    def _build_ordered_variable(self, values: list[Any], labels: Sequence[Any]) -> Variable:
        """A label that occurs takes the type of the column's value: "1" becomes 1."""
        states = list(labels)
        for value, code in zip(
            values, Variable(self.name, tuple(labels)).encode_list(values), strict=True
        ):
            if code < 0:
                raise InputError(
                    f"Column {self.name!r} has the label {value!r:.60}, "
                    f"which {format_option('ordered')} "
                    f"does not list. Add it there, or list it in {format_option('blanks')}."
                )
            states[code] = value
        return Variable(self.name, tuple(states), self.dtype, has_declared_order=True)

    def _are_serial(self, numbers: Floats, counts: Ints) -> bool:
        """Whether integers are identifiers: measurements this dense would have duplicates."""
        distinct, rows = len(numbers), int(counts.sum())
        if _ID_NAME.search(str(self.name)) and distinct > 0.9 * rows:
            return True
        span = float(numbers[-1]) - float(numbers[0]) + 1
        return distinct == rows and (span <= 1.5 * rows or rows**2 / (2 * span) > 12)

    def _build_labelled_variable(self, values: list[Any], counts: Ints) -> Variable:
        if not self.is_required:
            if reason := get_identifier_reason(len(values), int(counts.sum())):
                raise ExcludedColumnError(reason)
            if len(values) > MAX_DISCRETE_VALUES and _are_dates(values):
                raise ExcludedColumnError("dates")
        rare = counts <= (0 if self.categorical or self.target else _get_pooling_threshold(counts))
        if not self.is_required and 2 * counts[rare].sum() > counts.sum():
            raise ExcludedColumnError("too many values")
        if rare.all():
            rare = ~rare
        if len(values) - rare.sum() > MAX_STATES:
            raise ExcludedColumnError(
                f"{len(values):,} values, where the limit is {MAX_STATES:,} states"
            )
        states = sorted((values[index] for index in np.flatnonzero(~rare)), key=get_sort_key)
        if not rare.any():
            return Variable(self.name, tuple(states), self.dtype)
        tail = sorted(
            np.flatnonzero(rare), key=lambda index: (-counts[index], get_sort_key(values[index]))
        )
        pool = make_unique_label("(other)", values)
        text = (
            f"{self.name} has {len(tail):,} rare labels, in {counts[rare].sum():,} rows, that were "
            f"pooled as {pool}. To keep them apart, name it in {format_option('categorical')}."
        )
        self.notes.append(
            Note(self.name, "pooled", text, f"{len(tail):,} rare labels", "categorical")
        )
        return Variable(
            self.name, (*states, pool), self.dtype, pooled=tuple(values[i] for i in tail)
        )


def get_identifier_reason(distinct: int, rows: int) -> str | None:
    """The reason to exclude a column of `distinct` labels in `rows` rows, or None."""
    if (distinct >= _MIN_IDENTIFIERS and distinct > 0.9 * rows) or (
        distinct > MIN_TAIL_LABELS and 2 * distinct > rows
    ):
        return "all different" if distinct == rows else "too many values"
    return None


def _are_class_codes(numbers: Floats, counts: Ints) -> bool:
    """Whether integers count up from 0 or 1 with balanced frequencies, unlike a measurement."""
    is_range = numbers.min() in (0, 1) and np.ptp(numbers) + 1 == len(numbers) <= HIGH_CARDINALITY
    # The variance of balanced counts is about their mean; a bell shape or a tail far exceeds it.
    return bool(is_range and counts.var() <= 2 * counts.mean() + (counts.mean() / 4) ** 2)


def make_unique_label(label: str, taken: Sequence[Any]) -> str:
    while label in taken:
        label = f"({label})"
    return label


def _get_pooling_threshold(counts: Ints) -> int:
    """Labels that occur no more often than this are pooled."""
    if len(counts) <= HIGH_CARDINALITY:
        tail = np.count_nonzero(counts <= 2)
        return 2 if tail > MIN_TAIL_LABELS and 3 * tail > 2 * len(counts) else 0
    rare = 4 if np.count_nonzero(counts <= 4) > MIN_TAIL_LABELS else 0
    return max(rare, int(np.sort(counts)[-MAX_STATES])) if len(counts) > MAX_STATES else rare


def _are_dates(values: list[Any]) -> bool:
    """Whether at least 90% of `values` are dates."""
    others = 0
    for value in values:
        others += not (is_date(value) if isinstance(value, str) else isinstance(value, _DATE_TYPES))
        if 10 * others > len(values):
            return False
    return True
