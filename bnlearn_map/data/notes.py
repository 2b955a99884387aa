"""The record of a decision about the user's data."""

from collections.abc import Hashable
from typing import NamedTuple


class Note(NamedTuple):
    """Something that was done to a column, or to the file when `column` is None."""

    column: Hashable | None
    kind: str
    text: str
    brief: str = ""
    option_name: str | None = None
    """The option that overrides the decision."""
