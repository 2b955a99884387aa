"""The saved form of variables. The field names of these structs are the file format."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import pandas as pd
from msgspec import Meta, Struct

from bnlearn_map.core.checks import check_condition
from bnlearn_map.data.discretization.binning import Bins
from bnlearn_map.data.limits import MAX_COLUMNS, MAX_STATES
from bnlearn_map.data.series import SeriesFormat
from bnlearn_map.data.text_format import TextFormat
from bnlearn_map.data.values import value_from_json, value_to_json
from bnlearn_map.data.variable import NumericVariable, Variable


class SavedBins(Struct):
    cuts: list[float]
    low: list[float]
    typical: list[float]
    high: list[float]
    whole: bool

    def __post_init__(self) -> None:
        is_valid = (
            len(self.cuts) + 1 == len(self.low) == len(self.typical) == len(self.high)
            and all(map(math.isfinite, self.cuts + self.low + self.typical + self.high))
            and self.cuts == sorted(set(self.cuts))
        )
        check_condition(is_valid, "invalid bins")


class SavedFormat(Struct, omit_defaults=True):
    blanks: list[str]
    decimal: Literal[".", ","] | None
    keep_case: bool | None
    separator: str | None = None


class SavedVariable(Struct, omit_defaults=True):
    name: Any
    states: Annotated[list[Any], Meta(min_length=1, max_length=MAX_STATES + 1)]
    dtype: str
    bins: SavedBins | None
    pooled: list[Any]
    blank_is_state: bool
    is_numeric: bool = False
    ordered: bool = False
    decimal: Literal[".", ","] | None = None
    extra_blanks: list[str] = []


class SavedSchema(Struct, omit_defaults=True):
    columns: Annotated[list[SavedVariable], Meta(min_length=1, max_length=MAX_COLUMNS)]
    file_order: list[int]
    n_source_columns: int
    set_aside: list[tuple[Any, str]]
    spelling: SavedFormat
    series: SeriesFormat | None = None


def serialize_variables(variables: Sequence[Variable]) -> tuple[list[SavedVariable], SavedFormat]:
    """The variables, and the part of the text format that they share."""
    shared = frozenset.intersection(
        *(variable.text_format.missing_markers for variable in variables)
    )
    saved = [
        SavedVariable(
            name=value_to_json(variable.name),
            states=list(map(value_to_json, variable.states)),
            dtype=variable.dtype,
            bins=None if variable.bins is None else _serialize_bins(variable.bins),
            pooled=list(map(value_to_json, variable.pooled)),
            blank_is_state=variable.blank_is_state,
            is_numeric=variable.is_numeric,
            ordered=variable.has_declared_order,
            decimal=variable.text_format.decimal,  # type: ignore[arg-type]
            extra_blanks=sorted(variable.text_format.missing_markers - shared),
        )
        for variable in variables
    ]
    first = variables[0].text_format
    return saved, SavedFormat(sorted(shared), ".", first.keep_case, first.separator)


def _serialize_bins(bins: Bins) -> SavedBins:
    return SavedBins(
        list(bins.cuts), list(bins.low), list(bins.typical), list(bins.high), bins.is_integer
    )


def deserialize_variable(saved: SavedVariable, shared: SavedFormat) -> Variable:
    name = value_from_json(saved.name)
    states, pooled = (tuple(map(value_from_json, part)) for part in (saved.states, saved.pooled))
    values, bins = [*states, *pooled], None
    if (b := saved.bins) is not None:
        bins = Bins(tuple(b.cuts), tuple(b.low), tuple(b.typical), tuple(b.high), b.whole)
    bin_count = len(bins.typical) if bins else 0
    min_state_count = bin_count + bool(pooled) + saved.blank_is_state
    check_condition(min_state_count <= len(states), f"{name!r} has too few states")
    check_condition(not saved.is_numeric or bin_count == len(states), f"{name!r} is not numeric")
    check_condition(len(set(values)) == len(values), f"{name!r} has a duplicate state")
    check_condition(
        all(pd.isna(value) is not True for value in values), f"{name!r} has a null state"
    )
    # A shared point is the default, and says nothing about the training file.
    decimal = saved.decimal or ("," if shared.decimal == "," else None)
    text_format = TextFormat(
        frozenset(shared.blanks + saved.extra_blanks), decimal, shared.keep_case, shared.separator
    )
    return (NumericVariable if saved.is_numeric else Variable)(
        name, states, saved.dtype, bins, pooled, saved.blank_is_state, text_format, saved.ordered
    )
