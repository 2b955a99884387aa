"""Published belief networks, read from the BIF files inside pgmpy, and samples of them."""

import gzip
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory

_PARSED = Memory(Path.home() / ".cache" / "bnlearn_map" / "networks", verbose=0)


class Node(NamedTuple):
    states: list[str]
    parents: list[str]
    table: np.ndarray
    """Probabilities shaped (*parent states, own states)."""


@dataclass(frozen=True)
class TrueNetwork:
    nodes: dict[str, Node]

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(parent, name) for name, node in self.nodes.items() for parent in node.parents]

    def sample(self, rows: int, seed: int = 0) -> pd.DataFrame:
        """Categorical columns in a random order, since a file's order gives the graph away."""
        rng = np.random.default_rng(seed)
        names = [str(name) for name in rng.permutation(list(self.nodes))]
        parents = {name: node.parents for name, node in self.nodes.items()}
        codes = {}
        for name in TopologicalSorter(parents).static_order():
            given = tuple(codes[parent] for parent in parents[name])
            cumulative = self.nodes[name].table.cumsum(axis=-1)
            bounds = (cumulative[..., :-1] / cumulative[..., -1:])[given]
            codes[name] = (rng.random((rows, 1)) >= bounds).sum(axis=1, dtype=np.int16)
        return pd.DataFrame(
            {
                name: pd.Categorical.from_codes(codes[name], self.nodes[name].states)
                for name in names
            }
        )

    def log_likelihood(self, frame: pd.DataFrame) -> np.ndarray:
        """The natural log of each complete row's probability."""
        codes = {
            name: frame[name].astype(pd.CategoricalDtype(node.states, ordered=True)).cat.codes
            for name, node in self.nodes.items()
        }
        return sum(
            np.log(node.table[tuple(codes[column] for column in [*node.parents, name])])
            for name, node in self.nodes.items()
        )


def load_network(name: str) -> TrueNetwork:
    """A network by the name of its file in pgmpy, such as "asia", "alarm" or "munin"."""
    path = Path(find_spec("pgmpy").origin).parent / "utils" / "example_models" / f"{name}.bif.gz"
    nodes = _parse_bif(gzip.decompress(path.read_bytes()).decode())
    return TrueNetwork({column: Node(*parts) for column, parts in nodes.items()})


@_PARSED.cache
def _parse_bif(bif: str) -> dict[str, tuple[list[str], list[str], np.ndarray]]:
    from pgmpy.readwrite import BIFReader

    nodes = {}
    for cpd in BIFReader(string=bif).get_model().get_cpds():
        table = np.moveaxis(cpd.values, 0, -1)
        table = table / table.sum(axis=-1, keepdims=True)  # the files round their probabilities
        nodes[cpd.variable] = (list(cpd.state_names[cpd.variable]), cpd.variables[1:], table)
    return nodes
