"""Blanks, experiments and large files."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from networks import load_network
from pyarrow import csv

import bnlearn_map as bm
from benchmarks import inputs
from benchmarks.harness import Bench, Report, run_command, run_isolated
from bnlearn_map.data.options import TableOptions
from bnlearn_map.readers.loading import load_frame


def benchmark_blanks(bench: Bench, report: Report) -> None:
    """Learning with 20% of cells hidden, beside R bnlearn's structural.em."""
    for name in bench.select_names(["alarm-5000"]):
        frame, truth = inputs.sample_network(bench, name)
        incomplete = inputs.mask_cells(frame, 0.2, bench.seed)
        seconds, posterior = bench.measure_learn(incomplete)
        peer = bench.peers.run_r_search("structural_em", incomplete)
        report.add_row(
            {"data": name, "SHD": bm.compare(posterior.map.edges, truth).shd, "ours s": seconds}
            | {"R's SHD": bm.compare(peer.edges, truth).shd if peer.edges else float("nan")}
            | {"R s": peer.seconds, "ours ÷ R": seconds / peer.seconds}
        )


def benchmark_interventions(bench: Bench, report: Report) -> None:
    """Arcs over 0.5 on the Sachs experiments, beside R bnlearn's average of 100 restarts."""
    frame = bench.read_table("tables/sachs-interventional", dtype="category")
    frame = frame.sample(bench.scale_size(len(frame)), random_state=bench.seed)
    consensus = set(bench.read_table("tables/sachs-consensus-17.edges").itertuples(False, None))
    measured = frame.drop(columns="intervened")
    intervened = pd.DataFrame({name: frame["intervened"] == name for name in measured})
    peer = bench.peers.run_r_search(
        "interventions", measured, intervened.astype(pd.CategoricalDtype([False, True]))
    )

    def report_arcs(tool: str, seconds: float, arcs: set[tuple[str, str]], best: str) -> None:
        report.add_row(
            {"tool": tool, "consensus arcs, of 17": len(arcs & consensus)}
            | {"others": len(arcs - consensus), "best log marginal likelihood": best}
            | {"seconds": seconds, "÷ R": seconds / peer.seconds}
        )

    if peer.edges:
        report_arcs("R bnlearn", peer.seconds, set(peer.edges), "–")
    bdeu = {"likelihood": "bdeu", "ess": 1}
    settings = {"BDeu, uniform prior": {**bdeu, "prior": "uniform"}, "BDeu": bdeu, "default": {}}
    for label, options in settings.items():
        seconds, posterior = bench.measure_learn(frame, interventions="intervened", **options)
        likely = posterior.edges.query("probability > 0.5")
        arcs = set(zip(likely["source"], likely["target"], strict=True))
        report_arcs(f"ours, {label}", seconds, arcs, f"{posterior.map.score.log_likelihood:.2f}")


def _write_alarm(bench: Bench, path: Path, millions: int) -> None:
    network = load_network("alarm")
    plain = csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        file.write(f"{','.join(network.nodes)}\n".encode())
        for part in range(millions):
            frame = network.sample(bench.scale_size(10**6), bench.seed + part)[list(network.nodes)]
            csv.write_csv(pa.Table.from_pandas(frame), file, plain)


def benchmark_big_csv(bench: Bench, report: Report) -> None:
    """A large CSV of alarm through the command; pandas.read_csv is timed on the smaller one."""
    sizes = {"million": 1, "ten million": 10}
    for name in bench.select_names(sizes):
        with TemporaryDirectory() as directory:
            _write_alarm(bench, path := Path(directory) / "alarm.csv", sizes[name])
            megabytes = path.stat().st_size / 1e6
            command = run_isolated(partial(run_command, path))
            reading = run_isolated(partial(load_frame, path, TableOptions())).seconds
            peer = run_isolated(partial(pd.read_csv, path)).seconds if sizes[name] == 1 else None
        report.add_row(
            {"rows": name, "file MB": megabytes, "command s": command.seconds}
            | {"peak MB": command.peak_mb, "3 × file + 500 MB": 3 * megabytes + 500}
            | {"reading s": reading, "reading ÷ pandas": reading / (peer or float("nan"))}
        )


CASES = [benchmark_blanks, benchmark_interventions, benchmark_big_csv]
