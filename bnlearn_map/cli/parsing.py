"""Reading the text of flags as column names, edges, numbers and bins.

Where text could be read in two ways, the names in `columns` decide.
"""

import csv
import re
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from bnlearn_map.cli.flags import KnowledgeFlags
from bnlearn_map.core.errors import InputError
from bnlearn_map.graphs.knowledge import Knowledge

if TYPE_CHECKING:
    from bnlearn_map.data.schema import Schema

_ARROW = re.compile("->|→")


def split_list(texts: Iterable[str], columns: Collection[str] = ()) -> list[str]:
    """Items between commas. An item with a comma of its own is quoted as in CSV, or comes alone."""
    items = []
    for text in texts:
        if text in columns:
            items.append(text)
        else:
            row = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
            items += [item.strip() for item in row if item.strip()]
    return items


def parse_numbers(texts: Iterable[str], flag: str, kind: type[Any] = float) -> list[Any]:
    items = split_list(texts)
    try:
        return [kind(item) for item in items]
    except ValueError:
        expected = "whole numbers" if kind is int else "numbers"
        raise InputError(f"{flag} takes {expected}, not {','.join(items)!r}.") from None


def parse_study_design(
    strengths: Collection[str], likelihoods: Collection[str], sizes: Collection[str] | None
) -> dict[str, Any]:
    """Keywords of `compare_priors`. A bare --sizes leaves the choice of sizes to the study."""
    design: dict[str, Any] = {}
    if strengths:
        design["strengths"] = parse_numbers(strengths, "--strengths")
    if likelihoods:
        design["likelihoods"] = split_list(likelihoods)
    if sizes is not None:
        design["sizes"] = parse_numbers(sizes, "--sizes", int) or True
    return design


def parse_evidence(
    texts: Iterable[str], columns: Collection[str], usage: str = "Evidence is written COLUMN=VALUE"
) -> dict[str, str]:
    """COLUMN=VALUE, where both may hold `=`, as in `income=<=50K`."""
    given: dict[str, str] = {}
    for text in texts:
        splits = [(text[: m.start()], text[m.end() :]) for m in re.finditer("=", text)]
        if not splits:
            raise InputError(f"{usage}, not {text!r}.")
        name, value = next((split for split in splits[::-1] if split[0] in columns), splits[0])
        if given.setdefault(name, value) != value:
            raise InputError(f"{name!r} is given twice: {given[name]!r} and {value!r}.")
    return given


def parse_conditions(texts: Iterable[str], schema: "Schema") -> dict[str, Any]:
    """COLUMN=VALUE, where a value that is no state may be a list A,B or an interval LOW..HIGH."""
    conditions: dict[str, Any] = {}
    for name, text in parse_evidence(texts, {str(name) for name in schema.names}).items():
        column = schema.columns[schema.index(name)]
        try:
            column.encode_value(text)
            conditions[name] = text
        except InputError:
            if column.accepts_numbers and text.count("..") == 1:
                conditions[name] = _parse_interval(text)
            elif len(states := split_list([text])) > 1:
                conditions[name] = states
            else:
                raise
    return conditions


def parse_options(typed: dict[str, Any], columns: Collection[str] = ()) -> dict[str, Any]:
    """The keywords of `learn` for what was typed."""
    readers: dict[str, Callable[[Any], Any]] = {
        "ignore": lambda texts: split_list(texts, columns),
        "categorical": lambda texts: split_list(texts, columns),
        "bins": _parse_bins,
        "ordered": lambda texts: {
            name: split_list([labels])
            for name, labels in parse_evidence(
                texts, columns, "--ordered takes COLUMN=LABEL,LABEL"
            ).items()
        },
        "blanks": split_list,
        "sheet": lambda text: int(text) if text.isdecimal() else text,
    }
    return {name: readers[name](text) if name in readers else text for name, text in typed.items()}


def parse_knowledge(flags: KnowledgeFlags, columns: Collection[str]) -> Knowledge | None:
    if flags == KnowledgeFlags():
        return None
    return Knowledge(
        required=[_parse_edge(text, "--require", columns) for text in flags.require],
        forbidden=[_parse_edge(text, "--forbid", columns) for text in flags.forbid],
        first=split_list(flags.first, columns),
        last=split_list(flags.last, columns),
        tiers=[split_list([tier], columns) for tier in flags.tier],
        beliefs=dict(_parse_belief(text, columns) for text in flags.belief),
    )


def _parse_interval(text: str) -> tuple[float | None, ...]:
    try:
        return tuple(float(end) if end.strip() else None for end in text.split(".."))
    except ValueError:
        raise InputError(f"An interval is written 20..30, 20.. or ..30, not {text!r}.") from None


def _parse_edge(text: str, flag: str, columns: Collection[str]) -> tuple[str, str]:
    splits = [(text[: m.start()].strip(), text[m.end() :].strip()) for m in _ARROW.finditer(text)]
    if len(splits) > 1:
        splits = [split for split in splits if all(end in columns for end in split)]
    if len(splits) != 1 or not all(splits[0]):
        raise InputError(
            f"{flag} takes one edge as 'A->B', not {text!r}. "
            "Keep the quotes, or the shell reads > as a redirection."
        )
    return splits[0]


def _parse_belief(text: str, columns: Collection[str]) -> tuple[tuple[str, str], float]:
    edge, _, probability = text.rpartition("=")
    try:
        edge_probability = float(probability)
    except ValueError:
        raise InputError(f"--belief is written 'A->B=0.9', not {text!r}.") from None
    return _parse_edge(edge or text, "--belief", columns), edge_probability


def _parse_bins(texts: Collection[str]) -> int | dict[str, Any]:
    """`Age=4` is a number of bins; `Age=18,65` and `Age=18,` are cut points."""
    rules: dict[str, Any] = {}
    for text in texts:
        name, _, rule = (part.strip() for part in text.rpartition("="))
        if not name and not (rule.isdecimal() and len(texts) == 1):
            raise InputError(
                "--bins takes one number for all columns, or else COLUMN=N or COLUMN=CUT,CUT "
                f"for each of some; not {text!r}."
            )
        if not name:
            return int(rule)
        rules[name] = int(rule) if rule.isdecimal() else parse_numbers([rule], "--bins")
    return rules
