"""Graphs from numeric and mixed tables, and the time that they take."""

import math
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd

import bnlearn_map as bm
from benchmarks.clock import measure_time
from benchmarks.harness import MAP_ONLY, Bench, Report, compute_geometric_mean, run_isolated
from benchmarks.peers import Edges
from benchmarks.simulation import KINDS, sample_gaussian_network, simulate_table

_GAUSSIAN_BIC = {"cpd": "linear", "likelihood": "max", **MAP_ONLY}
_RANDOM_SIZES = {"50-1000": 8, "200-1000": 4, "50-100000": 4, "500-2000": 4, "1000-2000": 4}
"""The mean degree, by columns and rows."""
_PUBLISHED = ["ecoli70", "magic-niab", "magic-irri", "arth150"]


def _count_errors(posterior: "bm.Posterior", truth: Edges) -> dict[str, int]:
    edges, adjacent = posterior.edges, {*truth, *(edge[::-1] for edge in truth)}
    links, arrows = (
        set(
            edges.loc[edges[column] >= 0.95, ["source", "target"]].itertuples(
                index=False, name=None
            )
        )
        for column in ("linked", "compelled")
    )
    return (
        {"true edges": len(truth), "SHD": bm.compare(posterior.map.edges, truth).shd}
        | {"links at 95%": len(links) // 2, "false": len(links - adjacent) // 2}
        | {"arrows at 95%": len(arrows), "wrong": len(arrows - set(truth))}
    )


def benchmark_numeric_graphs(bench: Bench, report: Report) -> None:
    """Errors of the default options, summed over three simulated tables of 20 columns."""
    for kind in bench.select_names(KINDS):
        for row_count in map(bench.scale_size, (1000, 10_000)):
            results = []
            for seed in range(3 * bench.seed, 3 * bench.seed + 3):
                frame, truth = simulate_table(kind, 20, row_count, seed)
                peer = bench.peers.run_r_search("hc", frame).edges
                results.append(
                    _count_errors(bench.learn(frame), truth)
                    | {"R hc SHD": bm.compare(peer, truth).shd if peer else np.nan}
                )
            report.add_row(
                {"kind": kind, "rows": row_count} | pd.DataFrame(results).sum().to_dict()
            )


def _extend_cpdag(matrix: np.ndarray, names: pd.Index) -> Edges:
    """A member of FLOP's class: maximum cardinality search orders a chordal graph's vertices."""
    edges, undirected = np.argwhere(matrix == 1).tolist(), nx.Graph(matrix == 2)
    counts = dict.fromkeys(undirected, 0)
    while counts:
        del counts[parent := max(counts, key=counts.__getitem__)]
        for child in undirected[parent].keys() & counts.keys():
            counts[child] += 1
            edges.append([parent, child])
    return [(names[parent], names[child]) for parent, child in edges]


def _compare_with_flop(bench: Bench, frame: pd.DataFrame) -> dict[str, float]:
    import flopsearch

    options = _GAUSSIAN_BIC | {"prior_strength": 2}
    restarts = 20 if frame.shape[1] < 500 else 0
    peer_seconds, matrix = measure_time(
        lambda: flopsearch.flop(frame.to_numpy(), 2.0, restarts=restarts)
    )
    goal = bm.fit(frame, _extend_cpdag(np.array(matrix), frame.columns), **options).score
    figures, to_reach = {"FLOP s": peer_seconds}, math.inf
    for effort in (1, 0.3, 0.1, 0.03):
        seconds, posterior = bench.measure_learn(frame, effort=effort, **options)
        score = posterior.map.score
        lead = score.log_likelihood - score.penalty - goal.log_likelihood + goal.penalty
        figures = {"ours s": seconds, "BIC lead": round(lead, 1)} | figures
        if lead < -1e-3:
            break
        to_reach = min(to_reach, seconds)
    return figures | {"time to reach ÷ FLOP's": to_reach / peer_seconds}


def benchmark_gaussian_search(bench: Bench, report: Report) -> None:
    """The Gaussian BIC: order search beside FLOP, and hill climbing beside PyBNesian."""
    for name in bench.select_names([*_RANDOM_SIZES, *_PUBLISHED]):
        if name in _PUBLISHED:
            frame = sample_gaussian_network(name, bench.scale_size(5000), bench.seed)
        else:
            shape = (bench.scale_size(int(size)) for size in name.split("-"))
            frame, _ = simulate_table("gaussian", *shape, bench.seed, _RANDOM_SIZES[name])
        seconds, _ = bench.measure_learn(frame, search="hill-climb", **_GAUSSIAN_BIC)
        peer = bench.peers.run_pybnesian_search(frame).seconds if frame.shape[1] < 500 else math.nan
        flop = {} if "flopsearch" in bench.peers.skipped else _compare_with_flop(bench, frame)
        report.add_row(
            {"data": name} | flop | {"climb s": seconds, "speed-up on PyBNesian": peer / seconds}
        )
    report.print_summary(
        lambda rows: (
            rows.iloc[:, 1:]
            .drop(columns="BIC lead", errors="ignore")
            .apply(compute_geometric_mean)
            .to_dict()
        )
    )


def benchmark_mixed_learn(bench: Bench, report: Report) -> None:
    """The whole default `learn` on 30 mixed columns, beside R's tabu search; and its growth."""
    for row_count in map(bench.scale_size, (20_000, 100_000, 1_000_000)):
        frame, _ = simulate_table("mixed", 30, row_count, bench.seed)
        cost = run_isolated(
            partial(bench.learn, frame), partial(bench.learn, frame[:200], effort=0.01)
        )
        peer = bench.peers.run_r_search("tabu", frame).seconds if row_count <= 20_000 else math.nan
        report.add_row(
            {"rows": row_count, "ours s": cost.seconds, "added MB": cost.added_mb, "R tabu s": peer}
        )


CASES = [benchmark_numeric_graphs, benchmark_gaussian_search, benchmark_mixed_learn]
