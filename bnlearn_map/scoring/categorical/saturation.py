"""The charge that "marginal" puts on a table for the base measure that it relies on.

A table with about one row a cell predicts each row from the base measure. That was estimated from
the same rows at no cost, whereas a variable with no parents pays to learn its marginal. Without
this charge, independent variables with many states would be linked.

Let c(v) be that advantage of the base measure, and h(v) the entropy of v divided by ln N. A set S
of variables has its score lowered by

    Σ over v in S of c(v) · (g(Σ over u in S of h(u)) − h(v)) / (1 − h(v))

with g(x) = min(x, ¾ + x / 4). That is 0 for one variable, and Σ c(v) for a set that is just
saturated. It keeps growing beyond, or the many saturated sets would tie, and chance would make one
an isolated optimum. As a function of sets, it preserves score equivalence.
"""

import math

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.structs import struct

_MAX_ENTROPY = 0.999
_log_gamma = np.frompyfunc(math.lgamma, 1, 1)


@struct
class Saturation:
    entropies: Floats
    """h(v)"""
    charges: Floats
    """c(v) / (1 − h(v))"""


def build_saturation(
    counts: Floats, offsets: Ints, base_measure: Floats, root_likelihoods: Floats
) -> Saturation:
    starts, sample_size = offsets[:-1], counts[: offsets[1]].sum()
    advantages = np.add.reduceat(counts * np.log(base_measure), starts) - root_likelihoods
    entropies = np.add.reduceat(counts * np.log(sample_size / counts.clip(min=1)), starts)
    entropies = np.minimum(entropies / sample_size / np.log(max(sample_size, 2)), _MAX_ENTROPY)
    return Saturation(entropies, advantages.clip(min=0) / (1 - entropies))


def compute_root_likelihoods(counts: Floats, offsets: Ints, pseudo_counts: Floats | None) -> Floats:
    """Each variable's log likelihood with no parents: the maximum, without `pseudo_counts`."""

    def compute_terms(counts: Floats, pseudo_counts: Floats | None) -> Floats:
        if pseudo_counts is None:
            return np.asarray(counts * np.log(counts.clip(min=1)))
        return np.asarray(_log_gamma(pseudo_counts + counts) - _log_gamma(pseudo_counts), float)

    starts = offsets[:-1]
    totals = None if pseudo_counts is None else np.add.reduceat(pseudo_counts, starts)
    cell_terms = np.add.reduceat(compute_terms(counts, pseudo_counts), starts)
    return cell_terms - compute_terms(np.add.reduceat(counts, starts), totals)


@inline
def _compute_saturation(entropy: float) -> float:
    return min(entropy, 0.75 + entropy / 4)


@inline
def compute_saturation_charge(
    saturation: Saturation, child: int, parent_entropy: float, parent_charge: float
) -> float:
    """A family's part. The last two arguments are sums over its parents."""
    entropy, charge = saturation.entropies[child], saturation.charges[child]
    with_child = _compute_saturation(parent_entropy + entropy) * (parent_charge + charge)
    return float(
        with_child - _compute_saturation(parent_entropy) * parent_charge - entropy * charge
    )
