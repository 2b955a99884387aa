"""A model's parts under the user's own names."""

import math
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bnlearn_map.formats.links import sort_pair
from bnlearn_map.graphs.dag import Edge, list_edges
from bnlearn_map.graphs.knowledge import NamedEdge
from bnlearn_map.model import Component, Model
from bnlearn_map.predictor.causal.strength import LinkStrength


class Score:
    """log P(D | G) + log P(G), in natural logarithms. The prior's Z is computed on first use.

    Attributes:
        log_likelihood: log P(D | G); NaN for a network that was read without its data.
        penalty: The prior's penalty for the structure.
    """

    def __init__(self, model: Model, member: Component) -> None:
        self.log_likelihood = float(member.log_likelihood) if model.rows else math.nan
        self.penalty = float(member.penalty)
        self._log_normaliser = model.log_normaliser

    @property
    def normalised(self) -> bool:
        """Whether `log_prior` includes log Z."""
        return self._log_normaliser() is not None

    @property
    def log_prior(self) -> float:
        return 0.0 - self.penalty - float(self._log_normaliser() or 0.0)

    @property
    def total(self) -> float:
        return self.log_likelihood + self.log_prior

    def to_dict(self) -> dict[str, float | bool]:
        parts = ("log_likelihood", "penalty", "log_prior", "normalised", "total")
        return {part: getattr(self, part) for part in parts}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Score) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Score({', '.join(f'{part}={value}' for part, value in self.to_dict().items())})"


def name_edges(model: Model, edges: Iterable[Edge]) -> list[NamedEdge]:
    names = model.schema.names
    return [(names[parent], names[child]) for parent, child in edges]


def get_column_names(model: Model) -> list[Hashable]:
    """The modelled columns, in the order of the user's table."""
    names = model.schema.names
    return [names[column] for column in model.schema.file_order]


def build_edge_frame(model: Model) -> pd.DataFrame:
    """A row for each direction of each link, the best supported first."""
    edges = model.edges
    names = pd.Series(list(model.schema.names), dtype=object).to_numpy()
    # Rounding keeps the order from depending on the last bits of a sum.
    keys = (edges.target, edges.source, -edges.probability.round(9), -edges.linked.round(9))
    order = np.lexsort(keys)
    order = order[model.schema.lags[edges.target[order]] == 0]
    pairs = map(
        sort_pair, zip(edges.source[order].tolist(), edges.target[order].tolist(), strict=True)
    )
    measures = [model.link_strengths.get(pair, LinkStrength()) for pair in pairs]
    frame = pd.DataFrame(
        {
            "source": names[edges.source[order]],
            "target": names[edges.target[order]],
            "probability": edges.probability[order],
            "linked": edges.linked[order],
            "compelled": edges.compelled[order],
            "strength": np.array([measure.strength for measure in measures], np.float64),
            "sign": np.array([measure.sign for measure in measures], np.int64),
        }
    )
    lags = model.schema.lags
    return frame.assign(lag=lags[edges.source[order]]) if lags.any() else frame


def build_top_frame(model: Model) -> pd.DataFrame:
    # A large class has more than 2**63 DAGs, which only Python integers count exactly.
    members, counts = (
        model.components[: len(model.top)],
        [structure.dags for structure in model.top],
    )
    return pd.DataFrame(
        {
            "edges": [name_edges(model, list_edges(member.dag)) for member in members],
            "log_likelihood": [member.log_likelihood for member in members],
            "log_prior": [Score(model, member).log_prior for member in members],
            "dags": pd.Series(counts, dtype="int64" if max(counts, default=0) < 2**63 else object),
            "probability": [structure.probability for structure in model.top],
            "weight": [member.weight for member in members],
            "dags_estimated": [structure.dags_estimated for structure in model.top],
        }
    )
