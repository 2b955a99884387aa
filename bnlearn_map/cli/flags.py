"""The command line's flags, derived from the fields and docstrings of `Options`."""

import inspect
import re
from collections.abc import Collection
from dataclasses import dataclass, field, fields, make_dataclass
from typing import Annotated, Any, get_type_hints

from cyclopts import Group, Parameter

from bnlearn_map.data.options import TableOptions
from bnlearn_map.options import Options

LEARNING, KNOWLEDGE, TABLE = (
    Group(title, sort_key=index) for index, title in enumerate(["Learning", "Knowledge", "Table"])
)

RepeatedFlag = Annotated[
    tuple[str, ...], Parameter(negative="", json_list=False, show_default=False)
]
"""A flag that may be repeated."""

_NOT_GIVEN: Any = object()

# The options whose Python types have no command-line form. `parsing` reads their text.
_FLAG_TYPES = {
    "ignore": (RepeatedFlag, "COLUMNS"),
    "categorical": (RepeatedFlag, "COLUMNS"),
    "bins": (RepeatedFlag, "N|COLUMN=N|COLUMN=CUT,CUT"),
    "ordered": (RepeatedFlag, "COLUMN=LABEL,LABEL"),
    "blanks": (RepeatedFlag, "TEXTS"),
    "weights": (str, "COLUMN"),
    "interventions": (str, "COLUMN"),
    "time": (str, "COLUMN"),
    "group": (str, "COLUMN"),
    "sheet": (str, "NAME|NUMBER"),
}


@Parameter(name="*", group=KNOWLEDGE)
@dataclass(frozen=True, kw_only=True)
class KnowledgeFlags:
    """What the user knows about the graph.

    Attributes:
        require: An edge that every graph holds.
        forbid: An edge that no graph holds. The other direction stays allowed.
        first: Columns whose parents can only be other --first columns.
        last: Columns whose children can only be other --last columns.
        tier: A group of columns; repeat it in order. No edge points to an earlier tier.
        belief: The prior probability of an edge.
    """

    require: Annotated[RepeatedFlag, Parameter(metavar="'A->B'")] = ()
    forbid: Annotated[RepeatedFlag, Parameter(metavar="'A->B'")] = ()
    first: Annotated[RepeatedFlag, Parameter(metavar="COLUMNS")] = ()
    last: Annotated[RepeatedFlag, Parameter(metavar="COLUMNS")] = ()
    tier: Annotated[RepeatedFlag, Parameter(metavar="COLUMNS")] = ()
    belief: Annotated[RepeatedFlag, Parameter(metavar="'A->B=P'")] = ()


class OptionFlags:
    """The base of the dataclasses that `build_flags` makes."""

    def get_given_options(self) -> dict[str, Any]:
        """Only what the user typed, so that each command keeps its own defaults."""
        return {name: value for name, value in vars(self).items() if value is not _NOT_GIVEN}


def build_flags(names: Collection[str]) -> Any:
    """An annotation that cyclopts turns into one flag for each of these options."""
    hints = get_type_hints(Options)
    helps = _parse_attribute_help(TableOptions) | _parse_attribute_help(Options)
    about_table = {option.name for option in fields(TableOptions)}
    flags = []
    for option in fields(Options):
        if option.name in names:
            hint, metavar = _FLAG_TYPES.get(option.name, (hints[option.name], None))
            flag = Parameter(
                help=helps.get(option.name),
                group=TABLE if option.name in about_table else LEARNING,
                metavar=metavar,
                show_default=option.default not in (None, ()) and str(option.default),
            )
            flags.append((option.name, Annotated[hint, flag], field(default=_NOT_GIVEN)))
    made = make_dataclass("Flags", flags, bases=(OptionFlags,))
    made.__module__ = __name__  # before Python 3.12 it is "types", which cyclopts will not expand
    return Annotated[made, Parameter(name="*")]


def list_options_except(*names: str) -> list[str]:
    return [option.name for option in fields(Options) if option.name not in ("knowledge", *names)]


def _parse_attribute_help(options: type) -> dict[str, str]:
    entries = re.findall(r"^    (\w+): (.+(?:\n     +.+)*)", inspect.getdoc(options) or "", re.M)
    return {name: " ".join(text.split()) for name, text in entries}
