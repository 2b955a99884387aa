"""qNML's regret: the log of the multinomial NML normaliser, approximated where R bnlearn does."""

import math
from functools import lru_cache

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.jit.compiler import kernel

_MAX_EXACT_ROWS = 1000
TABULATED_CELLS = 100


@kernel
def approximate_regret(n_rows: float, n_cells: float) -> float:
    """Szpankowski and Weinberger's approximation."""
    if n_rows == 0:
        return 0.0
    ratio = n_cells / n_rows
    excess = 2 / ratio / (1 + math.sqrt(1 + 4 / ratio))
    per_row = math.log(ratio) + (ratio + 2) * math.log1p(excess) - 1 / (1 + excess)
    return n_rows * per_row - 0.5 * math.log(1 + excess + 2 / ratio)


def _expand_regret(n_rows: int, k: int) -> float:
    """Szpankowski's expansion for a fixed number of cells k."""
    g = math.exp(math.lgamma(k / 2) - math.lgamma((k - 1) / 2))
    leading = (k - 1) / 2 * math.log(n_rows / 2) + math.log(math.pi) / 2 - math.lgamma(k / 2)
    last = (3 + k * (k - 2) * (2 * k + 1)) / 36 - (g * k / 3) ** 2
    return leading + math.sqrt(2 / n_rows) * k * g / 3 + last / n_rows


def _sum_regret(n_rows: int, k: int) -> float:
    """Mononen and Myllymäki's finite sum."""
    steps = np.arange(1, n_rows + 1)
    return math.log1p(np.cumprod((n_rows - steps + 1) * (k + steps - 2) / (n_rows * steps)).sum())


@lru_cache(maxsize=64)
def tabulate_regret(n_rows: int) -> Floats:
    """The regret for 0, 1, ... `TABULATED_CELLS` cells."""
    table = np.zeros(TABULATED_CELLS + 1)
    for k in range(2, TABULATED_CELLS + 1):
        if n_rows <= _MAX_EXACT_ROWS:
            table[k] = _sum_regret(n_rows, k)
        else:
            table[k] = min(_expand_regret(n_rows, k), approximate_regret(float(n_rows), float(k)))
    return table
