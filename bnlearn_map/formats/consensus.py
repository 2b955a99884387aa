"""One acyclic graph of the links that the posterior supports."""

from bnlearn_map.formats.links import Link
from bnlearn_map.graphs.dag import Edge, sort_topologically
from bnlearn_map.model import Model


def build_consensus(model: Model, links: list[Link]) -> list[Edge]:
    """An edge for each link, in the same order.

    Decided directions are set first, strongest first. An undecided link follows the best
    network's order: taking each one's likelier direction could invent colliders. A link that
    would close a cycle is reversed, or dropped if the posterior never points it the other way.
    """
    dag = model.components[0].dag
    rank = {column: rank for rank, column in enumerate(sort_topologically(dag))}
    edges, possible = model.edges, ~(model.edges.probability <= 0)
    allowed = set(
        zip(edges.source[possible].tolist(), edges.target[possible].tolist(), strict=True)
    )
    descendants = [1 << column for column in range(len(dag))]  # each column's descendants, as bits
    edge_by_link = {}
    for link in sorted(links, key=lambda link: not link.decided):
        edge = (link.source, link.target)
        if not link.decided and rank[link.source] > rank[link.target]:
            edge = edge[::-1]
        for parent, child in (edge, edge[::-1]):
            if (parent, child) in allowed and not descendants[child] >> parent & 1:
                edge_by_link[link] = (parent, child)
                child_descendants, bit = descendants[child], 1 << parent
                descendants = [
                    bits | child_descendants if bits & bit else bits for bits in descendants
                ]
                break
    return [edge_by_link[link] for link in links if link in edge_by_link]
