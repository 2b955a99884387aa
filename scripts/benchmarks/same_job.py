"""The smaller jobs, each beside the fastest other tool that does it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bnlearn_map as bm
from benchmarks import inputs
from benchmarks.clock import measure_time
from benchmarks.harness import Bench, Report
from benchmarks.peers import rename_states
from bnlearn_map.data.options import TableOptions
from bnlearn_map.readers.loading import load_frame


def benchmark_same_job(bench: Bench, report: Report) -> None:
    """Fitting the true graph, scoring rows, sampling, saving and loading, in milliseconds."""
    for name in bench.select_names(
        ["insurance-2000", "insurance-200000", "barley-10000", "andes-20000"]
    ):
        frame, edges = inputs.sample_network(bench, name)
        frame = rename_states(frame)
        network = bm.fit(frame, edges)
        with TemporaryDirectory() as directory:
            bif, saved = Path(directory) / "network.bif", Path(directory) / "network.json"
            jobs = {
                "fit": partial(_fit_with_tables, frame, edges),
                "log likelihood": partial(network.log_likelihood, frame),
                "sample": partial(network.sample, len(frame)),
                "write BIF": partial(network.save, bif),
                "save": partial(network.save, saved),
                "load": partial(bm.load, saved),
            }
            ours = {job: measure_time(run)[0] for job, run in jobs.items()}
            peers = bench.peers.time_pybnesian_jobs(frame, edges) | bench.peers.time_pyagrum_files(
                bif
            )
        for job, seconds in ours.items():
            peer = peers.get(job, np.nan)
            report.add_row(
                {"data": name, "job": job, "ours": 1e3 * seconds, "peer": 1e3 * peer}
                | {"speed-up": peer / seconds}
            )


def _fit_with_tables(frame: pd.DataFrame, edges: list[tuple[str, str]]) -> None:
    bm.fit(frame, edges).table(frame.columns[0])  # the first use fits them all


def _generate_files(rows: int, seed: int) -> Iterator[tuple[str, pd.DataFrame, int]]:
    """A name, a table and the csv module's level of quoting."""
    rng, labels = np.random.default_rng(seed), inputs.make_synthetic_table(rows, 20, seed)
    numbers = pd.DataFrame(rng.normal(50, 20, (rows, 20))).add_prefix("x")
    names = pd.DataFrame({"name": [f"person {number:x}" for number in rng.permutation(rows)]})
    yield "labels", labels, 0
    yield "quoted labels", labels, 1
    yield "codes", labels.apply(lambda column: column.cat.codes), 0
    yield "floats", numbers, 0
    yield "rounded floats", numbers.round(2), 0
    yield "mixed", pd.concat([names, numbers.iloc[:, :5].round(1), labels.iloc[:, :10]], axis=1), 0


def benchmark_reading(bench: Bench, report: Report) -> None:
    """Reading 20 columns of CSV, beside pandas.read_csv, in milliseconds."""
    with TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        for rows in map(bench.scale_size, (5000, 300_000)):
            for name, frame, quoting in _generate_files(rows, bench.seed):
                frame.to_csv(path, index=False, quoting=quoting)
                ours, _ = measure_time(partial(load_frame, path, TableOptions()))
                peer, _ = measure_time(partial(pd.read_csv, path))
                report.add_row(
                    {"file": name, "rows": rows, "ours": 1e3 * ours, "pandas": 1e3 * peer}
                    | {"ours ÷ pandas": ours / peer}
                )


CASES = [benchmark_same_job, benchmark_reading]
