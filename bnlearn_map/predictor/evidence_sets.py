"""Evidence that allows several states or an interval, and joint distributions given it."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.schema import Schema
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.predictor.evidence import Evidence, get_cuts
from bnlearn_map.predictor.predictor import Predictor

MAX_COMBINATIONS = 100_000
_MAX_PRECISE_ROWS = 64


class Condition(NamedTuple):
    """What is known of one variable: one of `states`, or a number with lower ≤ number < upper."""

    states: tuple[int, ...] = ()
    lower: float = -math.inf
    upper: float = math.inf
    """Equal to `lower` where the number itself is known."""

    @property
    def cell(self) -> float | None:
        """The state or the number, if only one is allowed."""
        if len(self.states) == 1:
            return self.states[0]
        return self.lower if self.lower == self.upper else None

    def compute_latent_bounds(self, scale: Scale) -> tuple[float, float]:
        if self.cell is None:
            lower, upper = scale.compute_thresholds(np.array([self.lower, self.upper]))
        else:
            [lower], [upper], _ = scale.locate_values(np.array([self.cell]))
        return float(lower), float(upper)


def list_state_conditions(schema: Schema, variable: int) -> list[Condition]:
    """A condition for each state, or for each bin of a numeric variable."""
    if not schema.columns[variable].is_numeric:
        return [Condition((state,)) for state in range(schema.n_states[variable])]
    bounds = [-math.inf, *get_cuts(schema.columns[variable]).tolist(), math.inf]
    return [Condition((), *bounds[index : index + 2]) for index in range(len(bounds) - 1)]


def expand_conditions(schema: Schema, conditions: Mapping[int, Condition]) -> Evidence:
    """A row for each combination of the allowed states."""
    return _build_rows(schema, _list_choices(conditions))


def compute_row_weights(predictor: Predictor, rows: Evidence) -> Floats:
    """The probability of each of `rows`, given that one of them holds."""
    if rows.codes.shape[1] == 1:
        return np.ones(1)
    logs = predictor.log_likelihood(rows)
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def compute_joint(
    predictor: Predictor, schema: Schema, targets: Sequence[int], given: Mapping[int, Condition]
) -> Floats:
    """P(targets | given) by the chain rule, flattened so that the last target varies fastest."""
    choices = _list_choices(given)
    _check_combinations([*map(len, choices.values()), *schema.n_states[list(targets)].tolist()])
    joint = compute_row_weights(predictor, _build_rows(schema, choices))
    given_count = len(joint)
    for target in targets:
        rows, cuts = _build_rows(schema, choices), get_cuts(schema.columns[target])
        conditional = predictor.predict_proba(rows, target, cuts, len(joint) <= _MAX_PRECISE_ROWS)
        joint = (joint[:, None] * conditional).ravel()
        choices[target] = list_state_conditions(schema, target)
    return np.asarray(joint.reshape(given_count, -1).sum(axis=0))


def _list_choices(conditions: Mapping[int, Condition]) -> dict[int, list[Condition]]:
    return {
        variable: [Condition((state,)) for state in condition.states] or [condition]
        for variable, condition in conditions.items()
    }


def _check_combinations(sizes: Sequence[int]) -> int:
    if (count := math.prod(sizes)) > MAX_COMBINATIONS:
        raise InputError(
            f"The targets and the lists in given have {count:,} combinations of states; "
            f"the limit is {MAX_COMBINATIONS:,}."
        )
    return count


def _build_rows(schema: Schema, choices: Mapping[int, Sequence[Condition]]) -> Evidence:
    row_count = _check_combinations([*map(len, choices.values())])
    codes = np.full((len(schema.columns), row_count), MISSING, np.int16)
    values = np.full((len(schema.numeric_indices), row_count), np.nan)
    intervals = np.stack([np.full(values.shape, -np.inf), np.full(values.shape, np.inf)])
    for row, combination in enumerate(product(*choices.values())):
        for variable, condition in zip(choices, combination, strict=True):
            index = variable - (len(codes) - len(values))
            if condition.states:
                codes[variable, row] = condition.states[0]
            elif condition.cell is None:
                intervals[:, index, row] = condition.lower, condition.upper
            else:
                values[index, row] = condition.cell
    return Evidence(codes, values, intervals if np.isfinite(intervals).any() else None)
