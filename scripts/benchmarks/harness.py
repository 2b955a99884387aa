"""What every case needs: the run's settings, clocks, memory measurement and a table printer."""

import math
import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from networks import load_network

import bnlearn_map as bm
from benchmarks.clock import measure_time
from benchmarks.peers import Peers
from bnlearn_map.cli.main import main

MAP_ONLY = {"top": 1, "draws": 0}


@dataclass(frozen=True)
class Bench:
    data: Path | None
    only: set[str]
    seed: int
    peers: Peers
    plot: Path | None
    smoke: bool

    def select_names(self, names: Iterable[str]) -> list[str]:
        """The names that --only asks for; "alarm" also selects "alarm-20000"."""
        return [n for n in names if not self.only or {n, n.rsplit("-", 1)[0]} & self.only]

    def scale_size(self, full: int) -> int:
        """A number of rows or repeats, shrunk in a smoke run."""
        return math.ceil(full**0.55) if self.smoke else full

    def get_path(self, name: str) -> Path:
        if self.data is None:
            raise FileNotFoundError(f"give --data, the directory that holds {name}")
        return self.data / name

    def read_table(self, name: str, **options: Any) -> pd.DataFrame:
        return pd.read_csv(self.get_path(f"{name}.csv.gz"), **options)

    def learn(self, frame: pd.DataFrame, **options: Any) -> "bm.Posterior":
        return bm.learn(frame, seed=self.seed, **options)

    def measure_learn(self, frame: pd.DataFrame, **options: Any) -> tuple[float, "bm.Posterior"]:
        return measure_time(lambda: self.learn(frame, **options))


class Report:
    """Prints each row as it comes, under a new header whenever the columns change."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []

    def add_row(self, cells: dict[str, Any]) -> None:
        if not self._rows or list(cells) != list(self._rows[-1]):
            print(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|")
        self._rows.append(cells)
        print(f"| {' | '.join(map(_format_cell, cells.values()))} |", flush=True)

    def print_summary(self, figures: Callable[[pd.DataFrame], dict[str, Any]]) -> None:
        """Figures computed from the rows so far."""
        if self._rows:
            named = figures(pd.DataFrame(self._rows)).items()
            print(
                "",
                *(f"- {name}: {_format_cell(value)}" for name, value in named),
                sep="\n",
                flush=True,
            )


def _format_cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "NO"
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "–"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.5g}" if value < 0 else f"{value:.3g}"  # log likelihoods differ in late digits


def compute_geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def run_command(*arguments: object) -> None:
    """Run `learn-structure` in this process, and discard what it prints."""
    with Path(os.devnull).open("w") as devnull, redirect_stdout(devnull):
        if status := main([str(argument) for argument in arguments]):
            raise RuntimeError(f"learn-structure ended with status {status}")


def warm_kernels() -> None:
    """Compile the kernels, or load them, before any clock starts."""
    frame = load_network("asia").sample(200)
    for search in ("exact", "hill-climb", "order"):
        posterior = bm.learn(frame, search=search, effort=0.01)
        posterior.impute(frame.mask(np.eye(200, 8, dtype=bool)))
        posterior.sample(1)


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    added_mb: float
    """How far the job raised the peak."""


def run_isolated(job: Callable[[], object], warm: Callable[[], object] = warm_kernels) -> Cost:
    """What `job` costs in a process of its own, after `warm` has run there."""

    def measure() -> Cost:
        warm()
        before, start = _read_peak_mb(), time.perf_counter()
        job()
        return Cost(time.perf_counter() - start, _read_peak_mb(), _read_peak_mb() - before)

    with ProcessPoolExecutor(1) as process:
        return process.submit(measure).result()


def _read_peak_mb() -> float:
    status = Path("/proc/self/status")  # getrusage would report the parent's peak too
    if not status.exists():
        return math.nan
    return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
