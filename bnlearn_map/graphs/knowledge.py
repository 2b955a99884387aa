"""What the user knows about the graph, by column name."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from bnlearn_map.core.checks import to_list
from bnlearn_map.core.errors import InputError

NamedEdge: TypeAlias = tuple[Hashable, Hashable]
"""(parent, child)"""


def parse_edges(edges: Iterable[Sequence[Hashable]], where: str) -> list[NamedEdge]:
    """`edges` as a list of pairs, or an error that names `where` they came from.

    A network, a networkx graph and a DataFrame of two columns stand for their edges.
    """
    if hasattr(edges, "itertuples"):
        edges = edges.itertuples(index=False, name=None)
    edges = getattr(edges, "edges", edges)
    pairs = []
    for edge in edges if isinstance(edges, Iterable) else [edges]:
        ends = () if isinstance(edge, str) or not isinstance(edge, Iterable) else tuple(edge)
        if len(ends) != 2:
            raise InputError(f"{where} takes a list of (parent, child) pairs, not {edge!r}.")
        if ends[0] == ends[1]:
            raise InputError(f"{where} has an edge from {ends[0]!r} to itself.")
        pairs.append((ends[0], ends[1]))
    return pairs


@dataclass(frozen=True)
class Knowledge:
    """Constraints on, and beliefs about, the graph. Edges are (parent, child).

    Attributes:
        required: Edges that every graph holds.
        forbidden: Edges that no graph holds. The other direction stays allowed.
        first: Columns whose parents can only be other `first` columns.
        last: Columns whose children can only be other `last` columns.
        tiers: Groups of columns in order. No edge points to an earlier tier.
        beliefs: The prior probability of single edges, strictly between 0 and 1.
    """

    required: Sequence[NamedEdge] = ()
    forbidden: Sequence[NamedEdge] = ()
    first: Sequence[Hashable] = ()
    last: Sequence[Hashable] = ()
    tiers: Sequence[Sequence[Hashable]] = ()
    beliefs: Mapping[NamedEdge, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.beliefs or {}, Mapping):
            raise InputError("beliefs maps each (parent, child) to its prior probability.")
        beliefs = dict(self.beliefs or {})
        for edge in parse_edges(beliefs, "beliefs"):
            if isinstance(beliefs[edge], str) or not 0 < beliefs[edge] < 1:
                raise InputError(
                    f"The belief in {edge[0]!r} -> {edge[1]!r} must lie strictly between 0 and 1. "
                    "For certainty, require or forbid the edge."
                )
        tidied = {
            "required": parse_edges(to_list(self.required), "required"),
            "forbidden": parse_edges(to_list(self.forbidden), "forbidden"),
            "first": to_list(self.first),
            "last": to_list(self.last),
            "tiers": [to_list(tier) for tier in to_list(self.tiers)],
            "beliefs": beliefs,
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)

    @property
    def columns(self) -> list[Hashable]:
        """Every column that is mentioned."""
        groups = [*self.required, *self.forbidden, self.first, self.last, *self.tiers]
        return list(dict.fromkeys(name for group in [*groups, *self.beliefs] for name in group))

    def rename_columns(self, rename: Callable[[Hashable], Hashable]) -> "Knowledge":
        return Knowledge(
            [(rename(parent), rename(child)) for parent, child in self.required],
            [(rename(parent), rename(child)) for parent, child in self.forbidden],
            list(map(rename, self.first)),
            list(map(rename, self.last)),
            [list(map(rename, tier)) for tier in self.tiers],
            {(rename(parent), rename(child)): p for (parent, child), p in self.beliefs.items()},
        )

    def extend_to_copies(self, copies: Mapping[Hashable, Sequence[Hashable]]) -> "Knowledge":
        """Each column's lagged `copies` get its tier and its forbidden outgoing edges.

        A copy keeps a tier of its own, and an edge that is required of it.
        """
        placed = {*self.first, *self.last, *(name for tier in self.tiers for name in tier)}

        def extend_tier(tier: Sequence[Hashable]) -> list[Hashable]:
            return [*tier, *(c for name in tier for c in copies.get(name, ()) if c not in placed)]

        lagged = [(c, child) for parent, child in self.forbidden for c in copies.get(parent, ())]
        return replace(
            self,
            forbidden=[*self.forbidden, *(edge for edge in lagged if edge not in self.required)],
            first=extend_tier(self.first),
            last=extend_tier(self.last),
            tiers=list(map(extend_tier, self.tiers)),
        )

    def to_lists(self) -> dict[str, list[object]]:
        """The parts that are not empty. A belief is [parent, child, probability]."""
        parts = vars(self) | {"beliefs": [(*edge, p) for edge, p in self.beliefs.items()]}
        return {name: list(part) for name, part in parts.items() if part}
