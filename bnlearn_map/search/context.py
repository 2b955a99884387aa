"""What the searches and the sampler share: the workers, the random generator and the monitor."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from bnlearn_map.core.progress import Monitor
from bnlearn_map.core.threads import map_in_threads
from bnlearn_map.scoring.cache import publish_entries
from bnlearn_map.scoring.scorer import Scorer

Item = TypeVar("Item")
Result = TypeVar("Result")


class SearchContext:
    def __init__(
        self,
        scorer: Scorer,
        worker_count: int,
        entry_capacity: int,
        rng: np.random.Generator,
        monitor: Monitor,
        n_jobs: int,
    ) -> None:
        """`entry_capacity` is the number of families that each worker can cache."""
        self.scorer, self.rng, self.monitor, self._n_jobs = scorer, rng, monitor, n_jobs
        self.workers = scorer.create_workers(worker_count, entry_capacity)
        self.cache = self.workers[0].cache

    @property
    def cost(self) -> float:
        return float(sum(worker.cost[0] for worker in self.workers))

    @property
    def move_cost(self) -> float:
        """The part that did not go into counting."""
        return self.cost - float(sum(worker.cost[1] for worker in self.workers))

    def run_round(self, job: Callable[[Item], Result], workers: Iterable[Item]) -> list[Result]:
        """Run `job` on items that have a worker each, then publish the new cache entries."""
        results = map_in_threads(job, workers, self._n_jobs)
        publish_entries(self.cache)
        return results
