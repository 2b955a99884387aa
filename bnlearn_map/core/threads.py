"""Spreading kernels, which release the GIL, over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def get_thread_count(n_jobs: int) -> int:
    """`n_jobs` as scikit-learn reads it: -1 is every core, -2 all but one."""
    if n_jobs > 0:
        return n_jobs
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (usable or 1) + 1 + n_jobs)


def map_in_threads(
    job: Callable[[Item], Result], items: Iterable[Item], n_jobs: int
) -> list[Result]:
    """`job` of each item, in order. No thread outlives the call, so forking stays safe."""
    items = list(items)
    threads = min(get_thread_count(n_jobs), len(items))
    if threads <= 1:
        return [job(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(job, items))
    finally:
        pool.shutdown(cancel_futures=True)
