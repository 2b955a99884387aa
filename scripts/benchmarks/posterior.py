"""Whether edge probabilities are right."""

from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from networks import TrueNetwork

import bnlearn_map as bm
from benchmarks import inputs
from benchmarks.harness import Bench, Report

_ESS = 4.0
_SLICED_NETWORKS = [
    "barley",
    "mildew",
    "hailfinder",
    "water",
    "insurance",
    "alarm",
    "child",
    "hepar2",
    "win95pts",
    "andes",
]


def _build_edge_matrix(posterior: "bm.Posterior", names: pd.Index) -> np.ndarray:
    """P(parent -> child), a row for each parent."""
    edges, matrix = posterior.edges, np.zeros((len(names), len(names)))
    matrix[names.get_indexer(edges["source"]), names.get_indexer(edges["target"])] = edges[
        "probability"
    ]
    return matrix


def _compare_with_exact(bench: Bench, frame: pd.DataFrame) -> dict[str, float]:
    sampled, exact = (bench.learn(frame, search=search) for search in ("order", "exact"))
    errors = _build_edge_matrix(sampled, frame.columns) - _build_edge_matrix(exact, frame.columns)
    disagreement = sampled.diagnostics["disagreement"]
    return {"columns": frame.shape[1], "error": np.abs(errors).max(), "disagreement": disagreement}


def benchmark_sampler_vs_exact(bench: Bench, report: Report) -> None:
    """The sampler's largest error over all edges, on 20 tables of 10 to 17 columns."""
    for source, frame in inputs.generate_varied_tables(bench, 20, max_columns=17):
        report.add_row({"source": source, "rows": len(frame)} | _compare_with_exact(bench, frame))
    report.print_summary(lambda rows: {"worst error": rows["error"].max()})


def benchmark_sampler_on_slices(bench: Bench, report: Report) -> None:
    """The same error on connected slices of 12 to 16 columns of ten published networks."""
    rng = np.random.default_rng(bench.seed)
    for name, rows in product(bench.select_names(_SLICED_NETWORKS), (100, 700, 5000)):
        frame = inputs.sample_slice(name, bench.scale_size(rows), rng.integers(12, 17), rng)
        report.add_row({"network": name, "rows": rows} | _compare_with_exact(bench, frame))
    report.print_summary(lambda rows: {"worst error": rows["error"].max()})


def benchmark_reference(bench: Bench, report: Report) -> None:
    """The largest error against long runs of the Gibby sampler, on 1,000 rows of alarm."""
    frame = bench.read_table("posterior/alarm-1000", dtype="category")
    known = pd.read_csv(bench.get_path("posterior/alarm-1000.edges.csv"), index_col=0)
    known = known.loc[frame.columns, frame.columns].to_numpy()
    model = {"likelihood": "bdeu", "ess": 1, "prior": "fair", "max_parents": 4}
    for effort in [0.1] if bench.smoke else [0.5, 1, 2, 4, 10]:
        seconds, posterior = bench.measure_learn(frame, effort=effort, **model)
        error = np.abs(_build_edge_matrix(posterior, frame.columns) - known).max()
        report.add_row({"effort": effort, "seconds": seconds, "error": error})


def _draw_from_prior(names: pd.Index, rng: np.random.Generator) -> tuple[np.ndarray, TrueNetwork]:
    """Each edge has odds of 1/n under the "edges" prior, given that the graph has no cycle."""
    n = len(names)
    while True:
        present = (rng.random((n, n)) < 1 / (n + 1)) & ~np.eye(n, dtype=bool)
        if nx.is_directed_acyclic_graph(nx.DiGraph(present)):
            break
    parents = {name: list(names[present[:, child]]) for child, name in enumerate(names)}
    states = dict(zip(names, rng.integers(2, 4, n), strict=True))
    return present, inputs.draw_random_cpds(parents, states, _ESS, rng)


def _compute_calibration_bins(bench: Bench, search: str) -> pd.DataFrame:
    rng = np.random.default_rng(bench.seed)
    names = pd.Index(list("abcdefghij"))
    pairs = ~np.eye(len(names), dtype=bool)
    parts = []
    for _ in range(bench.scale_size(300)):
        present, network = _draw_from_prior(names, rng)
        frame = network.sample(rng.choice([30, 100, 300]), rng.integers(2**31))
        posterior = bench.learn(frame, likelihood="bdeu", ess=_ESS, search=search)
        parts.append(
            pd.DataFrame({"p": _build_edge_matrix(posterior, names)[pairs], "y": present[pairs]})
        )
    edges = pd.concat(parts)
    return edges.groupby(np.minimum(edges["p"].to_numpy() * 10, 9).astype(int)).agg(
        edges=("p", "size"),
        stated=("p", "mean"),
        present=("y", "mean"),
        error=("p", lambda p: np.sqrt((p * (1 - p)).sum()) / len(p)),
    )


def _draw_calibration(curves: dict[str, pd.DataFrame], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.8, 4.8), layout="constrained")
    axes = figure.add_subplot(
        xlabel="Probability given to an edge", ylabel="Share present (± 2 standard errors)"
    )
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=1)
    for (label, bins), marker in zip(curves.items(), "os", strict=False):
        spread = 2 * bins["error"]
        axes.errorbar(bins["stated"], bins["present"], spread, fmt=marker, ms=4, label=label)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


def benchmark_calibration(bench: Bench, report: Report) -> None:
    """How often edges given probability p are present, over networks drawn from the prior."""
    searches, curves = {"exact": "exact", "sampled": "order"}, {}
    for label in bench.select_names(searches):
        curves[label] = _compute_calibration_bins(bench, searches[label])
        for group in curves[label].itertuples():
            report.add_row(
                {"posterior": label, "edges": group.edges, "stated": group.stated}
                | {"present": group.present}
                | {
                    "standard errors off": abs(group.present - group.stated)
                    / max(group.error, 1e-12)
                }
            )
    report.print_summary(lambda rows: {"worst bin": rows["standard errors off"].max()})
    if bench.plot:
        _draw_calibration(curves, bench.plot)


CASES = [
    benchmark_sampler_vs_exact,
    benchmark_sampler_on_slices,
    benchmark_reference,
    benchmark_calibration,
]
