"""The best network as an object of networkx or pgmpy."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from bnlearn_map.formats.dense import compute_dense_tables, get_export_tables
from bnlearn_map.formats.labelled import get_column_names, name_edges
from bnlearn_map.formats.links import get_structure_links, list_links, sort_pair
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.model import Model


def to_networkx(model: Model, names: Sequence[Hashable]) -> Any:
    """Each edge says whether it is `decided` and, with a posterior, what `support` its link has."""
    import networkx

    graph = networkx.DiGraph()
    graph.add_nodes_from(names[column] for column in model.schema.file_order)
    shown = get_structure_links(model) | {link.pair: link for link in list_links(model)}
    for parent, child in list_edges(model.components[0].dag):
        link = shown[sort_pair((parent, child))]
        support = {} if math.isnan(link.support) else {"support": link.support}
        decided = link.decided and link.source == parent
        graph.add_edge(names[parent], names[child], decided=decided, **support)
    return graph


def to_pgmpy(model: Model) -> Any:
    try:
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork
    except ImportError as error:
        raise ImportError("to_pgmpy needs pgmpy: pip install 'pgmpy>=1.1'") from error

    columns = model.schema.columns
    tables = get_export_tables(model, range(len(columns)))
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(get_column_names(model))
    network.add_edges_from(name_edges(model, list_edges(tuple(t.parents for t in tables))))
    for table, dense in zip(tables, compute_dense_tables(model, tables), strict=True):
        family = [columns[column] for column in (table.child, *table.parents)]
        network.add_cpds(
            TabularCPD(
                family[0].name,
                table.shape[-1],
                dense.T,
                evidence=[parent.name for parent in family[1:]],
                evidence_card=table.shape[:-1],
                state_names={column.name: list(column.states) for column in family},
            )
        )
    return network
