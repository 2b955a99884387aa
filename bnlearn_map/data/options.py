"""The options about the table."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from bnlearn_map.core.checks import is_integer_between, to_list, to_plain_name
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.limits import MAX_LAGS, MAX_STATES

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
FILE_OPTIONS = (
    "separator", "decimal", "encoding", "header", "skip_rows", "part", "sheet", "keep_case",
)  # fmt: skip
"""The options that apply only to files."""


def format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def format_option(name: str) -> str:
    """An option's name for a message that Python and command-line users both read."""
    return f"{name}= ({format_flag(name)})"


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table and turn its columns into states.

    Attributes:
        ignore: Columns to leave out.
        categorical: Columns whose every value is a state: never binned, pooled or excluded.
        bins: How many bins a column of numbers gets; or, by column, a number of bins or a list
            of cut points.
        ordered: By column, its labels from lowest to highest.
        cpd: The local model. "auto" and "linear" model numeric columns as numbers; "table" bins
            them.
        missing: "unknown" treats missing values as missing at random; "state" makes them a state.
        weights: A column that counts how often each row occurred.
        interventions: A column that names, for each row, the columns that an intervention set.
        lags: How many earlier time steps a row may depend on. "auto" is 0 unless a column of
            dates or years orders the rows and earlier rows predict later ones.
        time: The column of dates or numbers that orders the rows. Without it, a number of lags
            uses the given order.
        group: The column that separates the series of a panel.
        blanks: The missing markers, besides an empty cell. In a file the default is NA,
            N/A, NaN, null, ? and their like.
        separator: The character between cells, or "tab" or "space". Detected by default.
        decimal: The decimal mark, "." or ",". Detected by default.
        encoding: The file's text encoding. UTF-8, UTF-16 and Windows-1252 are detected.
        header: Whether the first row names the columns. Needed only where it looks like data.
        skip_rows: How many lines stand above the table. Detected by default.
        part: Which table to read from a file that holds several: its number, or "all".
        sheet: The name or number of a workbook's sheet. By default the first that holds a table.
        keep_case: Whether a file's labels that differ only in case stay apart. By default short
            codes do, and words are merged.
    """

    ignore: Sequence[Hashable] = ()
    categorical: Sequence[Hashable] = ()
    bins: int | Mapping[Any, int | Sequence[float]] | None = None
    ordered: Mapping[Any, Sequence[Any]] | None = None
    cpd: Literal["auto", "linear", "table"] = "auto"
    missing: Literal["unknown", "state"] = "unknown"
    weights: Hashable | None = None
    interventions: Hashable | None = None
    lags: int | Literal["auto"] = "auto"
    time: Hashable | None = None
    group: Hashable | None = None
    blanks: Sequence[str] | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    part: int | Literal["all"] | None = None
    sheet: str | int | None = None
    keep_case: bool | None = None

    def __post_init__(self) -> None:
        for name, (is_valid, expected) in _CHECKS.items():
            value = getattr(self, name)
            if (value is not None or name in ("missing", "cpd", "lags")) and not is_valid(value):
                raise InputError(f"{format_option(name)} takes {expected}, not {value!r:.60}.")
        normalized = {
            "ignore": tuple(to_list(self.ignore)),
            "categorical": tuple(to_list(self.categorical)),
            "bins": _normalize_bins(self.bins),
            "ordered": self.ordered and {name: list(x) for name, x in self.ordered.items()},
            "lags": self.lags if isinstance(self.lags, str) else int(self.lags),
            "time": to_plain_name(self.time),
            "group": to_plain_name(self.group),
            "blanks": None if self.blanks is None else tuple(map(str, to_list(self.blanks))),
            "separator": self.separator and SEPARATOR_NAMES.get(self.separator, self.separator),
        }
        for name, value in normalized.items():
            object.__setattr__(self, name, value)
        if self.time is not None and self.time == self.group:
            raise InputError(
                f"{self.time!r} is in both {format_option('time')} and {format_option('group')}."
            )

    @property
    def lag_count(self) -> int:
        """0 for "auto", which `resolve_lags` replaces where it finds a series."""
        return 0 if self.lags == "auto" else self.lags

    @property
    def is_series(self) -> bool:
        return self.lag_count > 0 or self.time is not None


def _is_one_of(value: object, *choices: str) -> bool:
    return isinstance(value, str) and value in choices


def _is_separator(value: object) -> bool:
    one_character = isinstance(value, str) and len(value) == 1 and value.isascii()
    return _is_one_of(value, *SEPARATOR_NAMES) or (one_character and str(value) not in '"\r\n\0')


def _is_encoding(name: Any) -> bool:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _normalize_bins(bins: object) -> int | dict[Hashable, int | tuple[float, ...]] | None:
    if isinstance(bins, Mapping):
        return {
            name: _check_cut_points(rule, name)
            if isinstance(rule, Iterable)
            else _check_bin_count(rule)
            for name, rule in bins.items()
        }
    return None if bins is None else _check_bin_count(bins)


def _check_bin_count(count: Any) -> int:
    if not is_integer_between(count, 2, MAX_STATES):
        raise InputError(
            f"{format_option('bins')} takes a whole number from 2 to {MAX_STATES:,}, "
            "or that or a list "
            f"of cut points for each of some columns; not {count!r:.60}."
        )
    return int(count)


def _check_cut_points(points: Iterable[Any], name: Hashable) -> tuple[float, ...]:
    given = list(points)
    if all(isinstance(point, Real) and not math.isnan(point) for point in given):
        cuts = sorted({float(point) for point in given if math.isfinite(point)})
        if 0 < len(cuts) < MAX_STATES:
            return tuple(cuts)
    raise InputError(
        f"{format_option('bins')} for {name!r} takes 1 to {MAX_STATES - 1} numbers as cut points, "
        f"not {points!r:.60}."
    )


def _is_label_order(labels: Any) -> bool:
    is_list = isinstance(labels, Collection) and not isinstance(labels, str | Set | Mapping)
    return is_list and 0 < len(set(map(str, labels))) == len(labels) <= MAX_STATES


_CHECKS: dict[str, tuple[Any, str]] = {
    "ordered": (
        lambda value: isinstance(value, Mapping) and all(map(_is_label_order, value.values())),
        "a list of distinct labels for each column",
    ),
    "cpd": (
        lambda value: _is_one_of(value, "auto", "linear", "table"),
        "'auto', 'linear' or 'table'",
    ),
    "missing": (lambda value: _is_one_of(value, "unknown", "state"), "'unknown' or 'state'"),
    "weights": (lambda value: isinstance(value, Hashable), "a column's name"),
    "interventions": (lambda value: isinstance(value, Hashable), "a column's name"),
    "lags": (
        lambda value: is_integer_between(value, 0, MAX_LAGS) or _is_one_of(value, "auto"),
        f"a whole number from 0 to {MAX_LAGS} or 'auto'",
    ),
    "time": (lambda value: isinstance(value, Hashable), "a column's name"),
    "group": (lambda value: isinstance(value, Hashable), "a column's name"),
    "separator": (_is_separator, "one character, 'tab' or 'space'"),
    "decimal": (lambda value: _is_one_of(value, ".", ","), "'.' or ','"),
    "encoding": (_is_encoding, "the name of a text encoding"),
    "header": (lambda value: isinstance(value, bool), "True or False"),
    "skip_rows": (lambda value: is_integer_between(value, 0), "a whole number of at least 0"),
    "part": (
        lambda value: is_integer_between(value, 1) or _is_one_of(value, "all"),
        "1, 2, ... or 'all'",
    ),
    "sheet": (
        lambda value: is_integer_between(value, 1) or isinstance(value, str),
        "a name or 1, 2, ...",
    ),
    "keep_case": (lambda value: isinstance(value, bool), "True or False"),
}
