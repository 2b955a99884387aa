"""Parsing text as a missing value, a number, a date or a label."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.notes import Note
from bnlearn_map.data.options import TableOptions, format_option
from bnlearn_map.data.values import format_number, is_number

DEFAULT_MISSING_MARKERS = frozenset(
    ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "Null", "NULL"]
) | frozenset(["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
FILE_METADATA = "file_metadata"
_SHORT_WORDS = frozenset(["no", "ok", "on", "up", "ja", "si", "sí", "sì", "да"])
SPACES = "\0\x1a \t\r\n\u00a0\u202f\u200b\ufeff"

_ESCAPED_FORMULAS = tuple(f"'{sign}" for sign in "-+=@＝＋－＠")
_AS_ASCII = str.maketrans("０１２３４５６７８９．，−–－\u202f\u2009", "0123456789.,---  ")
_FORMATTED_NUMBER = re.compile(
    r"([-+]?)[$€£¥₹]? ?([-+]?)([\d.,][\d.,'’ eE+-]*?) ?[%$€£¥₹]?", re.ASCII
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d\d)*[{group}'’ ]\d{{3}})+"
        rf"|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?", re.ASCII)
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_CODE = re.compile(r"0\d+|\d{16,}")  # padded like 007, or with more digits than a float holds
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])\d\d?\1(?:\d\d){1,2}"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ,]+\d\d?:.*)?",
    re.IGNORECASE,
)
COMPACT_TIMESTAMP = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?"
)


class TextFormat(NamedTuple):
    """How text is read. With `decimal` None, a number such as 1,234 is ambiguous."""

    missing_markers: frozenset[str] = DEFAULT_MISSING_MARKERS
    decimal: str | None = None
    keep_case: bool | None = None
    separator: str | None = None

    @classmethod
    def from_options(cls, options: TableOptions) -> "TextFormat":
        blanks = (
            DEFAULT_MISSING_MARKERS
            if options.blanks is None
            else {"", *map(normalize_text, options.blanks)}
        )
        return cls(frozenset(blanks), options.decimal, options.keep_case)

    @property
    def missing_numbers(self) -> frozenset[float]:
        """Numeric markers such as -999, which are missing in any notation."""
        return _parse_marker_numbers(self.missing_markers)

    def is_missing_marker(self, value: object) -> bool:
        return (
            value in self.missing_numbers
            if is_number(value)
            else normalize_text(str(value)) in self.missing_markers
        )

    def get_label_key(self, label: str) -> str:
        """The key that equivalent labels share."""
        merges = is_word(label) if self.keep_case is None else not self.keep_case
        return label.casefold() if merges else label


@dataclass(frozen=True, eq=False)
class FileMetadata:
    """What the reader found out about a file, stored in `DataFrame.attrs[FILE_METADATA]`."""

    text_format: TextFormat
    options: TableOptions
    detected_decimal: str | None = None
    """The decimal mark, if the first rows determine it."""
    decimal_marks: Mapping[Hashable, str | None] = field(default_factory=dict)
    column_notes: Mapping[Hashable, list[Note]] = field(default_factory=dict)
    """These quote labels, so they are reported only for the columns that the model includes."""

    def __deepcopy__(self, _: object) -> Self:
        """pandas copies `attrs` at each column access, which is quadratic in the column count."""
        return self


@cache
def _parse_marker_numbers(texts: frozenset[str]) -> frozenset[float]:
    return frozenset(
        next(iter(result.values())) for result in map(parse_number_candidates, texts) if result
    )


def normalize_text(text: str) -> str:
    """Strip spaces and the apostrophe that escapes a formula in CSV output; normalize to NFC."""
    text = text.strip(SPACES)
    if text.startswith(_ESCAPED_FORMULAS):
        text = text[1:]
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def is_word(label: str) -> bool:
    """Whether case carries no meaning in `label`, as it can in Aa, mW or kPa."""
    pieces = re.findall(r"[^\W\d_]+", label)
    letters = "".join(pieces).casefold()
    plainly_cased = all(piece.isupper() or piece[1:] == piece[1:].lower() for piece in pieces)
    long_enough = max(map(len, pieces), default=0) >= 3 and len(set(letters)) > 1
    return plainly_cased and (long_enough or label.casefold() in _SHORT_WORDS)


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def is_numeral(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(text) or parse_number_candidates(text))


def parse_number_candidates(text: str) -> dict[str, float]:
    """The number that `text` is under each decimal mark that fits it."""
    if len(text) > 64:
        return {}
    if _INFINITY.fullmatch(text):
        return dict.fromkeys(".,", float(text))
    if text[:1] == "(" and text[-1:] == ")":
        text = "-" + text[1:-1]
    elif text[-1:] == "-" and text[-2:-1].isdigit():
        text = "-" + text[:-1]
    result = _FORMATTED_NUMBER.fullmatch(text.translate(_AS_ASCII))
    if result is None or (result[1] and result[2]):
        return {}
    sign, digits = result[1] + result[2], result[3]
    return {
        mark: float(sign + re.sub(rf"[^\deE+\-{mark}]", "", digits).replace(",", "."))
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }


def are_numbers(texts: Iterable[str], max_words: int) -> bool:
    """Whether at most `max_words` of the texts are anything else, and none is a code."""
    for text in texts:
        max_words -= not is_numeral(text)
        if max_words < 0 or _CODE.fullmatch(text):
            return False
    return True


def detect_decimal_mark(cells: Iterable[dict[str, float]]) -> str | None:
    """The decimal mark, if all unambiguous cells agree on it."""
    marks = {mark for cell in cells if len(cell) == 1 for mark in cell}
    return marks.pop() if len(marks) == 1 else None


def parse_number(text: str, decimal: str | None, column: Hashable) -> float | None:
    """None if `text` is no number. `decimal` applies only where both marks fit, as in 1,234."""
    candidates = parse_number_candidates(text)
    if decimal is None and len(set(candidates.values())) > 1:
        raise InputError(
            f"{text!r} in column {column!r} could be {candidates['.']:g} or {candidates[',']:g}. "
            f"Give the decimal mark with {format_option('decimal')}."
        )
    return candidates.get(decimal or ".", next(iter(candidates.values()), None))


def format_unambiguous_number(number: float, decimal: str = ".") -> str:
    """1.125 is written 1.1250, which no decimal mark parses as 1125."""
    text = format_number(number).replace(".", decimal)
    return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text) else text
