"""Telling the user how far a run has come, and telling the run when to stop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from bnlearn_map.core.errors import InputError

Progress: TypeAlias = Callable[[str, float], object]
"""Called with the name of a stage and the fraction of it that is done."""


class DeadlineExceeded(Exception):
    """The time limit passed in the middle of work that is all or nothing."""


class Monitor:
    def __init__(self, progress: Progress | None = None, time_limit: float | None = None) -> None:
        if progress is not None and not callable(progress):
            raise InputError(f"progress must be a function of (stage, fraction), not {progress!r}.")
        self._progress = progress
        self._deadline = time.monotonic() + (time_limit or math.inf)
        self.timed_out = False

    def report(self, stage: str, fraction: float) -> None:
        if self._progress is not None:
            self._progress(stage, min(fraction, 1.0))

    @contextmanager
    def suppress_progress(self) -> Iterator[None]:
        """For inner work, whose stages would hide the outer one."""
        progress, self._progress = self._progress, None
        try:
            yield
        finally:
            self._progress = progress

    def get_remaining_seconds(self) -> float:
        return self._deadline - time.monotonic()

    def is_past_deadline(self) -> bool:
        """Ask only when work remains: a yes is recorded as a run cut short."""
        late = time.monotonic() > self._deadline
        self.timed_out |= late
        return late

    @contextmanager
    def limit_time(self, fraction: float) -> Iterator[None]:
        """Allow the enclosed work only a fraction of the time that is left."""
        deadline, now = self._deadline, time.monotonic()
        self._deadline = now + fraction * (deadline - now)
        try:
            yield
        finally:
            self._deadline = deadline

    def check_deadline(self) -> None:
        """For work that has no partial result."""
        if self.is_past_deadline():
            raise DeadlineExceeded
