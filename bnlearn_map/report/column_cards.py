"""What the page shows when a column is clicked: its links, and its table in the best network."""

import math
from itertools import product
from typing import Any

import numpy as np

from bnlearn_map.formats.dense import get_map_tables
from bnlearn_map.formats.links import Link
from bnlearn_map.model import Model
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.report.summary import build_link_row

_MAX_ROWS = 48
_MAX_STATES = 24
_MAX_DENSE_CELLS = 250_000


def build_column_cards(model: Model, links: list[Link]) -> dict[int, dict[str, Any]]:
    """JSON data by variable index. Large tables keep only their most frequent rows and states."""
    schema = model.schema
    incomplete = {note.column for note in model.notes if note.kind in ("missing", "blanks")}
    is_imputed = np.array([name in incomplete for name in schema.names])[schema.base_indices]
    is_imputed &= model.settings.get("missing") != "state"
    cards = {
        table.child: _build_card(model, table, any(is_imputed[[table.child, *table.parents]]))
        for table in get_map_tables(model)
        if not schema.lags[table.child]
    }
    for link in links:
        for index in set(schema.base_indices[[link.source, link.target]].tolist()):
            cards[index]["links"].append(build_link_row(link, schema.names)[:3])
    return cards


def _build_card(model: Model, table: ConditionalTable, is_imputed: bool) -> dict[str, Any]:
    column = model.schema.columns[table.child]
    parents = [model.schema.columns[parent] for parent in table.parents]
    counts = dict(zip(map(tuple, table.configurations.tolist()), table.counts, strict=True))
    states = np.sort(np.argsort(-table.counts.sum(axis=0), kind="stable")[:_MAX_STATES])
    n_configurations = math.prod(table.shape[:-1])
    remarks = ["The row counts include rows with imputed cells."] if is_imputed else []
    if any(variable.is_numeric for variable in [column, *parents]):
        remarks.append("Numbers are shown in intervals.")
    if n_configurations <= _MAX_ROWS:
        configurations = list(product(*map(range, table.shape[:-1])))
    else:
        most_frequent = np.argsort(-table.counts.sum(axis=1), kind="stable")[:_MAX_ROWS]
        configurations = list(map(tuple, table.configurations[np.sort(most_frequent)].tolist()))
        remarks.append(
            f"The {len(configurations)} most frequent of {n_configurations:,} parent "
            "configurations are shown."
        )
    if len(states) < table.shape[-1]:
        remarks.append(f"The {len(states)} most frequent of {table.shape[-1]:,} states are shown.")
    if table.n_cells <= _MAX_DENSE_CELLS:
        dense = table.to_dense()
        probabilities = [dense[configuration] for configuration in configurations]
    else:
        probabilities = [
            counts[configuration] / (counts[configuration].sum() or 1)
            for configuration in configurations
        ]
        remarks.append("These are relative frequencies, before smoothing.")
    return {
        "name": str(column.name),
        "links": [],
        "has_counts": model.rows > 0,
        "parents": [str(parent.name) for parent in parents],
        "states": [str(column.states[state]) for state in states],
        "rows": [
            {
                "given": [
                    str(parent.states[state])
                    for parent, state in zip(parents, configuration, strict=True)
                ],
                "probabilities": row[states].round(4).tolist(),
                "count": round(counts[configuration].sum())
                if configuration in counts and model.rows
                else 0,
            }
            for configuration, row in zip(configurations, probabilities, strict=True)
        ],
        "remark": " ".join(remarks),
    }
