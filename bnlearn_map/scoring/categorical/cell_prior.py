"""The Dirichlet prior that a likelihood puts on a family's table."""

from dataclasses import dataclass

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.options import Options


@dataclass(frozen=True)
class CellPrior:
    """A cell's pseudo-count is `total` times the base measure of each of its states.

    Under BDs (`observed_only`) the parents' base measures are replaced by one over the number of
    parent configurations that occur.
    """

    total: float
    base_measures: list[Floats]
    observed_only: bool = False


def compute_base_measure(options: Options, counts: Floats, n_states: Ints) -> tuple[float, Floats]:
    """A `CellPrior`'s total, and its base measures concatenated like the states' `counts`.

    "max" takes BDeu's prior, and qNML ½ a cell.
    """
    if options.likelihood in ("k2", "bdj", "qnml"):
        return 1.0 if options.likelihood == "k2" else 0.5, np.ones(len(counts))
    sizes = np.sqrt(counts + 1) if options.likelihood == "marginal" else np.ones(len(counts))
    sums = np.add.reduceat(sizes, np.cumsum(n_states) - n_states)
    return options.resolved_ess, sizes / np.repeat(sums, n_states)


def build_cell_prior(options: Options, counts: Floats, n_states: Ints) -> CellPrior:
    total, base_measure = compute_base_measure(options, counts, n_states)
    return CellPrior(
        total, np.split(base_measure, np.cumsum(n_states)[:-1]), options.likelihood == "bds"
    )
