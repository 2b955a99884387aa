"""The best network as BIF, XMLBIF and Hugin NET, in forms that pgmpy and pyAgrum both read.

pgmpy's own writers merge names that differ only in punctuation, so the text is written here.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.formats.dense import compute_dense_tables, get_export_tables
from bnlearn_map.formats.names import (
    make_unique_identifiers,
    make_unique_names,
    to_state_token,
    to_xml_text,
)
from bnlearn_map.model import Model

_PADDING_STATE = "never"
"""The second state of a one-state column, with probability 0: pyAgrum refuses a single state."""


class _Variable(NamedTuple):
    name: str
    states: list[str]
    parents: list[str]
    parent_states: list[list[str]]
    probabilities: Floats
    """(parent configurations, states)"""

    def format_rows(self, separator: str) -> Iterator[str]:
        return (separator.join(map(repr, row.tolist())) for row in self.probabilities)


def format_bif(model: Model) -> str:
    variables = _build_variables(model, make_unique_identifiers(model.schema.names), to_state_token)
    lines = ["network learned {", "}"]
    for variable in variables:
        states = f"[ {len(variable.states)} ] {{ {', '.join(variable.states)} }}"
        lines += [f"variable {variable.name} {{", f"  type discrete {states};", "}"]
    for variable in variables:
        given = f" | {', '.join(variable.parents)}" if variable.parents else ""
        lines.append(f"probability ( {variable.name}{given} ) {{")
        for configuration, row in zip(
            product(*variable.parent_states), variable.format_rows(", "), strict=True
        ):
            lines.append(
                f"  ({', '.join(configuration)}) {row};" if configuration else f"  table {row};"
            )
        lines.append("}")
    return "\n".join(lines) + "\n"


def format_net(model: Model) -> str:
    variables = _build_variables(model, make_unique_identifiers(model.schema.names), to_state_token)
    lines = ["net", "{", "}"]
    for variable in variables:
        states = " ".join(f'"{state}"' for state in variable.states)
        lines += [f"node {variable.name}", "{", f"  states = ({states});", "}"]
    for variable in variables:
        given = f" | {' '.join(variable.parents)}" if variable.parents else ""
        groups = [f"({row})" for row in variable.format_rows(" ")]
        for size in map(len, reversed(variable.parent_states)):
            starts = range(0, len(groups), size)
            groups = ["(" + "\n    ".join(groups[start : start + size]) + ")" for start in starts]
        lines += [f"potential ({variable.name}{given})", "{", f"  data = {groups[0]};", "}"]
    return "\n".join(lines) + "\n"


def format_xmlbif(model: Model) -> str:
    variables = _build_variables(
        model, make_unique_names(model.schema.names, to_xml_text), to_xml_text
    )
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines += _format_elements("NAME", ["learned"])
    for variable in variables:
        lines += ['<VARIABLE TYPE="nature">', *_format_elements("NAME", [variable.name])]
        lines += [*_format_elements("OUTCOME", variable.states), "</VARIABLE>"]
    for variable in variables:
        lines += ["<DEFINITION>", *_format_elements("FOR", [variable.name])]
        lines += _format_elements("GIVEN", variable.parents)
        lines += [f"  <TABLE>{' '.join(variable.format_rows(' '))}</TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>"]) + "\n"


def _format_elements(tag: str, texts: list[str]) -> list[str]:
    return [f"  <{tag}>{escape(text)}</{tag}>" for text in texts]


def _build_variables(
    model: Model, names: list[str], escape_text: Callable[[str], str]
) -> list[_Variable]:
    tables = get_export_tables(model, range(len(names)))
    states = [
        make_unique_names(
            [*column.states, *[_PADDING_STATE] * (len(column.states) == 1)], escape_text
        )
        for column in model.schema.columns
    ]
    variables = [
        _Variable(
            names[table.child],
            states[table.child],
            [names[parent] for parent in table.parents],
            [states[parent] for parent in table.parents],
            _pad_single_states(dense.reshape(table.shape)),
        )
        for table, dense in zip(tables, compute_dense_tables(model, tables), strict=True)
    ]
    return [variables[column] for column in model.schema.file_order]


def _pad_single_states(table: Floats) -> Floats:
    table = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, int(table.shape[-1] == 1))])
    shape = [max(size, 2) for size in table.shape]
    return np.broadcast_to(table, shape).reshape(-1, shape[-1])
