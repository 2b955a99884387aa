"""The interface through which searches see the data.

A local score gives the log likelihood of a child under a set of parents. Where several scores
support a family, the highest counts. The value must be a function of the family alone.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats
from bnlearn_map.core.progress import Monitor
from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.structs import struct

FAMILY_ONLY, REMOVALS, IMPROVING, ALL_CHANGES = range(4)
"""The scope of a request: the family; also each removal of a parent; also each addition that may
raise the score; or every addition."""


@struct
class FamilyScores:
    """A kernel's output. Index v is the family with v toggled; the child's index is the family."""

    log_likelihoods: Floats
    parameter_counts: Floats
    is_equivalent: Bools
    """Whether the family's CPD is of a score-equivalent type. It is read for the child only."""
    parameter_penalty: float
    """A lower bound on the prior's penalty for a parameter, with which a kernel may prune."""


def allocate_family_scores(variable_count: int, parameter_penalty: float) -> FamilyScores:
    log_likelihoods, parameter_counts = np.zeros((2, variable_count))
    is_equivalent = np.ones(variable_count, np.bool_)
    return FamilyScores(log_likelihoods, parameter_counts, is_equivalent, parameter_penalty)


@inline
def offer_score(
    scores: FamilyScores,
    index: int,
    log_likelihood: float,
    parameter_count: float,
    equivalent: bool,
) -> None:
    """Record a result unless another local score has a better one."""
    if log_likelihood > scores.log_likelihoods[index]:
        scores.log_likelihoods[index] = log_likelihood
        scores.parameter_counts[index] = parameter_count
        scores.is_equivalent[index] = equivalent


class ScoreKernel(NamedTuple):
    function: Any
    """A `@kernel` (context, child, parents, scope, scores) -> cost, as an integer.

    `parents` holds their number, then the sorted parents. It calls `offer_score` for the families
    in `scope` that it supports.
    """
    context: Any
    """A `@struct` with the data and one worker's buffers."""


class SubsetScorer(Protocol):
    """Scores all families of a child faster than one by one. Indices are as in `subsets.py`."""

    def estimate_cost(self) -> float: ...

    def estimate_bytes(self) -> float: ...

    def score_subsets(self, child: int, n_jobs: int, monitor: Monitor) -> tuple[Floats, Floats]:
        """The log likelihoods and the numbers of parameters."""


class LocalScore(ABC):
    is_always_equivalent = True
    """False if a kernel may report a family as not equivalent."""
    subset_scorer: SubsetScorer | None = None
    """It is used if this score is the only one, or if the other one has `candidates`."""
    candidates: Bools | None = None
    """[child, parent]: if given, it supports only the families whose parents are candidates."""

    @abstractmethod
    def create_kernel(self, max_parents: int) -> ScoreKernel:
        """One worker's kernel."""

    @abstractmethod
    def estimate_cost(self, scope: int) -> float:
        """The cost of one request for a small family, averaged over all children."""

    @abstractmethod
    def find_fixed_pairs(self) -> Bools:
        """The pairs whose edge changes the score when it is reversed, even if it is covered."""

    def list_estimated_children(self) -> list[int]:
        """The children for which a kernel only estimates the changed families.

        Searches then check a change against the changed family's own score.
        """
        return []
