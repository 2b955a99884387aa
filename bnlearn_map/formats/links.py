"""Links: pairs of columns, with how likely they are joined and which way, if that is known."""

import math
from typing import NamedTuple

from bnlearn_map.graphs.dag import Edge, list_edges
from bnlearn_map.graphs.pdag import build_pdag
from bnlearn_map.model import Model
from bnlearn_map.predictor.causal.strength import LinkStrength

DIRECTION_THRESHOLD = 0.5
"""A direction is shown once the structure forces it with at least this probability."""
DEFAULT_THRESHOLD = 0.5
"""The support from which a link is drawn unless the user chooses another."""


class Link(NamedTuple):
    """Two column numbers. If the direction is undecided, the smaller is the source."""

    source: int
    target: int
    support: float
    """The probability of an edge in either direction; NaN with no posterior."""
    compelled: float
    """The probability that the structure forces the likelier direction; NaN with no posterior."""
    decided: bool
    strength: float = math.nan
    sign: int = 0
    """This and `strength` are set by `rank_links` alone, since they need the CPDs."""

    @property
    def pair(self) -> Edge:
        return sort_pair((self.source, self.target))


def sort_pair(edge: Edge) -> Edge:
    return min(edge), max(edge)


def get_structure_links(model: Model, position: int = 0) -> dict[Edge, Link]:
    """The links of one mixture component, by pair, without their support."""
    dag = model.components[position].dag
    # Older files hold a sampled network without its equivalence class.
    undecided = (model.top[position] if position < len(model.top) else build_pdag(dag)).undecided
    return {
        sort_pair(edge): Link(
            *(sort_pair(edge) if edge in undecided else edge),
            math.nan,
            math.nan,
            edge not in undecided,
        )
        for edge in list_edges(dag)
    }


def list_links(model: Model, min_support: float = 0.0) -> list[Link]:
    """The links with this much support, likeliest first. With no posterior, the MAP network's."""
    is_selected = ~(model.edges.linked < min_support)
    by_pair: dict[Edge, tuple[float, dict[Edge, float]]] = {}
    columns = (values[is_selected].tolist() for values in model.edges)
    for source, target, _, linked, compelled in zip(*columns, strict=True):
        by_pair.setdefault(sort_pair((source, target)), (linked, {}))[1][source, target] = compelled
    best = get_structure_links(model)
    result = [_build_link(pair, *support, best) for pair, support in by_pair.items()]
    return sorted((_orient_exogenous(link, model) for link in result), key=_get_sort_key)


def rank_links(model: Model, min_support: float = 0.0) -> list[Link]:
    """The links with this much support, with their strength and sign, strongest first.

    Unlikely links come last, so that they never displace likely ones from a truncated list.
    """
    links = []
    for link in list_links(model, min_support):
        strength, sign = model.link_strengths.get(link.pair, LinkStrength())
        links.append(link._replace(strength=strength, sign=sign))
    return sorted(
        links, key=lambda link: (link.support < DEFAULT_THRESHOLD, -round(link.strength, 9))
    )


def _orient_exogenous(link: Link, model: Model) -> Link:
    """A link of a lagged copy has one possible direction, however weak its support."""
    is_exogenous = model.schema.is_exogenous
    if is_exogenous[link.target]:
        return link._replace(source=link.target, target=link.source, decided=True)
    return link._replace(decided=True) if is_exogenous[link.source] else link


def _build_link(
    pair: Edge, support: float, compelled: dict[Edge, float], best: dict[Edge, Link]
) -> Link:
    forward, backward = compelled.get(pair, 0.0), compelled.get(pair[::-1], 0.0)
    if math.isnan(forward + backward):
        return best.get(pair, Link(*pair, support, math.nan, False))._replace(support=support)
    likelier = max(forward, backward)
    decided = likelier >= DIRECTION_THRESHOLD and not math.isclose(forward, backward)
    source, target = pair[::-1] if decided and backward > forward else pair
    return Link(source, target, support, likelier, decided)


def _get_sort_key(link: Link) -> tuple[float, Edge]:
    return 0.0 if math.isnan(link.support) else -round(link.support, 9), link.pair
