"""A model read causally: its classes' members, and the sentences that qualify an answer."""

from collections import defaultdict
from collections.abc import Collection

from bnlearn_map.formats.links import sort_pair
from bnlearn_map.graphs.dag import Edge, is_ancestor, list_children
from bnlearn_map.model import Model
from bnlearn_map.predictor.causal.intervention import CausalMixture, WeightedClass, expand_classes
from bnlearn_map.report.summary import format_percent

ASSUMPTION = "This assumes that no unmeasured confounder drives two of the columns."
_MIN_MINORITY = 0.05
"""A direction is undecided if each way has at least this probability."""
_MAX_NAMED_LINKS = 3


def build_causal_mixture(model: Model, variables: Collection[int]) -> CausalMixture:
    """The arrows of a structure that the user gave are taken as they are.

    So are those of a sampled network, which is already a uniform draw from its class.
    """
    classes = [] if model.diagnostics["search"] == "given" else model.top
    return expand_classes(
        [
            WeightedClass(
                member.dag,
                classes[index].undecided if index < len(classes) else frozenset(),
                member.weight,
            )
            for index, member in enumerate(model.components)
        ],
        model.get_cpds(),
        variables,
    )


def describe_assumptions(
    model: Model, mixture: CausalMixture, treatments: Collection[int], outcomes: Collection[int]
) -> list[str]:
    """The assumption, and any undecided link of a treatment that bears on the outcomes."""
    weights: dict[Edge, float] = defaultdict(float)
    relevant = set()
    for dag, weight in zip(mixture.dags, mixture.weights, strict=True):
        children = list_children(dag)
        for treatment in treatments:
            for parent in dag[treatment]:
                weights[parent, treatment] += weight
            for child in children[treatment]:
                weights[treatment, child] += weight * (child not in treatments)
                if weight >= _MIN_MINORITY / len(mixture.dags) and is_ancestor(
                    dag, child, outcomes
                ):
                    relevant.add((treatment, child))
    doubts = {edge: min(weights[edge], weights[edge[::-1]]) for edge in sorted(relevant)}
    undecided = {sort_pair(edge): edge for edge, doubt in doubts.items() if doubt >= _MIN_MINORITY}
    notes, names = [ASSUMPTION], model.schema.names
    for edge in sorted(undecided.values(), key=lambda e: -doubts[e])[:_MAX_NAMED_LINKS]:
        one, other = names[edge[0]], names[edge[1]]
        notes.append(
            f"The direction between {one} and {other} is undecided, so the answer averages over "
            f"{one} → {other} ({format_percent(weights[edge])}) and {other} → {one} "
            f"({format_percent(weights[edge[::-1]])}). Knowing which comes first would settle it: "
            f"learn with Knowledge(tiers=[[{one!r}], [{other!r}]]) (--tier), or the reverse."
        )
    return notes
