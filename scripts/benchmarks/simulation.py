"""Numeric and mixed tables with a known DAG."""

import json
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.peers import Edges

KINDS = ["gaussian", "non-gaussian", "monotone", "nonlinear", "mixed"]
_NOISES = [stats.uniform(), stats.expon(), stats.laplace()]
_DISTORTIONS = [np.exp, np.sinh, special.expit, np.positive]
_CURVES = [special.erf, np.cos, np.abs, lambda x: np.logaddexp(0, 4 * x), np.positive]


def simulate_table(
    kind: str, column_count: int, row_count: int, seed: int, mean_degree: float = 3
) -> tuple[pd.DataFrame, Edges]:
    """An additive model on a uniformly random DAG, with columns in a random order.

    "gaussian" is linear. The other kinds change one thing: the noise, each column's scale, the
    shape of the effects, or half of the columns into softmax variables.
    """
    rng = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(column_count, round(column_count * mean_degree / 2), seed=seed)
    names = [f"x{index}" for index in rng.permutation(column_count)]
    values: list[np.ndarray] = []

    def draw_predictor(parents: list[int]) -> np.ndarray:
        total = np.zeros(row_count)
        for effect in (values[parent] for parent in parents):
            if effect.dtype.kind == "i":
                effect = rng.normal(size=effect.max() + 1)[effect]
            elif kind == "nonlinear":
                effect = _CURVES[rng.integers(len(_CURVES))](1.5 * effect)
            total += rng.choice([-1, 1]) * rng.uniform(0.4, 1.2) * stats.zscore(effect)
        return total

    for child in range(column_count):
        parents = [other for other in graph[child] if other < child]
        if kind == "mixed" and rng.random() < 0.5:
            utilities = np.array([draw_predictor(parents) for _ in range(rng.integers(2, 5))])
            values.append((utilities + rng.gumbel(size=utilities.shape)).argmax(axis=0))
            continue
        family = _NOISES[rng.integers(len(_NOISES))] if kind == "non-gaussian" else stats.norm()
        noise = rng.uniform(0.4, 1) * stats.zscore(family.rvs(row_count, random_state=rng))
        values.append(stats.zscore(draw_predictor(parents) + noise))
    if kind == "monotone":
        values = [_DISTORTIONS[rng.integers(len(_DISTORTIONS))](1.5 * x) for x in values]
    columns = [pd.Categorical(x.astype(str)) if x.dtype.kind == "i" else x for x in values]
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    return frame[sorted(names)], [(names[min(edge)], names[max(edge)]) for edge in graph.edges]


def sample_gaussian_network(name: str, row_count: int, seed: int) -> pd.DataFrame:
    """Rows of a published linear-Gaussian network in pgmpy, with columns in a random order."""
    path = Path(find_spec("pgmpy").origin).parent / "utils" / "example_models" / f"{name}.json"
    cpds, rng, columns = json.loads(path.read_text())["cpds"], np.random.default_rng(seed), {}
    for child in TopologicalSorter({k: cpd["parents"] for k, cpd in cpds.items()}).static_order():
        cpd = cpds[child]
        mean = sum(cpd["coefficients"][parent][0] * columns[parent] for parent in cpd["parents"])
        columns[child] = mean + rng.normal(0, cpd["variance"][0] ** 0.5, row_count)
    return pd.DataFrame(columns)[rng.permutation(list(columns))]
