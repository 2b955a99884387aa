"""Finding the best network."""

import math
from functools import partial

import pandas as pd

import bnlearn_map as bm
from benchmarks import inputs
from benchmarks.harness import MAP_ONLY, Bench, Report, compute_geometric_mean, run_isolated
from benchmarks.peers import NOT_RUN, Edges, SearchResult

WITH_TABU = [
    "child-5000",
    "insurance-20000",
    "alarm-20000",
    "hepar2-20000",
    "win95pts-20000",
    "andes-5000",
]
SAMPLES = [*WITH_TABU, "pigs-5000", "link-5000", "alarm-1000000"]
MANY_STATES = ["mildew-10000", "barley-10000", "water-10000", "hailfinder-10000"]
BIC = {"likelihood": "max", **MAP_ONLY}


def _get_log_likelihood(network: "bm.Network") -> float:
    return network.score.log_likelihood - network.score.penalty


def _compute_bic(frame: pd.DataFrame, edges: Edges) -> float:
    return _get_log_likelihood(bm.fit(frame, edges, likelihood="max"))


def _reaches_score(score: float, goal: float) -> bool:
    return score >= goal - 1e-9 * abs(goal)


def benchmark_hill_climb(bench: Bench, report: Report) -> None:
    """Greedy hill climbing under BIC, from a DataFrame to a graph, beside PyBNesian's."""
    for name in bench.select_names([*SAMPLES, *MANY_STATES]):
        frame, _ = inputs.sample_network(bench, name)
        seconds, _ = bench.measure_learn(frame, search="hill-climb", **BIC)
        default, _ = bench.measure_learn(frame, search="hill-climb", **MAP_ONLY)
        peer = bench.peers.run_pybnesian_search(frame).seconds
        report.add_row(
            {"data": name, "columns": frame.shape[1], "ours s": seconds, "PyBNesian s": peer}
            | {"speed-up": peer / seconds, "default likelihood ÷ BIC": default / seconds}
        )
    report.print_summary(
        lambda rows: {"geometric mean speed-up": compute_geometric_mean(rows["speed-up"])}
    )


def _measure_time_to_score(bench: Bench, frame: pd.DataFrame, goal: float) -> float:
    for effort in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1):
        seconds, posterior = bench.measure_learn(frame, search="order", effort=effort, **BIC)
        if _reaches_score(_get_log_likelihood(posterior.map), goal):
            return seconds
    return math.inf


def _compare_with_best_peer(
    bench: Bench, frame: pd.DataFrame, truth: Edges, peers: list[SearchResult]
) -> tuple[float, float, float]:
    """The best peer score and SHD, and our time to pass that score as a fraction of its time."""
    ran = [peer for peer in peers if peer is not NOT_RUN]
    if not ran:
        return math.nan, math.nan, math.nan
    scores = [_compute_bic(frame, peer.edges) for peer in ran]
    best = max(scores)
    seconds = min(
        p.seconds for p, score in zip(ran, scores, strict=True) if _reaches_score(score, best)
    )
    shd = min(bm.compare(peer.edges, truth).shd for peer in ran)
    return best, shd, _measure_time_to_score(bench, frame, best) / seconds


def benchmark_order(bench: Bench, report: Report) -> None:
    """Order search. A score is BIC less the true graph's; R is its tabu, or hc on large tables."""
    for name in bench.select_names(SAMPLES):
        frame, truth = inputs.sample_network(bench, name)
        peers = [bench.peers.run_pybnesian_search(frame), bench.peers.run_pyagrum_search(frame)]
        peers += [
            bench.peers.run_r_search(job, frame)
            for job in ["hc", "tabu"][: 1 + (name in WITH_TABU)]
        ]
        peer_score, peer_shd, fraction = _compare_with_best_peer(bench, frame, truth, peers)
        seconds, found = bench.measure_learn(frame, search="order", **BIC)
        true_score, r_seconds = _compute_bic(frame, truth), peers[-1].seconds
        default_shd = bm.compare(bench.learn(frame, **MAP_ONLY).map.edges, truth).shd
        report.add_row(
            {"data": name, "score": round(_compute_bic(frame, found.map.edges) - true_score, 1)}
            | {"best peer": round(peer_score - true_score, 1), "ours s": seconds, "R s": r_seconds}
            | {"ours ÷ R": seconds / r_seconds, "time to pass ÷ best peer's": fraction}
            | {"SHD, default scoring": default_shd, "best peer's SHD": peer_shd}
        )
    report.print_summary(
        lambda rows: {
            f"{column}, summed from child to pigs": rows[column][
                rows["data"].isin(SAMPLES[:7])
            ].sum(min_count=1)
            for column in ("SHD, default scoring", "best peer's SHD")
        }
    )


def benchmark_default_learn(bench: Bench, report: Report) -> None:
    """The whole default `learn`, search and sampling, beside R bnlearn's tabu search."""
    for name in bench.select_names(["alarm-20000"]):
        frame, _ = inputs.sample_network(bench, name)
        seconds, tabu = (
            bench.measure_learn(frame)[0],
            bench.peers.run_r_search("tabu", frame).seconds,
        )
        report.add_row({"data": name, "ours s": seconds, "R s": tabu, "ours ÷ R": seconds / tabu})


def benchmark_order_vs_exact(bench: Bench, report: Report) -> None:
    """Order search against the proven optimum, on 100 tables of 10 to 18 columns."""
    for number, (source, frame) in enumerate(
        inputs.generate_varied_tables(bench, 100, max_columns=18)
    ):
        likelihood = ("marginal", "max", "bdeu", "marginal", "qnml")[number % 5]
        found, best = (
            _get_log_likelihood(
                bench.learn(frame, search=search, likelihood=likelihood, **MAP_ONLY).map
            )
            for search in ("order", "exact")
        )
        report.add_row(
            {"source": source, "rows": len(frame), "columns": frame.shape[1]}
            | {"likelihood": likelihood, "gap": round(best - found, 6)}
            | {"optimal": _reaches_score(found, best)}
        )
    report.print_summary(lambda rows: {"share at the optimum": rows["optimal"].mean()})


def benchmark_exact(bench: Bench, report: Report) -> None:
    """Exact search with no limit on parents."""
    binary = 12 if bench.smoke else 25
    jobs = {
        "child": (lambda: inputs.sample_network(bench, "child-5000")[0], MAP_ONLY),
        "child-bic": (lambda: inputs.sample_network(bench, "child-5000")[0], BIC),
        "binary": (
            lambda: inputs.make_synthetic_table(1000, binary, bench.seed, states=2),
            MAP_ONLY,
        ),
    }
    for name in bench.select_names(jobs):
        make, options = jobs[name]
        frame = make()
        cost = run_isolated(partial(bench.learn, frame, search="exact", **options))
        report.add_row(
            {"data": name, "rows": len(frame), "columns": frame.shape[1]}
            | {"seconds": cost.seconds, "peak MB": cost.peak_mb}
        )
    for name in bench.select_names(["nltcs"]):
        seconds, found = bench.measure_learn(
            bench.read_table("density/nltcs.train"), search="exact", **BIC
        )
        best = f"{_get_log_likelihood(found.map):.4f}"
        report.add_row({"data": name, "seconds": seconds, "BIC": best, "known best": "-98402.5164"})


def benchmark_wide(bench: Bench, report: Report) -> None:
    """Very wide tables, a prior of strength 0, and ten times the rows."""
    dense = {"prior_strength": 0}
    jobs = {
        "munin": (lambda: inputs.sample_network(bench, "munin-5000")[0], {}),
        "bbc": (lambda: bench.read_table("density/bbc.train"), {}),
        "synthetic": (
            lambda: inputs.make_synthetic_table(
                bench.scale_size(5000), bench.scale_size(2000), bench.seed
            ),
            {},
        ),
        "unpenalised-marginal": (lambda: inputs.sample_network(bench, "andes-5000")[0], dense),
        "unpenalised-max": (
            lambda: inputs.sample_network(bench, "andes-5000")[0],
            {**dense, "likelihood": "max"},
        ),
        "andes-5000": (lambda: inputs.sample_network(bench, "andes-5000")[0], {}),
        "andes-50000": (lambda: inputs.sample_network(bench, "andes-50000")[0], {}),
    }
    for name in bench.select_names(jobs):
        make, options = jobs[name]
        frame = make()
        search = run_isolated(partial(bench.learn, frame, **options, **MAP_ONLY))
        whole = run_isolated(partial(bench.learn, frame, **options))
        report.add_row(
            {"data": name, "rows": len(frame), "columns": frame.shape[1]}
            | {"search s": search.seconds, "whole s": whole.seconds}
            | {"whole ÷ search": whole.seconds / search.seconds, "peak MB": whole.peak_mb}
        )


CASES = [
    benchmark_hill_climb,
    benchmark_order,
    benchmark_default_learn,
    benchmark_order_vs_exact,
    benchmark_exact,
    benchmark_wide,
]
