"""Which links of a dense graph are drawn in full, and which faintly."""

from bnlearn_map.formats.links import Link, sort_pair
from bnlearn_map.model import Model

_MIN_DENSE_LINKS = 30
_DENSE_LINKS_PER_VARIABLE = 2


def split_by_emphasis(model: Model, links: list[Link]) -> tuple[list[Link], list[Link]]:
    """The primary and the faint links. The primary ones form the strongest spanning forest."""
    variable_count = len(model.schema.columns)
    if len(links) <= max(_MIN_DENSE_LINKS, _DENSE_LINKS_PER_VARIABLE * variable_count):
        return links, []
    import networkx

    graph = networkx.Graph()
    graph.add_weighted_edges_from((*link.pair, link.strength) for link in links)
    primary = set(map(sort_pair, networkx.maximum_spanning_edges(graph, data=False)))
    return [x for x in links if x.pair in primary], [x for x in links if x.pair not in primary]
