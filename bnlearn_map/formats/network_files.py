"""Reading BIF, XMLBIF and NET with pgmpy's parsers, which keep double precision."""

import math
import re
from typing import Any

import numpy as np

from bnlearn_map.core.checks import check_condition
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.data.limits import MAX_STATES
from bnlearn_map.data.schema import Schema, build_schema
from bnlearn_map.data.variable import Variable
from bnlearn_map.formats.files import FilePath, to_path
from bnlearn_map.learner.diagnostics import build_diagnostics
from bnlearn_map.model import Component, Model, TopStructure, create_unknown_support
from bnlearn_map.predictor.cpds.tables import ConditionalTable

READER_NAMES = {
    ".bif": "BIFReader",
    ".xmlbif": "XMLBIFReader",
    ".bifxml": "XMLBIFReader",
    ".xml": "XMLBIFReader",
    ".net": "NETReader",
}
_ROW_COUNT = 1e18
_PSEUDO_COUNT = 1e-30
"""A table holds `_ROW_COUNT` times each probability, so a zero becomes 1e-48 or less."""
_SUM_TOLERANCE = 0.01
"""Published tables are rounded to a few digits."""


def read_network(path: FilePath) -> Model:
    """The network in the format that the extension of `path` names. It has no training rows."""
    try:
        from pgmpy import readwrite
    except ImportError as error:
        raise InputError(f"Reading {path} needs pgmpy: pip install 'bnlearn-map[pgmpy]'") from error
    extension = to_path(path).suffix.lower()
    try:
        text = to_path(path).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    try:
        reader = getattr(readwrite, READER_NAMES[extension])(
            string=_normalize_syntax(text, extension)
        )
        reader.variable_property = {}  # pgmpy fails on an XMLBIF property without "="
        return _build_model(reader.get_model())
    except Exception as error:  # pgmpy has no error type of its own for invalid files
        raise InputError(f"{path} is not a valid {extension} network: {error}.") from error


def _normalize_syntax(text: str, extension: str) -> str:
    """Rewrite the valid syntax that pgmpy misreads."""
    if extension == ".bif":  # it ends a block at "}\\n" only
        return re.sub(r"\}[ \t]*(?=$|variable|probability)", "}\n", text, flags=re.MULTILINE)
    if extension == ".net":  # it splits a quoted state at spaces, commas and parentheses
        states = re.findall(r'states\s*=\s*\(((?:\s*"[^"]*")*)', text)
        for state in re.findall(r'"([^"]*)"', " ".join(states)):
            check_condition(re.fullmatch(r"[!-'*+\--~]+", state), f"pgmpy misreads {state!r}")
    return text


def _build_model(network: Any) -> Model:
    cpds = {cpd.variable: cpd for cpd in network.get_cpds()}
    check_condition(len(network), "it has no variable")
    variables = []
    for name in network.nodes:
        check_condition(name in cpds, f"{name!r} has no table")
        states = tuple(cpds[name].state_names[name])
        check_condition(len(set(states)) == len(states), f"{name!r} has a duplicate state")
        check_condition(len(states) <= MAX_STATES, f"{name!r} has over {MAX_STATES:,} states")
        variables.append(Variable(name, states, "str"))
    schema = build_schema(variables, {})
    tables = [_build_table(cpds[name], schema) for name in schema.names]
    dag = tuple(table.parents for table in tables)
    by_family = dict(zip(enumerate(dag), tables, strict=True))
    return Model(
        schema=schema,
        rows=0,
        settings={},
        notes=[],
        components=[Component(dag, 1.0, Lazy.from_value((0.0, 0.0)))],
        top=[TopStructure(1, False, math.nan, frozenset())],
        edges=create_unknown_support(dag),
        log_evidence=None,
        diagnostics=build_diagnostics("given", False, None, math.nan, False),
        tables=Lazy.from_value(by_family),
        log_normaliser=Lazy.from_value(None),
    )


def _build_table(cpd: Any, schema: Schema) -> ConditionalTable:
    child, *parents = map(schema.index, cpd.variables)
    values = np.asarray(cpd.values, np.float64).transpose([*(1 + np.argsort(parents)), 0])
    rows = values.reshape(-1, values.shape[-1])
    totals = rows.sum(axis=1, keepdims=True)
    check_condition(
        (rows >= 0).all() and (abs(totals - 1) <= _SUM_TOLERANCE).all(),
        f"a row of the table of {cpd.variable!r} is not a probability distribution",
    )
    return ConditionalTable(
        child=child,
        parents=tuple(sorted(parents)),
        shape=values.shape,
        configurations=np.array(list(np.ndindex(values.shape[:-1])), np.int16),
        counts=np.ascontiguousarray(rows / totals * _ROW_COUNT),
        concentration=_PSEUDO_COUNT,
        marginal_exponent=0.0,
        parent_exponent=0.0,
        base_measure=np.ones(sum(values.shape)),
    )
