"""Where the boxes and lines of a layered graph go. Lengths are in points, and y runs down."""

import math
import threading
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from bnlearn_map.graphs.dag import Edge, build_dag, sort_topologically

_MAX_EDGES, _MAX_SPAN, _MAX_LAYER_SIZE = 1500, 6000, 200
_PAGE_WIDTH = 1000
_GAP, _LAYER_GAP = 14, 40
_MAX_ARC_REACH = 190
_INCH = 72
_GRAPHVIZ_LOCK = threading.Lock()  # it keeps global state


class Layout(NamedTuple):
    """A point is x + yi."""

    centres: list[complex]
    routes: dict[Edge, list[complex]]
    """Cubic Bézier control points from parent to child, for the edges that were routed."""


def compute_layout(sizes: Sequence[complex], edges: Sequence[Edge]) -> Layout:
    """Place boxes of these sizes (width + height i) so that the acyclic `edges` run one way."""
    layers = _assign_layers(len(sizes), edges)
    linked = sorted({column for edge in edges for column in edge})
    if _is_too_large(edges, linked, layers):
        return Layout(_arrange_layers(sizes, edges, layers), {})
    centres, routes = _run_graphviz(sizes, edges, linked, layers) if edges else ({}, {})
    width = max((centres[column].real + sizes[column].real / 2 for column in linked), default=0)
    bottom = max((centres[column].imag + sizes[column].imag / 2 for column in linked), default=0)
    isolated = [column for column in range(len(sizes)) if column not in centres]
    centres |= _wrap_boxes(
        sizes, isolated, max(width, _compute_page_width(sizes)), bottom + _LAYER_GAP
    )
    return Layout([centres[column] for column in range(len(sizes))], routes)


def compute_list_layout(sizes: Sequence[complex], edges: Sequence[Edge]) -> Layout:
    """For narrow screens: boxes of one width in a column, and arcs beside them."""
    import networkx

    layers, graph = _assign_layers(len(sizes), edges), networkx.DiGraph()
    graph.add_nodes_from(sorted({box for edge in edges for box in edge}, key=layers.__getitem__))
    graph.add_edges_from(edges)
    centres, top = [0j] * len(sizes), 0.0
    # Depth-first order keeps arcs short. The boxes with no link come last.
    for box in dict.fromkeys([*networkx.dfs_preorder_nodes(graph), *range(len(sizes))]):
        centres[box] = complex(0, top + sizes[box].imag / 2)
        top += sizes[box].imag + _GAP / 2
    routes = {(a, b): route_beside_list(centres[a], centres[b], sizes[0], 0) for a, b in edges}
    return Layout(centres, routes)


def route_beside_list(source: complex, target: complex, size: complex, rank: int) -> list[complex]:
    """An arc between two centres. A longer one reaches further, so that arcs nest."""
    distance = target.imag - source.imag
    reach = _MAX_ARC_REACH * math.tanh(abs(distance) / 400) + 20 * (1 + rank)
    offset = math.copysign(5, distance) * 1j
    start, end = source + size.real / 2 + offset, target + size.real / 2 - offset
    return [start, start + reach, end + reach, end]


def _assign_layers(n_columns: int, edges: Sequence[Edge]) -> list[int]:
    dag = build_dag(edges, n_columns)
    layers = [0] * n_columns
    for column in sort_topologically(dag):
        layers[column] = 1 + max((layers[parent] for parent in dag[column]), default=-1)
    return layers


def _is_too_large(edges: Sequence[Edge], linked: list[int], layers: list[int]) -> bool:
    """Whether Graphviz, which cannot be interrupted, might take more than a few seconds."""
    span = sum(layers[child] - layers[parent] for parent, child in edges)
    max_layer_size = max(Counter(layers[column] for column in linked).values(), default=0)
    return len(edges) > _MAX_EDGES or span > _MAX_SPAN or max_layer_size > _MAX_LAYER_SIZE


def _run_graphviz(
    sizes: Sequence[complex], edges: Sequence[Edge], linked: list[int], layers: list[int]
) -> tuple[dict[int, complex], dict[Edge, list[complex]]]:
    """Graphviz receives only indices and sizes, so it needs no fonts and no escaping."""
    import pygraphviz

    # Long layers take less space when their boxes are stacked.
    breadth = sum(sizes[column].real + _GAP for column in linked) / (max(layers) + 1)
    small = len(edges) <= 300
    source = [
        f"digraph {{ rankdir={'LR' if breadth > _PAGE_WIDTH else 'TB'} pack={_GAP}",
        f"nodesep={_GAP / _INCH:.3f} ranksep={_LAYER_GAP / _INCH:.3f}",
        "nslimit=20 nslimit1=20" if small else "nslimit=3 nslimit1=3 mclimit=0.5",
        'node [shape=box fixedsize=true label=""] edge [dir=none]',
        *(
            f"{column} [width={sizes[column].real / _INCH:.3f} "
            f"height={sizes[column].imag / _INCH:.3f}]"
            for column in linked
        ),
        *(f"{parent} -> {child}" for parent, child in edges),
        "}",
    ]
    with _GRAPHVIZ_LOCK:
        graph = pygraphviz.AGraph(string="\n".join(source))
        graph.layout("dot")
        left, _, _, top = map(float, graph.graph_attr["bb"].split(","))
        corner = complex(left, -top)
        centres = {int(node): _parse_point(node.attr["pos"]) - corner for node in graph.nodes()}
        routes = {
            (int(edge[0]), int(edge[1])): [
                _parse_point(text) - corner for text in edge.attr["pos"].split()
            ]
            for edge in graph.edges()
            if edge.attr["pos"]
        }
        graph.close()
    return centres, routes


def _parse_point(text: str) -> complex:
    x, y = text.split(",")
    return complex(float(x), -float(y))


def _arrange_layers(
    sizes: Sequence[complex], edges: Sequence[Edge], layers: list[int]
) -> list[complex]:
    """One pass for large graphs: each layer is ordered by where its parents are."""
    dag = build_dag(edges, len(sizes))
    centres: dict[int, complex] = {}
    width, top = 2 * _compute_page_width(sizes), 0.0
    for _, layer in groupby(sorted(range(len(sizes)), key=layers.__getitem__), layers.__getitem__):
        row = sorted(
            layer,
            key=lambda child: sum(centres[p].real for p in dag[child]) / (len(dag[child]) or 1),
        )
        centres |= _wrap_boxes(sizes, row, width, top)
        top = max(centres[column].imag + sizes[column].imag / 2 for column in row) + _LAYER_GAP
    return [centres[column] for column in range(len(sizes))]


def _compute_page_width(sizes: Sequence[complex]) -> float:
    """The width at which the boxes, set in rows, fill a landscape page."""
    return max(400, math.sqrt(2 * sum((size.real + _GAP) * (size.imag + _GAP) for size in sizes)))


def _wrap_boxes(
    sizes: Sequence[complex], columns: list[int], width: float, top: float
) -> dict[int, complex]:
    """The centres of `columns`, set like centred lines of text."""
    lines: list[list[int]] = []
    used = math.inf
    for column in columns:
        if used + sizes[column].real > width:
            lines.append([])
            used = 0
        lines[-1].append(column)
        used += sizes[column].real + _GAP
    centres = {}
    for line in lines:
        left = (width + _GAP - sum(sizes[column].real + _GAP for column in line)) / 2
        height = max(sizes[column].imag for column in line)
        for column in line:
            centres[column] = complex(left + sizes[column].real / 2, top + height / 2)
            left += sizes[column].real + _GAP
        top += height + _GAP
    return centres
