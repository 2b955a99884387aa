"""The seven likelihoods, as the numbers that kernels read."""

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints, compute_offsets
from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.structs import struct
from bnlearn_map.options import Options
from bnlearn_map.scoring.categorical.cell_prior import compute_base_measure
from bnlearn_map.scoring.categorical.regret import (
    TABULATED_CELLS,
    approximate_regret,
    tabulate_regret,
)
from bnlearn_map.scoring.categorical.saturation import (
    Saturation,
    build_saturation,
    compute_root_likelihoods,
)
from bnlearn_map.scoring.categorical.terms import DIRICHLET, MAXIMUM
from bnlearn_map.scoring.dataset import Dataset, count_states, select_own_counts

SCORE_EQUIVALENT = ("marginal", "max", "bdeu", "qnml")
"""The likelihoods that give equivalent DAGs the same score."""


@struct
class Likelihood:
    """See `terms.py` for the sum that these go into, and `CellPrior` for the pseudo-counts."""

    kind: int
    total: float
    observed_only: bool
    offsets: Ints
    """Where each variable's states start in `base_measure` and `counts`."""
    base_measure: Floats
    base_measure_sums: Floats
    counts: Floats
    """(masks, states): how often each state occurs outside each mask."""
    constants: Floats
    n_rows: Floats
    """How many rows count for each variable's own table."""
    regrets: Floats
    """(variables, cells) for qNML; else empty."""
    saturation: Saturation
    """Zeros, except under "marginal"."""


def build_likelihood(rows: Dataset, options: Options) -> Likelihood:
    n_states = rows.n_states
    offsets = compute_offsets(n_states)
    counts = count_states(rows, offsets)
    own_counts = select_own_counts(rows, counts)
    n_rows = np.add.reduceat(own_counts, offsets[:-1])
    total, base_measure = compute_base_measure(options, counts[0], n_states)
    kind = MAXIMUM if options.likelihood in ("max", "qnml") else DIRICHLET
    base_measure_sums, constants = np.ones(len(n_states)), np.zeros(len(n_states))
    if options.likelihood in ("k2", "bdj"):
        base_measure_sums = n_states.astype(np.float64)
    if kind == DIRICHLET:
        expected = base_measure / np.repeat(base_measure_sums, n_states)
        constants = np.add.reduceat(own_counts * np.log(expected), offsets[:-1])
    regrets = np.empty((0, 0))
    if options.likelihood == "qnml":
        regrets = np.array([tabulate_regret(int(size)) for size in n_rows])
    saturation = Saturation(*np.zeros((2, len(n_states))))
    if options.likelihood == "marginal":
        root_likelihoods = compute_root_likelihoods(counts[0], offsets, total * base_measure)
        saturation = build_saturation(counts[0], offsets, base_measure, root_likelihoods)
    observed_only = options.likelihood == "bds"
    return Likelihood(
        kind,
        total,
        observed_only,
        offsets,
        base_measure,
        base_measure_sums,
        counts,
        constants,
        n_rows,
        regrets,
        saturation,
    )


@inline
def _get_regret(regrets: Floats, n_rows: float, n_cells: float) -> float:
    if n_cells <= TABULATED_CELLS:
        return float(regrets[int(n_cells)])
    return approximate_regret(n_rows, n_cells)


@inline
def compute_constant_term(likelihood: Likelihood, child: int, n_configurations: float) -> float:
    """The part of a family's log likelihood that is no sum over cells."""
    value: float = likelihood.constants[child]
    if len(likelihood.regrets):
        regrets, n_rows = likelihood.regrets[child], likelihood.n_rows[child]
        n_states = likelihood.offsets[child + 1] - likelihood.offsets[child]
        value -= _get_regret(regrets, n_rows, n_configurations * n_states)
        value += _get_regret(regrets, n_rows, n_configurations)
    return value
