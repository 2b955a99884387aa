"""The one error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, row, column or option at fault."""

    def __init__(self, message: str, option_name: str | None = None) -> None:
        super().__init__(message)
        self.option_name = option_name
        """The option whose value is invalid, if the message starts with its Python name."""


def build_unknown_name_error(
    kind: str, name: object, known: Iterable[object], where: str = ""
) -> InputError:
    """The error for a misspelt `name`, with the nearest of the `known` ones."""
    candidates = {str(candidate).casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold(), candidates, n=1, cutoff=0)
    location = f" in {where}" if where else ""
    hint = f" The nearest is {candidates[nearest[0]]!r}." if nearest else ""
    return InputError(f"Unknown {kind} {name!r}{location}.{hint}")
