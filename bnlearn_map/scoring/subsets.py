"""The score of every family of a small problem, for exact search.

A child's table is indexed by the bit mask of its parents, with the child's own bit squeezed out.
"""

import math
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints
from bnlearn_map.jit.compiler import inline, kernel
from bnlearn_map.scoring.prior import Prior, compute_penalty


@inline
def remove_bit(members: int, child: int) -> int:
    """The index, in `child`'s table, of a set. The child's own bit is ignored."""
    return members & ((1 << child) - 1) | members >> (child + 1) << child


@inline
def insert_bit(index: int, child: int) -> int:
    """The set at an index of `child`'s table."""
    return index & ((1 << child) - 1) | index >> child << (child + 1)


def accumulate_subsets(operation: np.ufunc, start: float, values: Floats | Ints) -> Floats:
    """`operation` over the `values` of each subset, indexed by its mask."""
    table = np.full(1 << len(values), start)
    for bit, value in enumerate(values):
        operation(table[: 1 << bit], value, out=table[1 << bit : 2 << bit])
    return table


class SubsetScores(NamedTuple):
    """One child's families."""

    likelihoods: Floats
    penalties: Floats
    """Infinite for a family that is not allowed."""
    parameter_counts: Floats
    is_equivalent: Bools


def pack_subsets(indices: Ints, child: int, variable_count: int) -> Int32s:
    """The packed parent sets at `indices` of `child`'s table."""
    is_member = (indices[:, None] >> np.arange(variable_count - 1) & 1).astype(np.bool_)
    bits = np.argsort(~is_member, axis=1, kind="stable")
    return np.column_stack([is_member.sum(axis=1), bits + (bits >= child)]).astype(np.int32, "C")


def count_table_parameters(state_counts: Ints, child: int) -> Floats:
    return accumulate_subsets(
        np.multiply, state_counts[child] - 1.0, np.delete(state_counts, child)
    )


def compute_subset_penalties(prior: Prior, child: int, parameter_counts: Floats) -> Floats:
    penalties = accumulate_subsets(np.add, 0.0, np.delete(prior.edge_costs[child], child))
    required = sum(1 << int(bit) for bit in np.flatnonzero(np.delete(prior.required[child], child)))
    sizes = np.bitwise_count(np.arange(len(penalties), dtype=np.uint32))
    _fill_penalties(prior, required, sizes, parameter_counts, penalties)
    return penalties


@kernel
def _fill_penalties(
    prior: Prior, required: int, sizes: Ints, parameter_counts: Floats, penalties: Floats
) -> None:
    """`penalties` starts as the sums of the edges' costs."""
    for index in range(len(penalties)):
        penalty = compute_penalty(prior, sizes[index], parameter_counts[index], penalties[index])
        penalties[index] = penalty if index & required == required else math.inf
