"""Interaction terms of a softmax: each adds to one state's logit where all its conditions hold.

A term is a path of a decision tree. A condition is on a parent's state, or on its position in its
`Scale`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints, compute_offsets
from bnlearn_map.jit.compiler import get_python_function, inline
from bnlearn_map.jit.structs import struct

MAX_CONDITIONS = 3
FIELD_COUNT = 4
VARIABLE, LOWER, UPPER, IS_NEGATED = range(FIELD_COUNT)
"""The fields of a condition: lower < position < upper, or the negation of that."""
UNBOUNDED = 1e9


@dataclass(frozen=True, eq=False)
class Interactions:
    conditions: Floats
    """(terms, `MAX_CONDITIONS`, fields). A shorter term repeats a condition."""
    states: Ints
    effects: Floats
    deviations: Floats
    """The posterior standard deviation of each effect."""
    projection: Floats
    """The additive part of the terms, shaped like the regression's coefficients."""


@struct
class PackedInteractions:
    offsets: Ints
    """By family."""
    conditions: Floats
    states: Ints
    effects: Floats


def pack_interactions(by_family: Sequence[Interactions | None]) -> PackedInteractions:
    present = [own for own in by_family if own is not None]
    return PackedInteractions(
        compute_offsets([0 if own is None else len(own.states) for own in by_family]),
        np.concatenate(
            [np.empty((0, MAX_CONDITIONS, FIELD_COUNT)), *(own.conditions for own in present)]
        ),
        np.concatenate([np.empty(0, np.int64), *(own.states for own in present)]),
        np.concatenate([np.empty(0), *(own.effects for own in present)]),
    )


@inline
def check_position(position: Any, lower: float, upper: float, is_negated: float) -> Any:
    return ((lower < position) & (position < upper)) != (is_negated > 0)


def check_conditions(conditions: Floats, positions: Any) -> Any:
    """Where all `conditions` hold. `positions` maps each variable to an array."""
    holds = True
    for variable, *fields in conditions.tolist():
        holds = holds & get_python_function(check_position)(positions[int(variable)], *fields)
    return holds
