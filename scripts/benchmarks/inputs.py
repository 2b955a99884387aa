"""The tables that the cases run on."""

from collections.abc import Iterator
from itertools import cycle, islice

import networkx as nx
import numpy as np
import pandas as pd
from networks import Node, TrueNetwork, load_network

from benchmarks.harness import Bench
from benchmarks.peers import Edges

_VARIED_NETWORKS = ["alarm", "insurance", "child", "hepar2", "win95pts", "hailfinder", "water"]
_VARIED_TABLES = ["zoo", "house-votes-84", "lymphography", "soybean-large", "mushroom"]


def sample_network(bench: Bench, name: str) -> tuple[pd.DataFrame, Edges]:
    """Rows and true edges for a name like "alarm-5000", less the states that never occur."""
    network_name, rows = name.rsplit("-", 1)
    network = load_network(network_name)
    frame = network.sample(bench.scale_size(int(rows)), bench.seed)
    frame = frame.loc[:, frame.nunique() > 1].apply(lambda c: c.cat.remove_unused_categories())
    return frame, [edge for edge in network.edges if set(edge) <= set(frame)]


def read_categorical_table(bench: Bench, table: str) -> pd.DataFrame:
    """A real table's columns of 2 to 24 values as categories, with missing values as a state."""
    frame = bench.read_table(f"tables/{table}", dtype="category", keep_default_na=False)
    frame = frame.loc[:, frame.nunique().between(2, 24)]
    return frame.sample(bench.scale_size(len(frame)), random_state=bench.seed, ignore_index=True)


def mask_cells(frame: pd.DataFrame, fraction: float, seed: int) -> pd.DataFrame:
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < fraction)


def generate_varied_tables(
    bench: Bench, count: int, max_columns: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Tables of 10 columns or more: slices of real tables and connected parts of networks."""
    rng = np.random.default_rng(bench.seed)
    sources = bench.select_names([*(_VARIED_TABLES if bench.data else []), *_VARIED_NETWORKS])
    for source in islice(cycle(sources), bench.scale_size(count)):
        width = 10 if bench.smoke else rng.integers(10, max_columns + 1)
        if source in _VARIED_TABLES:
            frame = read_categorical_table(bench, source)
            yield source, frame[rng.permutation(frame.columns)[:width]]
        else:
            yield source, sample_slice(source, rng.choice([100, 500, 2000, 5000]), width, rng)


def sample_slice(name: str, rows: int, width: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rows of a connected part of a published network."""
    network = load_network(name)
    links = nx.Graph(network.edges)
    start = rng.choice(sorted(max(nx.connected_components(links), key=len)))
    columns = [str(column) for column in nx.bfs_tree(links, start)]
    return network.sample(rows, rng.integers(2**31))[columns[:width]]


def draw_random_cpds(
    parents: dict[str, list[str]], states: dict[str, int], ess: float, rng: np.random.Generator
) -> TrueNetwork:
    """The graph with tables drawn from the BDeu prior."""
    nodes = {}
    for name, own in states.items():
        shape = [states[parent] for parent in parents[name]]
        table = rng.dirichlet(np.full(own, ess / np.prod([*shape, own])), size=shape)
        nodes[name] = Node([f"s{state}" for state in range(own)], parents[name], table)
    return TrueNetwork(nodes)


def make_synthetic_table(
    rows: int, columns: int, seed: int, states: int = 3, ess: float = 10
) -> pd.DataFrame:
    """Rows of a random network with up to two parents a column. A small `ess` leaves less noise."""
    rng = np.random.default_rng(seed)
    names = [f"c{number}" for number in rng.permutation(columns)]
    parents = {
        name: [names[earlier] for earlier in rng.permutation(index)[: rng.integers(1, 3)]]
        for index, name in enumerate(names)
    }
    return draw_random_cpds(parents, dict.fromkeys(names, states), ess, rng).sample(rows, seed)
