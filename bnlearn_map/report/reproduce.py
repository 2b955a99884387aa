"""The Python call and the shell command that repeat a run."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from bnlearn_map.core.checks import to_plain_name
from bnlearn_map.data.options import format_flag
from bnlearn_map.formats.json_text import to_json_value
from bnlearn_map.formats.labelled import name_edges
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.model import Model
from bnlearn_map.options import Options

DEFAULT_PATH = "data.csv"
"""It stands for a table that was not read from a file."""
_RESULT_NAMES = {"learn": "posterior", "fit": "network", "compare_priors": "study"}
_COMMANDS = {"learn": ["learn-structure"], "compare_priors": ["learn-structure", "compare-priors"]}


class Invocation(NamedTuple):
    function: str
    path: str | None
    keywords: Mapping[str, Any]
    """Plain data, as from `Options.to_settings`."""

    def format_call(self) -> str:
        """`repr` keeps users' text inside its quotes."""
        comment = "" if self.path else "  # replace with your DataFrame or its file"
        lines = [f"    {self.path or DEFAULT_PATH!r},{comment}"]
        for name, value in self.keywords.items():
            text = _format_knowledge(value) if name == "knowledge" else repr(value)
            lines.append(f"    {name}={text},")
        start = f"{_RESULT_NAMES[self.function]} = bm.{self.function}("
        return "\n".join(["import bnlearn_map as bm", "", start, *lines, ")"])

    def format_command(self) -> str | None:
        """None for `fit`, which has no command. `truth` is omitted, since its flag takes a file."""
        if self.function not in _COMMANDS:
            return None
        path = self.path or DEFAULT_PATH
        words = [*_COMMANDS[self.function], f"./{path}" if path.startswith("-") else path]
        for name, value in self.keywords.items():
            for flag, text in _list_flags(name, value) if name != "truth" else ():
                words += format_flag_words(flag, text)
        return shlex.join(words)


def build_model_invocation(model: Model) -> Invocation:
    keywords, path = omit_defaults(model.settings), model.schema.source_path
    if model.diagnostics["search"] != "given":
        return Invocation("learn", path, keywords)
    edges = name_edges(model, list_edges(model.components[0].dag))
    return Invocation("fit", path, {"edges": to_plain_edges(edges), **keywords})


def to_plain_edges(edges: Iterable[Iterable[Any]]) -> list[tuple[Any, ...]]:
    return [tuple(map(to_plain_name, edge)) for edge in edges]


def omit_defaults(settings: Mapping[str, Any], defaults: Options | None = None) -> dict[str, Any]:
    """The target, and the options that differ from `defaults`."""
    defaults = defaults or Options(likelihood=settings.get("likelihood", Options.likelihood))
    default_values = defaults.to_settings() | {"likelihood": Options.likelihood}
    return {
        name: settings[name]
        for name in ["target", *(option.name for option in fields(Options))]
        if settings.get(name) is not None
        and to_json_value(settings[name]) != to_json_value(default_values.get(name))
    }


def format_flag_words(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [format_flag(name if value else f"no_{name}")]
    flag, text = format_flag(name), str(value)
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def _format_knowledge(parts: Mapping[str, Any]) -> str:
    parts = to_json_value(parts)
    beliefs = {(parent, child): belief for parent, child, belief in parts.get("beliefs", [])}
    given = {name: part for name, part in {**parts, "beliefs": beliefs}.items() if part}
    return f"bm.Knowledge({', '.join(f'{name}={part!r}' for name, part in given.items())})"


def _list_flags(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The inverse of `cli.parsing`."""
    if name == "knowledge":
        for part, flag in (("required", "require"), ("forbidden", "forbid")):
            yield from ((flag, f"{parent}->{child}") for parent, child in value.get(part, ()))
        yield from (("belief", f"{a}->{b}={belief}") for a, b, belief in value.get("beliefs", ()))
        yield from ((end, _join_items(value[end])) for end in ("first", "last") if value.get(end))
        yield from (("tier", _join_items(tier)) for tier in value.get("tiers", ()))
    elif isinstance(value, Mapping):
        for column, rule in value.items():
            # The trailing comma tells one cut point from a number of bins.
            text = rule if isinstance(rule, int) else _join_items(rule) + "," * (len(rule) == 1)
            yield name, f"{column}={text}"
    else:
        yield name, _join_items(value) if isinstance(value, list | tuple) else value


def _join_items(items: Iterable[Any]) -> str:
    """A line of CSV."""
    return ",".join(
        '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
        for text in map(str, items)
    )
