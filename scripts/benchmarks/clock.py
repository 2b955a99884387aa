"""One way of timing, for us and for the peers."""

import time
from collections.abc import Callable
from typing import Any


def measure_time(job: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds and result. A short job is given its best of up to five runs."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result
