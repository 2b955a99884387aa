"""Choosing one text encoding for a whole file."""

import codecs
import re

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.options import format_option
from bnlearn_map.readers.source import Source, read_blocks

# Bytes that Western text does not have: a UTF-8 sequence, or a word of only non-ASCII letters.
_NOT_WESTERN = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\x80-\xff]{4}"
    rb"|(?<![A-Za-z])[\xc0-\xff]{2,}(?![A-Za-z])"
)


def detect_encoding(source: Source, default: str | None = None) -> str:
    """UTF-16 by its byte-order mark; else UTF-8 if valid; else `default` or Windows-1252."""
    with source.path.open("rb") as file:
        if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        try:
            for _ in codecs.iterdecode(read_blocks(file), "utf-8"):
                pass
        except UnicodeDecodeError:
            file.seek(0)
        else:
            return "utf-8"
        for number, line in enumerate(() if default else file, 1):
            if not line.isascii() and _NOT_WESTERN.search(line):
                raise build_encoding_error(source.name, f" (see line {number:,})")
    return default or "cp1252"


def build_encoding_error(file_name: str, location: str = "") -> InputError:
    return InputError(
        f"{file_name} is a binary file, or text in an unknown or mixed encoding{location}. "
        f"If it is text, save it as UTF-8 or name its encoding with {format_option('encoding')}."
    )
