"""A model as JSON data, and back. Kernels do not check bounds, so all input is validated."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from bnlearn_map.core.checks import check_condition, to_plain_name
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.data.notes import Note
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.values import value_from_json, value_to_json
from bnlearn_map.formats.json_text import to_json_value
from bnlearn_map.formats.regression_json import (
    decode_regressions,
    encode_features,
    encode_regression,
)
from bnlearn_map.formats.saved_types import (
    TOLERANCE,
    SavedEdges,
    SavedModel,
    SavedNetwork,
    SavedNote,
    SavedStructure,
)
from bnlearn_map.formats.study_json import decode_study, encode_study
from bnlearn_map.graphs.dag import Dag, list_edges, sort_topologically
from bnlearn_map.model import Component, Diagnostics, EdgeSupport, Model, TopStructure
from bnlearn_map.predictor.cpds.regression import Cpd
from bnlearn_map.predictor.cpds.tables import ConditionalTable


def encode_model(model: Model) -> dict[str, Any]:
    families = dict.fromkeys(f for member in model.components for f in enumerate(member.dag))
    all_tables, all_regressions = model.tables(), model.regressions()
    tables = [all_tables[family] for family in families if family in all_tables]
    regressions = [all_regressions[family] for family in families if family in all_regressions]
    cpds: list[Cpd] = [*tables, *regressions]
    indices = {(cpd.child, cpd.parents): index for index, cpd in enumerate(cpds)}
    networks = [
        {
            "cpds": [indices[family] for family in enumerate(member.dag)],
            "weight": float(member.weight),
            "log_likelihood": float(member.log_likelihood),
            "penalty": float(member.penalty),
        }
        for member in model.components
    ]
    return {
        "schema": model.schema.to_json(),
        "rows": int(model.rows),
        "settings": to_json_value(model.settings),
        "notes": [
            {
                "column": None if note.column is None else value_to_json(note.column),
                "kind": note.kind,
                "text": note.text,
                "brief": note.brief,
                "option_name": note.option_name,
            }
            for note in model.notes
        ],
        "tables": [table.to_json() for table in tables],
        "features": encode_features(regressions),
        "regressions": [encode_regression(cpd) for cpd in regressions],
        "networks": networks,
        "top": [
            # A count of DAGs is text, because many JSON readers round large numbers.
            to_json_value(
                {
                    "dags": str(top.dags),
                    "dags_estimated": top.dags_estimated,
                    "probability": top.probability,
                    "undecided": sorted(top.undecided),
                }
            )
            for top in model.top
        ],
        "edges": to_json_value(model.edges._asdict()),
        "log_evidence": to_json_value(model.log_evidence),
        "log_normaliser": to_json_value(model.log_normaliser()),
        "diagnostics": to_json_value(model.diagnostics),
        "study": None if model.study is None else encode_study(model.study),
    }


def decode_model(data: object) -> Model:
    """Invalid data raises `msgspec.ValidationError`, `ValueError` or `LookupError`."""
    saved = msgspec.convert(data, SavedModel)
    schema = Schema.from_json(saved.schema)
    table_list = [ConditionalTable.from_json(table, schema.n_states) for table in saved.tables]
    regression_list = decode_regressions(saved.features, saved.regressions, schema)
    tables = {(cpd.child, cpd.parents): cpd for cpd in table_list}
    regressions = {(cpd.child, cpd.parents): cpd for cpd in regression_list}
    cpds: list[Cpd] = [*table_list, *regression_list]
    check_condition(len(tables) + len(regressions) == len(cpds), "a family has two tables")
    is_sorted = all(list(cpd.parents) == sorted(set(cpd.parents)) for cpd in cpds)
    check_condition(is_sorted, "a table's parents are not sorted")
    numeric = set(schema.numeric_indices.tolist())
    are_categorical = all(numeric.isdisjoint((v, *ps)) for v, ps in tables.keys() - regressions)
    check_condition(are_categorical, "a family with a numeric column has no regression")
    members = [_decode_network(network, cpds, len(schema.names)) for network in saved.networks]
    total_weight = sum(member.weight for member in members)
    check_condition(abs(total_weight - 1) < TOLERANCE, "the networks' weights do not sum to 1")
    check_condition(len(saved.top) <= len(members), "a top structure has no network")
    diagnostics = {k: math.nan if v is None else v for k, v in saved.diagnostics.items()}
    study = None if saved.study is None else decode_study(saved.study)
    return Model(
        schema=schema,
        rows=saved.rows,
        settings=_restore_column_keys(saved.settings, schema),
        notes=[_decode_note(note) for note in saved.notes],
        components=members,
        top=[_decode_structure(top, m.dag) for top, m in zip(saved.top, members, strict=False)],
        edges=_decode_edges(saved.edges, len(schema.names)),
        log_evidence=saved.log_evidence,
        diagnostics=msgspec.convert(diagnostics, Diagnostics),
        tables=Lazy.from_value(tables),
        regressions=Lazy.from_value(regressions),
        log_normaliser=Lazy.from_value(saved.log_normaliser),
        study=study and replace(study, settings=_restore_column_keys(study.settings, schema)),
    )


def _decode_note(saved: SavedNote) -> Note:
    column = None if saved.column is None else value_from_json(saved.column)
    return Note(column, saved.kind, saved.text, saved.brief, saved.option_name)


def _restore_column_keys(settings: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """JSON keys are strings, so the integer column names in `bins` are looked up in `schema`."""
    if not isinstance(bins := settings.get("bins"), dict):
        return settings
    names = {to_plain_name(name) for name in [*schema.names, *schema.excluded]}
    integer_names = {str(name): name for name in names if str(name) not in names}
    return settings | {"bins": {integer_names.get(key, key): rule for key, rule in bins.items()}}


def _decode_network(saved: SavedNetwork, cpds: list[Cpd], n_columns: int) -> Component:
    children = [cpds[index].child for index in saved.cpds if index < len(cpds)]
    check_condition(children == list(range(n_columns)), "a network lacks a table for some column")
    dag = tuple(cpds[index].parents for index in saved.cpds)
    sort_topologically(dag)  # raises on a cycle
    return Component(dag, saved.weight, Lazy.from_value((saved.log_likelihood, saved.penalty)))


def _decode_structure(saved: SavedStructure, dag: Dag) -> TopStructure:
    check_condition(
        saved.undecided <= set(list_edges(dag)), "an undecided edge is not in its network"
    )
    probability = math.nan if saved.probability is None else saved.probability
    return TopStructure(int(saved.dags), saved.dags_estimated, probability, saved.undecided)


def _decode_edges(saved: SavedEdges, n_columns: int) -> EdgeSupport:
    check_condition(
        len(set(map(len, msgspec.structs.astuple(saved)))) == 1, "edge lists differ in length"
    )
    source, target = ends = np.array([saved.source, saved.target], np.int64)
    check_condition(
        (ends < n_columns).all() and (source != target).all(), "an edge has invalid columns"
    )
    probabilities = np.array([saved.probability, saved.linked, saved.compelled], np.float64)
    return EdgeSupport(source, target, *probabilities)
