"""The columns of a learned table, which encode new rows as the training rows were."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import MISSING, UNSEEN, Bools, Codes, Floats, Ints
from bnlearn_map.core.checks import check_condition
from bnlearn_map.core.errors import InputError, build_unknown_name_error
from bnlearn_map.data.cells import get_column_arrays
from bnlearn_map.data.schema_json import SavedSchema, deserialize_variable, serialize_variables
from bnlearn_map.data.series import SeriesFormat, find_new_history_rows, split_lagged_name
from bnlearn_map.data.text_format import FILE_METADATA, normalize_text
from bnlearn_map.data.values import get_sort_key, value_from_json, value_to_json
from bnlearn_map.data.variable import NumericVariable, Variable


def get_default_name(index: int) -> str:
    """The name for a file's column that has none."""
    return f"column{index + 1}"


class UnseenWarning(UserWarning):
    """New rows hold values that the training rows did not."""

    def __init__(self, counts: Mapping[Hashable, int]) -> None:
        super().__init__(counts)
        self.counts = counts
        """The number of such cells, by column."""

    def __str__(self) -> str:
        listed = ", ".join(f"{count:,} in {name!r}" for name, count in self.counts.items())
        return f"Cells with a value not seen in training: {listed}."


@dataclass
class Schema:
    """`columns` are sorted by number of states, then by name, so file order has no effect.

    `file_order` lists their indices in the user's order.
    """

    columns: Sequence[Variable]
    file_order: Sequence[int]
    n_source_columns: int
    excluded: Mapping[Hashable, str] = field(default_factory=dict)
    """The reason for each excluded column."""
    series: SeriesFormat | None = None
    """None if the rows are independent."""
    source_path: str | None = field(default=None, compare=False)
    """The training file, as the user named it. It is not saved."""

    @cached_property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @cached_property
    def n_states(self) -> Ints:
        return np.array([len(column.states) for column in self.columns], np.int64)

    @cached_property
    def numeric_indices(self) -> Ints:
        return np.flatnonzero([variable.is_numeric for variable in self.columns])

    @cached_property
    def numeric_variables(self) -> list[NumericVariable]:
        return [variable for variable in self.columns if isinstance(variable, NumericVariable)]

    @cached_property
    def lags(self) -> Ints:
        """Each variable's lag: 2 for `x[t-2]`, and 0 unless it is a lagged copy."""
        return np.array([lag for _, lag in self._origins], np.int64)

    @cached_property
    def base_indices(self) -> Ints:
        """For a lagged copy, the index of the variable that it copies; else its own."""
        return np.array([index for index, _ in self._origins], np.int64)

    @cached_property
    def current_indices(self) -> Ints:
        """The variables that are not lagged copies, in the user's order."""
        return np.array([index for index in self.file_order if not self.lags[index]], np.int64)

    @cached_property
    def previous_indices(self) -> Ints:
        """For a lagged copy, the variable that held its value a step earlier; else its own."""
        indices = {origin: index for index, origin in enumerate(self._origins)}
        return np.array([indices[base, max(lag - 1, 0)] for base, lag in self._origins], np.int64)

    @cached_property
    def is_exogenous(self) -> Bools:
        """The variables that take no parents: lagged copies, and constants of a panel's groups."""
        has_copies = np.isin(np.arange(len(self.columns)), self.base_indices[self.lags > 0])
        return ~has_copies if has_copies.any() else has_copies

    def find(self, name: object) -> int | None:
        """The index of the variable with this name, or whose name has the same text."""
        try:
            return self._indices[name]
        except (KeyError, TypeError):  # the latter for an unhashable name
            return self._indices.get(normalize_text(str(name)))

    def index(self, name: object) -> int:
        number = self.find(name)
        if number is not None:
            return number
        if isinstance(name, Hashable) and name in self.excluded:
            raise InputError(f"Column {name!r} was excluded ({self.excluded[name]}).")
        raise build_unknown_name_error("column", name, self.names)

    def match_columns(self, frame: pd.DataFrame) -> dict[int, Hashable]:
        """Map variable indices to columns of `frame`: by name, else ignoring case and spacing."""
        names = [name for name in frame.columns.tolist() if name not in self.excluded]
        matches: dict[int, Hashable] = {
            index: name for name in names if (index := self.find(name)) is not None
        }
        if len(matches) == len(names):
            return matches
        absent = [index for index in range(len(self.columns)) if index not in matches]
        keys = {index: _normalize_name(self.names[index]) for index in absent}
        key_counts = Counter(keys.values())
        by_key = {key: index for index, key in keys.items() if key_counts[key] == 1}
        for name in (name for name in names if self.find(name) is None):
            # With few rows, an unnamed first column of a file looks like a row index.
            key = get_default_name(0) if name == "" and FILE_METADATA in frame.attrs else name
            index = by_key.get(_normalize_name(key))
            if index is not None and matches.setdefault(index, name) != name:
                raise InputError(
                    f"Columns {matches[index]!r} and {name!r} both match {self.names[index]!r}."
                )
        return matches

    def check_column_names(self, frame: pd.DataFrame, target_index: int | None = None) -> None:
        """Refuse an unknown column whose name is almost that of a variable that `frame` lacks.

        Warn if every column is unknown.
        """
        matches = self.match_columns(frame)
        known = {*matches.values(), *self.excluded}
        unknown = [name for name in frame.columns.tolist() if name not in known]
        absent = {
            _normalize_name(name): name
            for index, name in enumerate(self.names if unknown else ())
            if index not in matches and index != target_index
        }
        for name in unknown:
            key = _normalize_name(name)
            for nearest in get_close_matches(key, absent, cutoff=0.82):
                if re.findall(r"\d+", key) == re.findall(r"\d+", nearest):  # x12 is not x1
                    raise InputError(
                        f"Unknown column {name!r} in the rows. The nearest is {absent[nearest]!r}, "
                        "which they lack. Rename the column or remove it."
                    )
        if 0 < len(unknown) == frame.shape[1]:
            warnings.warn(
                f"No column of the rows is in the model, whose first is "
                f"{self.names[self.file_order[0]]!r}; so every cell counts as unknown.",
                stacklevel=4,
            )

    def encode(
        self, frame: pd.DataFrame, warn: bool = True, skip_index: int | None = None
    ) -> Codes:
        """The codes of new rows. The variable `skip_index` is left missing.

        A lagged copy that `frame` lacks is taken from its earlier rows.
        """
        codes = np.full((len(self.columns), len(frame)), MISSING, np.int16)
        arrays, file = get_column_arrays(frame), frame.attrs.get(FILE_METADATA)
        matches = self.match_columns(frame)
        for index, name in matches.items():
            if index != skip_index or self.series is not None:
                variable = self.columns[index]
                codes[index] = variable.encode(arrays[name], variable.resolve_text_format(file))
        for index, base, rows in self._list_lag_sources(arrays, matches):
            codes[index] = np.where(rows < 0, MISSING, codes[base, rows])
        if skip_index is not None:
            codes[skip_index] = MISSING
        if warn and codes.size and codes.min() == UNSEEN:
            self._warn_of_unseen(codes)
        return codes

    def encode_values(self, frame: pd.DataFrame) -> Floats:
        """The numbers of new rows, shaped (`numeric_indices`, rows); NaN where unknown."""
        values = np.full((len(self.numeric_indices), len(frame)), np.nan)
        arrays, matches = get_column_arrays(frame), self.match_columns(frame)
        for row, index, variable in zip(
            values, self.numeric_indices.tolist(), self.numeric_variables, strict=True
        ):
            if index in matches:
                text_format = variable.resolve_text_format(frame.attrs.get(FILE_METADATA))
                row[:] = variable.encode_values(arrays[matches[index]], text_format)
        first = len(self.columns) - len(values)
        for index, base, rows in self._list_lag_sources(arrays, matches):
            if index >= first:
                values[index - first] = np.where(rows < 0, np.nan, values[base - first, rows])
        return values

    def to_json(self) -> dict[str, Any]:
        columns, shared_format = serialize_variables(self.columns)
        excluded = [(value_to_json(name), reason) for name, reason in self.excluded.items()]
        saved = SavedSchema(
            columns,
            list(map(int, self.file_order)),
            self.n_source_columns,
            excluded,
            shared_format,
            self.series,
        )
        return dict(msgspec.to_builtins(saved))

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        try:
            saved = msgspec.convert(data, SavedSchema)
            schema = cls(
                [deserialize_variable(column, saved.spelling) for column in saved.columns],
                saved.file_order,
                saved.n_source_columns,
                {value_from_json(name): reason for name, reason in saved.set_aside},
                saved.series,
            )
            check_condition(
                len(set(schema.names)) == len(saved.columns), "two columns have one name"
            )
            is_permutation = sorted(saved.file_order) == list(range(len(saved.columns)))
            check_condition(is_permutation, "an invalid column order")
            for variable, base in zip(schema.columns, schema.base_indices.tolist(), strict=True):
                is_copy = replace(variable, name=schema.names[base]) == schema.columns[base]
                check_condition(is_copy, f"{variable.name!r} differs from the column it copies")
            schema._check_series()
        except (
            msgspec.ValidationError,
            KeyError,
            TypeError,
            ValueError,
            AttributeError,
            ArithmeticError,
        ) as error:
            raise InputError(f"The description of the columns is damaged: {error}.") from error
        return schema

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        by_text: dict[Hashable, int] = {
            normalize_text(str(name)): index for index, name in enumerate(self.names)
        }
        return by_text | {name: number for number, name in enumerate(self.names)}

    @cached_property
    def _origins(self) -> list[tuple[int, int]]:
        """Each variable's base index and lag."""
        max_lag, origins = self.series.lags if self.series else 0, []
        for index, (name, lag) in enumerate(map(split_lagged_name, self.names)):
            base = self.find(name) if 0 < lag <= max_lag else None
            origins.append((index, 0) if base is None else (base, lag))
        return origins

    def _check_series(self) -> None:
        """Kernels do not check the range of a state."""
        copy_counts = np.bincount(self.base_indices)[self.base_indices[self.lags > 0]] - 1
        check_condition((copy_counts == self.lags.max()).all(), "a lagged copy is absent")
        if self.series is not None and self.series.recent_cells:
            recent = np.array(self.series.recent_cells, np.float64)
            for index, cells in zip(self.current_indices, recent, strict=True):
                is_state = np.isin(cells, range(self.n_states[index])) | np.isnan(cells)
                is_valid = ~np.isinf(cells) if self.columns[index].is_numeric else is_state
                check_condition(len(cells) > 0 and is_valid.all(), "invalid recent cells")

    def _list_lag_sources(
        self, arrays: Mapping[Hashable, Any], matches: Collection[int]
    ) -> list[tuple[int, int, Ints]]:
        """(copy, base variable, row of the base or -1) for the copies that are not in `matches`."""
        if self.series is None or not self.series.lags:
            return []
        absent = [index for index in np.flatnonzero(self.lags).tolist() if index not in matches]
        history = find_new_history_rows(arrays, self.series) if absent else None
        if history is None:
            return []
        return [(index, self.base_indices[index], history[self.lags[index]]) for index in absent]

    def _warn_of_unseen(self, codes: Codes) -> None:
        counts = zip(self.names, np.count_nonzero(codes == UNSEEN, axis=1), strict=True)
        warnings.warn(UnseenWarning({name: int(n) for name, n in counts if n}), stacklevel=4)


def build_schema(variables: Sequence[Variable], excluded: Mapping[Hashable, str]) -> Schema:
    """`variables` are in the user's order. Categorical ones are sorted before numeric ones."""
    keys = [(math.inf if v.is_numeric else len(v.states), get_sort_key(v.name)) for v in variables]
    order = sorted(range(len(variables)), key=keys.__getitem__)
    file_order = sorted(range(len(order)), key=order.__getitem__)
    columns = [variables[index] for index in order]
    return Schema(columns, file_order, len(variables) + len(excluded), excluded)


def join_cells(codes: Codes, values: Floats) -> Floats:
    """Shaped (variables, rows): the states, then the numbers; NaN where missing or unseen."""
    states = codes[: len(codes) - len(values)]
    return np.vstack([np.where(states < 0, np.nan, states), values])


def _normalize_name(name: object) -> str:
    return re.sub(r"[\s_.-]+", "", normalize_text(str(name)).casefold())
