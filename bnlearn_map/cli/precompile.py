"""Filling the kernel cache from several processes: `python -m bnlearn_map.cli.precompile`."""

import gc
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.api.learning import fit, learn
from bnlearn_map.core.threads import get_thread_count


def _simulate_numbers(column_count: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(60, column_count)).cumsum(axis=1))


def _run_queries(model: Any, rows: pd.DataFrame) -> None:
    incomplete = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.4)
    for each in (rows, incomplete):
        model.log_likelihood(each)
        model.impute(each)
        for target in rows.columns[[0, -1]]:
            model.predict_proba(each, target)
    model.sample(2)
    model.query_interval(rows.columns[0], draws=2)


def _compile_searches() -> None:
    table = _simulate_numbers(7) > 0
    learn(_simulate_numbers(12) > 0, search="order", effort=0.2, prior="uniform")  # tempering
    for search in ("hill-climb", "exact", "order"):
        learn(pd.concat([table, table[:5]]), search=search, likelihood="qnml", effort=0.01)


def _compile_regressions() -> None:
    table = _simulate_numbers(3)
    _run_queries(fit(table, [(0, 1), (1, 2)], cpd="linear"), table)
    table[0] = table[0] > 0
    _run_queries(fit(table, [(1, 0), (0, 2)], cpd="linear"), table)


def _compile_table_inference() -> None:
    table = _simulate_numbers(3) > 0
    _run_queries(fit(table, [(0, 1), (1, 2)]), table)
    _run_queries(learn(table), table)
    wide = (_simulate_numbers(15) > 0).astype("boolean")
    wide.iloc[0, 1:] = None  # too many parents to sum out, so they are sampled
    fit(wide, [(parent, 0) for parent in range(1, 15)], cpd="table")


def _run_job(job: Callable[[], None]) -> None:
    gc.disable()  # the compiler keeps most of what it allocates
    warnings.simplefilter("ignore")
    job()


def compile_kernels() -> None:
    """The jobs start with different kernels, and load what the others have finished."""
    jobs = _compile_searches, _compile_regressions, _compile_table_inference
    with ProcessPoolExecutor(min(len(jobs), get_thread_count(-1))) as pool:
        list(pool.map(_run_job, jobs))


if __name__ == "__main__":
    compile_kernels()
