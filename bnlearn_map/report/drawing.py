"""A model's graph as boxes, curves and arrowheads, ready for any renderer."""

import math
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bnlearn_map.data.schema import Schema
from bnlearn_map.formats.consensus import build_consensus
from bnlearn_map.formats.links import Link, sort_pair
from bnlearn_map.formats.names import to_xml_text
from bnlearn_map.graphs.dag import Edge, build_dag, sort_by_priority
from bnlearn_map.model import Model
from bnlearn_map.report.emphasis import split_by_emphasis
from bnlearn_map.report.layout import compute_layout, compute_list_layout, route_beside_list
from bnlearn_map.report.summary import build_link_row, shorten_text

FONT_SIZE = 12
LINE_HEIGHT = 14
TEXT_COLOUR, BOX_FILL, BOX_EDGE, STROKE = "#1c2733", "#eef4fb", "#7f9cbd", "#44566b"
_FAINT_STYLE: dict[str, Any] = {"width": 0.8, "opacity": 0.16}
_LOOP_MARGIN = 18
_MARGIN = 10 + 10j


class Box(NamedTuple):
    column: int
    name: str
    lines: list[str]
    centre: complex
    size: complex

    @property
    def corner(self) -> complex:
        return self.centre - self.size / 2


class Line(NamedTuple):
    link: Link
    title: str
    points: list[complex]
    """The start, then three Bézier points for each segment."""
    head: list[complex]
    """The corners of the arrowhead; none if the direction is undecided."""
    width: float
    opacity: float
    label: str
    """The lags, such as "1,2"; empty within one time step."""
    label_centre: complex


class Drawing(NamedTuple):
    boxes: list[Box]
    lines: list[Line]
    has_faint_lines: bool
    corner: complex
    size: complex


def build_drawing(
    model: Model, main: list[Link], extra: list[Link], is_narrow: bool = False
) -> Drawing:
    """The `main` links shape the layout; the `extra` ones are arcs over it.

    A lagged copy shares its column's box. With `is_narrow`, the boxes form one vertical list.
    """
    schema = model.schema
    columns = np.flatnonzero(schema.lags == 0).tolist()
    box_indices = np.searchsorted(columns, schema.base_indices).tolist()
    labels = [_wrap_label(str(schema.names[column])) for column in columns]
    sizes = [_measure_box(label) for label in labels]
    main, faint = split_by_emphasis(model, main)
    edges = _list_layout_edges(model, main, box_indices, len(columns))
    if is_narrow:
        sizes = [complex(max(size.real for size in sizes), size.imag) for size in sizes]
        layout = compute_list_layout(sizes, edges)
    else:
        margin = 2 * _LOOP_MARGIN * bool(schema.lags.any())
        layout = compute_layout([size + margin for size in sizes], edges)
    boxes = [
        Box(column, to_xml_text(str(schema.names[column])), label, centre, size)
        for column, label, centre, size in zip(columns, labels, layout.centres, sizes, strict=True)
    ]
    lines, use_counts, primary = [], Counter[Edge](), set(main)
    for links in (group for part in (main, faint, extra) for group in _merge_lags(schema, part)):
        source, target = box_indices[links[0].source], box_indices[links[0].target]
        rank = use_counts[sort_pair((source, target))]
        use_counts[sort_pair((source, target))] += 1
        route = layout.routes.get((source, target)) or layout.routes.get((target, source), [])[::-1]
        if source == target:
            route = _route_loop(boxes[source], rank, is_narrow)
        elif is_narrow and (rank or not route):
            route = route_beside_list(
                layout.centres[source], layout.centres[target], sizes[0], rank
            )
        elif rank or not route:
            route = _route_arc(boxes[source], boxes[target], max(rank, 1))
        elif not is_narrow and schema.lags.any():
            route = _attach_route(route, boxes[source], boxes[target])
        line = _build_line(schema, links, route)
        lines.append(line._replace(**_FAINT_STYLE) if faint and links[0] not in primary else line)
    points = [box.centre + sign * box.size / 2 for box in boxes for sign in (-1, 1)]
    points += [p for line in lines for p in _list_curve_points(line.points)]
    for line in lines:
        half_width = FONT_SIZE * len(line.label) / 4
        points += [line.label_centre - half_width, line.label_centre + half_width]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    corner = complex(min(xs, default=0), min(ys, default=0)) - _MARGIN
    far = complex(max(xs, default=0), max(ys, default=0)) + _MARGIN
    return Drawing(boxes, lines, bool(faint), corner, far - corner)


def _list_curve_points(route: list[complex]) -> list[complex]:
    """Points on each Bézier segment; its control points can lie far outside it."""
    weights = np.array([[1, 0, 0, 0], [27, 27, 9, 1], [1, 3, 3, 1], [1, 9, 27, 27], [0, 0, 0, 1]])
    segments = np.array([route[start : start + 4] for start in range(0, len(route) - 1, 3)])
    return list((segments @ weights.T / weights.sum(axis=1)).ravel().tolist())


def _list_layout_edges(
    model: Model, links: list[Link], box_indices: list[int], box_count: int
) -> list[Edge]:
    """An acyclic edge for each linked pair of boxes. Lagged links alone can form cycles."""
    edges = [(box_indices[a], box_indices[b], a) for a, b in build_consensus(model, links)]
    same_step = [(a, b) for a, b, parent in edges if not model.schema.lags[parent]]
    priorities = np.bincount([b for a, b, _ in edges if a != b], minlength=box_count).tolist()
    ranks = np.argsort(sort_by_priority(build_dag(same_step, box_count), priorities))
    oriented = ((a, b) if ranks[a] < ranks[b] else (b, a) for a, b, _ in edges if a != b)
    return list(dict.fromkeys(oriented))


def _merge_lags(schema: Schema, links: list[Link]) -> Iterable[list[Link]]:
    """One line stands for all lagged links from one column to another."""
    groups: dict[tuple[int, int, bool], list[Link]] = {}
    for link in links:
        key = schema.base_indices[link.source], link.target, schema.lags[link.source] > 0
        groups.setdefault(key, []).append(link)
    return groups.values()


def _wrap_label(name: str) -> list[str]:
    return textwrap.wrap(shorten_text(to_xml_text(name), 66), 24)


def _measure_box(label: list[str]) -> complex:
    width = FONT_SIZE * max(sum(map(_estimate_character_width, line)) for line in label)
    return complex(max(width + 16, 36), LINE_HEIGHT * len(label) + 12)


def _estimate_character_width(character: str) -> float:
    """In ems, for the widest of the usual sans-serif fonts."""
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in "fijlrtI .,:;'()":
        return 0.36
    return 0.72 if character.isupper() else 0.62


def _attach_route(route: list[complex], source: Box, target: Box) -> list[complex]:
    """Extend a route across the margin that the layout left for loops."""
    return [_intersect_border(source, route[0]), *route[1:-1], _intersect_border(target, route[-1])]


def _route_loop(box: Box, rank: int, is_on_left: bool) -> list[complex]:
    side = -1 if is_on_left else 1
    middle, reach = box.centre + side * box.size.real / 2, side * (24 + 30 * rank)
    return [middle - 6j, middle + reach - 18j, middle + reach + 18j, middle + 6j]


def _route_arc(source: Box, target: Box, rank: int) -> list[complex]:
    """Curved, so that it does not run through a row of boxes."""
    span = target.centre - source.centre
    bend = 1j * span / abs(span) * min(0.2 * abs(span), 45) * rank
    first, second = source.centre + span / 3 + bend, target.centre - span / 3 + bend
    start, end = _intersect_border(source, first), _intersect_border(target, second)
    return [start, (2 * start + end) / 3 + bend, (start + 2 * end) / 3 + bend, end]


def _intersect_border(box: Box, towards: complex) -> complex:
    ray = towards - box.centre
    return box.centre + ray / (
        2 * max(abs(ray.real) / box.size.real, abs(ray.imag) / box.size.imag)
    )


def _build_line(schema: Schema, links: list[Link], route: list[complex]) -> Line:
    """`links` are sorted by strength, and the strongest sets the line's weight."""
    rows = [build_link_row(link, schema.names) for link in links]
    link = links[0]._replace(source=int(schema.base_indices[links[0].source]))
    titles = (
        f"{row.link}: strength {row.strength}"
        + f", support {row.support}" * (not math.isnan(link.support))
        for row in rows
    )
    title = to_xml_text("; ".join(titles))
    label = ",".join(str(lag) for lag in sorted(schema.lags[[x.source for x in links]]) if lag)
    curve = _list_curve_points(route)
    label_centre = curve[len(curve) // 2]
    if link.source == link.target:  # beside the loop, which is too small to hold it
        label_centre += math.copysign(3 + 3 * len(label), (label_centre - route[0]).real)
    support = 1.0 if math.isnan(link.support) else min(link.support, 1.0)
    width, opacity = 0.7 + 3 * math.sqrt(link.strength), 0.35 + 0.65 * support
    if not link.decided:
        return Line(link, title, route, [], width, opacity, label, label_centre)
    tip = route[-1]
    behind = next((point for point in reversed(route) if abs(point - tip) > 4), tip - 1j)
    back = (behind - tip) / abs(behind - tip) * (6 + 1.4 * width)
    head = [tip, tip + back * (1 + 0.45j), tip + back * (1 - 0.45j)]
    return Line(
        link,
        title,
        [*route[:-2], route[-2] + back, tip + back],
        head,
        width,
        opacity,
        label,
        label_centre,
    )
