"""Users' names and states, escaped so that other programs accept them and they stay unique."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SYMBOLS = {
    "<=": " le ", "≤": " le ", ">=": " ge ", "≥": " ge ", "<": " lt ", ">": " gt ",
    "+": " plus ", "%": " pct ", "–": " to ", "−": "-", "ß": "ss",
}  # fmt: skip
_KEYWORDS = frozenset(
    ["data", "default", "discrete", "net", "network", "potential", "probability", "property",
     "table", "type", "variable"]
)  # fmt: skip


def make_unique_identifiers(values: Iterable[object]) -> list[str]:
    """Names for BIF and NET. They differ in more than case, which pgmpy's reader ignores."""
    return make_unique_names(values, to_identifier, str.lower)


def make_unique_names(
    values: Iterable[object], escape_text: Callable[[str], str], key: Callable[[str], str] = str
) -> list[str]:
    """Each value escaped, with _2, _3... appended where two would have the same `key`."""
    texts = [str(value) for value in values]
    escaped = [escape_text(text) for text in texts]
    reserved = {key(text) for text in escaped}
    last_number: dict[str, int] = {}
    # Values that need no escaping keep their text; the others get the suffixes.
    for index in sorted(range(len(texts)), key=lambda index: escaped[index] != texts[index]):
        stem = escaped[index]
        number = last_number.get(key(stem), 0) + 1
        while number > 1 and key(f"{stem}_{number}") in reserved:
            number += 1
        last_number[key(stem)] = number
        if number > 1:
            escaped[index] = f"{stem}_{number}"
    return escaped


def replace_unprintable(text: str) -> str:
    """`text` with a space for each character that XML cannot hold."""
    return _UNPRINTABLE.sub(" ", text)


def to_xml_text(text: str) -> str:
    """XML readers differ on runs of spaces, so none is written."""
    return " ".join(replace_unprintable(text).split()) or "_"


def to_identifier(text: str) -> str:
    word = _to_ascii_token(text, r"[^A-Za-z0-9_]+")
    # pgmpy finds these keywords inside longer names: "defaulted" starts a table, with the number e.
    word = re.sub(r"(table|default)(?=[0-9eE])|(node)$", r"\g<0>_", word)
    return word if re.match("[A-Za-z_]", word) else f"_{word}"


def to_state_token(text: str) -> str:
    """A state for BIF and NET: an integer, or a token that may contain dots and hyphens."""
    word = _to_ascii_token(text, r"[^A-Za-z0-9_.-]+")
    return word if re.match(r"[A-Za-z_]|-?[0-9]+$", word) else f"_{word}"


@lru_cache(maxsize=1024)  # columns share their states
def _to_ascii_token(text: str, invalid_pattern: str) -> str:
    for symbol, spelling in _SYMBOLS.items():
        text = text.replace(symbol, spelling)
    letters = "".join(map(_transliterate_character, unicodedata.normalize("NFKD", text)))
    word = "_".join(part for part in re.split(invalid_pattern, letters) if part)
    return f"{word}_" if word in _KEYWORDS else word


def _transliterate_character(character: str) -> str:
    if unicodedata.combining(character):
        return ""
    return (
        f"u{ord(character):04X}" if character.isalnum() and not character.isascii() else character
    )
