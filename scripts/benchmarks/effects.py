"""Effects of interventions and anomalies, on simulated tables whose mechanisms are known."""

import subprocess
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import bnlearn_map as bm
from benchmarks.clock import measure_time
from benchmarks.harness import Bench, Report

COLUMN_COUNT, EDGE_COUNT = 20, 30
TABLE_COUNT = 3
QUESTION_COUNT = 12
"""For each table: this many pairs with an effect, and as many with none."""
_REFERENCE_ROWS = 20_000
_STATES = np.array(list("abcd"))
_MIN_STRONG_LINK = 0.5
_NHEFS_COVARIATES = [
    "sex",
    "race",
    "age",
    "education",
    "smokeintensity",
    "smokeyrs",
    "exercise",
    "active",
    "wt71",
]


class StructuralModel:
    """Linear-Gaussian columns; if `is_mixed`, about half are categorical with a softmax CPD."""

    def __init__(self, is_mixed: bool, seed: int) -> None:
        rng = np.random.default_rng(seed)
        pairs = np.transpose(np.triu_indices(COLUMN_COUNT, 1))
        self._edges = pairs[rng.choice(len(pairs), EDGE_COUNT, replace=False)]
        is_categorical = is_mixed & (rng.random(COLUMN_COUNT) < 0.5)
        self.state_counts = np.where(is_categorical, rng.integers(2, 5, COLUMN_COUNT), 0)
        self.names = [f"x{index}" for index in rng.permutation(COLUMN_COUNT)]
        shape = COLUMN_COUNT, COLUMN_COUNT, len(_STATES)
        self._weights = rng.uniform(0.4, 1.2, shape) * rng.choice([-1, 1], shape)
        self._levels = rng.normal(size=shape)
        self._noise = rng.uniform(0.4, 1.0, COLUMN_COUNT)
        self._moments: dict[int, tuple[float, float]] = {}
        self._draw_columns(_REFERENCE_ROWS, seed, {})  # fixes the moments that standardise

    def draw_table(self, row_count: int, seed: int) -> pd.DataFrame:
        columns = zip(self._draw_columns(row_count, seed, {}), self.state_counts, strict=True)
        cells = [_STATES[own] if size else own for own, size in columns]
        return pd.DataFrame(dict(zip(self.names, cells, strict=True)))[sorted(self.names)]

    def compute_effects(self) -> pd.DataFrame:
        """On each numeric column, of 1 instead of 0, or of state b instead of a."""
        rows = []
        for cause, name in enumerate(self.names):
            control, treated = (self._draw_columns(_REFERENCE_ROWS, 0, {cause: x}) for x in (0, 1))
            values = ("a", "b") if self.state_counts[cause] else (0, 1)
            rows += [
                (name, self.names[index], values, (treated[index] - control[index]).mean())
                for index in np.flatnonzero(self.state_counts == 0)
                if index != cause
            ]
        return pd.DataFrame(rows, columns=["treatment", "outcome", "values", "truth"])

    def _draw_columns(self, row_count: int, seed: int, settings: dict[int, int]) -> list[Any]:
        rng, columns = np.random.default_rng([seed, 1]), []
        for child, size in enumerate(self.state_counts):
            outputs = np.zeros((row_count, size or 1))
            for parent in self._edges[self._edges[:, 1] == child, 0]:
                cells = columns[parent]
                if count := self.state_counts[parent]:
                    levels = self._levels[parent, child, :count]
                    cells = ((levels - levels.mean()) / levels.std())[cells]
                outputs += cells[:, None] * self._weights[parent, child, : size or 1]
            if size:
                outputs[:, 0] = 0
                own = (1.5 * outputs + rng.gumbel(size=outputs.shape)).argmax(axis=1)
            else:
                own = outputs[:, 0] + self._noise[child] * rng.normal(size=row_count)
                mean, deviation = self._moments.setdefault(child, (own.mean(), own.std()))
                own = (own - mean) / deviation
            columns.append(np.full(row_count, settings[child]) if child in settings else own)
        return columns


def select_questions(effects: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """A stratified sample, whose `weight`s make a weighted sum the mean over all pairs."""
    return pd.concat(
        stratum.sample(min(count, len(stratum)), random_state=seed).assign(
            weight=len(stratum) / len(effects) / min(count, len(stratum))
        )
        for _, stratum in effects.groupby(effects["truth"] != 0)
    )


def estimate_with_r(bench: Bench, frame: pd.DataFrame, questions: pd.DataFrame) -> Any:
    if "r" in bench.peers.skipped:
        return np.nan
    with TemporaryDirectory() as directory:
        frame.to_csv(Path(directory, "train.csv"), index=False)
        questions[["treatment", "outcome"]].to_csv(Path(directory, "questions.csv"), index=False)
        script = Path(__file__).with_suffix(".R")
        subprocess.run([bench.peers._rscript, script, directory], check=True)
        return np.loadtxt(Path(directory, "effects.txt"))


def measure_table(bench: Bench, is_mixed: bool, row_count: int, seed: int) -> dict[str, float]:
    model = StructuralModel(is_mixed, seed)
    frame = model.draw_table(row_count, seed + 1)
    questions = select_questions(model.compute_effects(), bench.scale_size(QUESTION_COUNT), seed)
    arguments = questions[["treatment", "outcome", "values"]].to_numpy()
    learn_seconds, posterior = bench.measure_learn(frame)
    timed = [measure_time(lambda own=own: posterior.estimate_effect(*own)) for own in arguments]
    effects = pd.DataFrame([effect.to_dict() for _, effect in timed], questions.index)
    truth = questions["truth"]
    estimates = {
        "MSE": effects["mean"],
        "MSE, MAP": [posterior.map.estimate_effect(*own)["mean"] for own in arguments],
        "MSE, R tabu": estimate_with_r(bench, frame, questions),
    }
    return {
        "coverage": truth.between(effects["lower"], effects["upper"])[truth != 0].mean(),
        **{
            name: 1000 * np.dot((truth - own) ** 2, questions["weight"])
            for name, own in estimates.items()
        },
        "learn, s": learn_seconds,
        "slowest effect, s": max(seconds for seconds, _ in timed),
    }


def benchmark_effects(bench: Bench, report: Report) -> None:
    """The coverage of non-zero effects by 95% intervals, and 1,000 times the mean squared error."""
    for kind, row_count in product(("gaussian", "mixed"), (200, 1000)):
        for name in bench.select_names([f"{kind}-{row_count}"]):
            seeds = range(bench.seed, bench.seed + (1 if bench.smoke else TABLE_COUNT))
            tables = [measure_table(bench, kind == "mixed", row_count, seed) for seed in seeds]
            report.add_row({"table": name, **pd.DataFrame(tables).mean().to_dict()})


def benchmark_anomalies(bench: Bench, report: Report) -> None:
    """How often a planted contradiction is named, in columns with a link of strength 0.5 or more.

    A number moves 3 standard deviations towards the far side of its mean, and a state becomes the
    least probable one given the rest of its row.
    """
    for kind in bench.select_names(["gaussian", "mixed"]):
        model = StructuralModel(kind == "mixed", bench.seed)
        posterior = bench.learn(model.draw_table(bench.scale_size(1000), bench.seed + 1))
        strong = posterior.edges.query(f"strength >= {_MIN_STRONG_LINK}")
        rows, hits = model.draw_table(bench.scale_size(30), bench.seed + 2), []
        for column in strong["source"].unique():
            if rows[column].dtype.kind == "f":
                planted = rows[column] - 3 * np.sign(rows[column])
            else:
                planted = posterior.predict_proba(rows, column).idxmin(axis=1)
            hits += list(
                posterior.find_anomalies(rows.assign(**{column: planted}))["column"] == column
            )
        report.add_row({"table": kind, "cells": len(hits), "named": np.mean(hits)})


def benchmark_nhefs(bench: Bench, report: Report) -> None:
    """The effect of quitting smoking on weight gain, in kg. The textbook estimate is 3.4."""
    if find_spec("causaldata") is None:
        raise FileNotFoundError("install causaldata, which holds the NHEFS table")
    from causaldata import nhefs_complete

    tiers = [_NHEFS_COVARIATES, ["qsmk"], ["wt82_71"]]
    frame = nhefs_complete.load_pandas().data[[name for tier in tiers for name in tier]]
    posterior = bench.learn(
        frame.head(bench.scale_size(len(frame))), knowledge=bm.Knowledge(tiers=tiers)
    )
    report.add_row(posterior.estimate_effect("qsmk", "wt82_71").to_dict())


CASES = (benchmark_effects, benchmark_anomalies, benchmark_nhefs)
