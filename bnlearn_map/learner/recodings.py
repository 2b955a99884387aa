"""Variables that are recodings of each other.

They explain any other variable equally well, so they would split the support of its link. One of
them stands for all, and the others are linked to that one only.
"""

import math
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Ints
from bnlearn_map.graphs.constraints import Constraints
from bnlearn_map.learner.observations import Observations

_SCREENED_ROWS = 256
_MIN_INFORMATION = 30.0
"""Nats, beyond the log of the number of pairs. With less, the evidence is too weak."""


def find_recodings(rows: Observations, protected: Collection[int]) -> list[list[int]]:
    """Groups of variables that determine each other. `protected` variables are in none."""
    variable_count, first_numeric = len(rows.codes), len(rows.codes) - len(rows.values)
    changes = np.diff(rows.codes[:first_numeric, :_SCREENED_ROWS]) != 0
    steps = np.nan_to_num(np.sign(np.diff(rows.values[:, :_SCREENED_ROWS])))
    signatures = [*changes, *(steps[:, 1:] * steps[:, :-1])]
    similar = defaultdict(list)
    for variable, signature in enumerate(signatures):
        if variable not in protected:
            similar[(signature + 0).tobytes()].append(variable)
    groups = defaultdict(list)
    for variable in (v for members in similar.values() if len(members) > 1 for v in members):
        labels = _relabel_canonically(rows, variable)
        counts = np.bincount(labels, rows.weights)
        if counts @ np.log(counts.sum() / counts) > _MIN_INFORMATION + 2 * math.log(variable_count):
            groups[variable < first_numeric, labels.tobytes()].append(variable)
    return [members for members in groups.values() if len(members) > 1]


def isolate_recodings(constraints: Constraints, groups: list[list[int]]) -> Constraints:
    """Forbid all edges of a group's later members, except those with its first."""
    if not groups:
        return constraints
    is_isolated = np.zeros(len(constraints.required), np.bool_)
    is_isolated[[variable for _, *others in groups for variable in others]] = True
    forbidden = np.logical_or.outer(is_isolated, is_isolated)
    for first, *others in groups:
        forbidden[first, others] = forbidden[others, first] = False
    if constraints.forbidden is not None:
        forbidden |= constraints.forbidden
    return constraints._replace(forbidden=forbidden)


def _relabel_canonically(rows: Observations, variable: int) -> Ints:
    """Labels that a renaming of states, or a monotone function of numbers, leaves unchanged."""
    numeric_index = variable - len(rows.codes) + len(rows.values)
    if numeric_index < 0:
        return np.asarray(pd.factorize(rows.codes[variable])[0], np.int64)
    values = rows.values[numeric_index]
    ascending, descending = (np.unique(v, return_inverse=True)[1] for v in (values, -values))
    return min(ascending, descending, key=np.ndarray.tobytes)
