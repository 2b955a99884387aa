"""The cost of starting, and how each feature's cost grows."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
import pandas as pd

import bnlearn_map as bm
from benchmarks import inputs
from benchmarks.clock import measure_time
from benchmarks.harness import Bench, Report, run_command, run_isolated
from bnlearn_map.estimators import BeliefNetworkClassifier, BeliefNetworkImputer
from bnlearn_map.options import Likelihood

ASIA = Path(__file__).resolve().parents[2] / "datasets" / "asia.csv"

Job = Callable[[], object]


def benchmark_start_up(bench: Bench, report: Report) -> None:
    """The whole command on the Asia table, beside `python -c "import pandas, numba"`."""
    with TemporaryDirectory() as cache:

        def run_python(*arguments: object) -> str:
            return subprocess.run(
                [sys.executable, *arguments],
                env={**os.environ, "NUMBA_CACHE_DIR": cache},
                capture_output=True,
                text=True,
                check=True,
            ).stderr

        imports, _ = measure_time(partial(run_python, "-c", "import pandas, numba"))
        start = time.perf_counter()
        stderr = run_python("-m", "bnlearn_map", ASIA)
        runs = {"first run": (time.perf_counter() - start, stderr)}
        runs["kernels cached"] = measure_time(partial(run_python, "-m", "bnlearn_map", ASIA))
        runs["--help"] = measure_time(partial(run_python, "-m", "bnlearn_map", "--help"))
    for name, (seconds, stderr) in runs.items():
        report.add_row(
            {"run": name, "seconds": seconds, "÷ import": seconds / imports}
            | {"says": "compiling" if "compiling" in stderr.lower() else ""}
        )


def _build_feature_jobs(
    seed: int, directory: Path
) -> dict[str, tuple[str, int, Callable[[int], Job]]]:
    """For each feature: what grows, its smaller size, and how to set up the job for a size."""

    def make_table(rows: int = 2000, columns: int = 30, **shape: float) -> pd.DataFrame:
        return inputs.make_synthetic_table(rows, columns, seed, **shape)

    def make_incomplete_table(rows: int) -> pd.DataFrame:
        return inputs.mask_cells(make_table(rows), 0.5, seed)

    def make_weighted_table(rows: int) -> pd.DataFrame:
        return make_table(rows).assign(count=np.random.default_rng(seed).integers(1, 50, rows))

    def make_numeric_table(rows: int) -> pd.DataFrame:
        return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 30)).cumsum(axis=1))

    def learn_model(columns: int = 30) -> "bm.Posterior":
        return bm.learn(make_table(columns=columns))

    def save_model(columns: int = 30) -> Path:
        learn_model(columns).save(path := directory / f"model-{columns}.json")
        return path

    def write_table(frame: pd.DataFrame) -> Path:
        frame.to_csv(path := directory / f"rows-{len(frame)}.csv", index=False)
        return path

    def make_learn_job(
        make: Callable[[int], pd.DataFrame], **options: object
    ) -> Callable[[int], Job]:
        return lambda size: partial(bm.learn, make(size), **options)

    def make_save_job(suffix: str) -> Callable[[int], Job]:
        return lambda columns: partial(learn_model(columns).save, directory / f"saved.{suffix}")

    def make_classify_job(rows: int) -> Job:
        frame = make_table(rows)
        labels = frame.pop("c0")
        return lambda: BeliefNetworkClassifier().fit(frame, labels).predict(frame)

    by_rows = {
        **{
            f"learn-{name}": make_learn_job(make_table, likelihood=name)
            for name in get_args(Likelihood)
        },
        "learn-states": make_learn_job(partial(make_table, states=30, ess=300)),
        "learn-deterministic": make_learn_job(partial(make_table, ess=0.2)),
        "learn-blanks": make_learn_job(make_incomplete_table),
        "learn-weights": make_learn_job(make_weighted_table, weights="count"),
        "learn-numbers": make_learn_job(make_numeric_table),
        "study": lambda n: partial(bm.compare_priors, make_table(n)),
        "predict-complete": lambda n: partial(learn_model().predict_proba, make_table(n), "c0"),
        "predict-blanks": lambda n: partial(
            learn_model().predict_proba, make_incomplete_table(n), "c0"
        ),
        "likelihood": lambda n: partial(learn_model().log_likelihood, make_incomplete_table(n)),
        "impute": lambda n: partial(learn_model().impute, make_incomplete_table(n)),
        "sample": lambda n: partial(learn_model().sample, n),
        "estimator-classifier": make_classify_job,
        "estimator-imputer": lambda n: partial(
            BeliefNetworkImputer().fit_transform, make_incomplete_table(n)
        ),
        "command-learn": lambda n: partial(run_command, write_table(make_table(n))),
        "command-predict": lambda n: partial(
            run_command,
            "predict",
            save_model(),
            write_table(make_incomplete_table(n)),
            "--target",
            "c0",
        ),
        "command-impute": lambda n: partial(
            run_command, "impute", save_model(), write_table(make_incomplete_table(n))
        ),
        "command-sample": lambda n: partial(run_command, "sample", save_model(), "--rows", n),
    }
    by_columns = {
        "learn-wide": make_learn_job(partial(make_table, 2000)),
        "query": lambda n: partial(learn_model(n).query_interval, "c0", {"c1": "s0"}),
        **{f"save-{suffix}": make_save_job(suffix) for suffix in ("json", "html", "svg", "bif")},
        "load": lambda n: partial(bm.load, save_model(n)),
    }
    return {name: ("rows", 10_000, job) for name, job in by_rows.items()} | {
        name: ("columns", 25, job) for name, job in by_columns.items()
    }


def benchmark_scaling(bench: Bench, report: Report) -> None:
    """Time and added memory of each feature, at one size and at ten times it."""
    with TemporaryDirectory() as directory:
        features = _build_feature_jobs(bench.seed, Path(directory))
        for name in bench.select_names(features):
            grows, size, set_up = features[name]
            size = bench.scale_size(size)
            warm = set_up(100 if grows == "rows" else 24)
            small, large = run_isolated(set_up(size), warm), run_isolated(set_up(10 * size), warm)
            report.add_row(
                {"feature": name, "size": f"{size:,} {grows}", "s": small.seconds}
                | {"s at ×10": large.seconds, "ratio": large.seconds / small.seconds}
                | {"MB": small.added_mb, "MB at ×10": large.added_mb}
            )


CASES = [benchmark_start_up, benchmark_scaling]
