"""What one cell of a contingency table adds to a log likelihood.

A family's log likelihood is a constant of the child, plus a term for each cell of the family,
less a term for each cell of its parents. A cell with n rows and pseudo-count α gives

    n ln n                              at the maximum-likelihood parameters
    ln Γ(α + n) − ln Γ(α) − n ln α      under a Dirichlet prior

Both are 0 for n ≤ 1, so empty cells and single rows cost no time. The n ln α that were taken out
add up to the child's constant. There are no calls and no branches, so the loops vectorise.
"""

from bnlearn_map.core.arrays import Floats
from bnlearn_map.jit.compiler import inline, subroutine
from bnlearn_map.jit.functions import compute_log
from bnlearn_map.jit.intrinsics import multiply_add

MAXIMUM, DIRICHLET, OCCUPIED = range(3)
"""The kinds of term. `OCCUPIED` is 1 for each cell that holds a row, which BDs needs."""

_MIN_PSEUDO_COUNT = 1e-200


@inline
def _compute_stirling_tail(inverse: float) -> float:
    """ln Γ(x) − ((x − ½) ln x − x + ½ ln 2π), from 1 / x; within 5e-13 for x ≥ 6."""
    square = inverse * inverse
    tail = multiply_add(multiply_add(-691 / 360360, square, 1 / 1188), square, -1 / 1680)
    tail = multiply_add(multiply_add(tail, square, 1 / 1260), square, -1 / 360)
    return multiply_add(tail, square, 1 / 12) * inverse


@inline
def _compute_rising_factorial(x: float) -> float:
    """x (x + 1) ... (x + 5) = Γ(x + 6) / Γ(x)."""
    outer = x * (x + 5)
    return outer * (outer + 4) * (outer + 6)


@inline
def _compute_dirichlet_term(count: float, alpha: float) -> float:
    low, high = alpha + 6, alpha + count + 6
    inverse = 1 / (low * high * alpha)
    over_low, over_high = inverse * high * alpha, inverse * low * alpha
    leading = (low - 0.5) * compute_log(high * over_low) + count * (
        compute_log(high * high * low * inverse) - 1
    )
    shift = compute_log(_compute_rising_factorial(alpha) / _compute_rising_factorial(alpha + count))
    return leading + shift + (_compute_stirling_tail(over_high) - _compute_stirling_tail(over_low))


@subroutine
def add_terms(
    kind: int, counts: Floats, base_measure: Floats, scale: float, sign: float, totals: Floats
) -> None:
    """Add `sign` times each cell's term to its total. Its pseudo-count is `scale` × its measure."""
    if kind == MAXIMUM:
        for cell in range(len(counts)):
            count = counts[cell]
            totals[cell] += sign * count * compute_log(count if count > 1 else 1.0)
    elif kind == DIRICHLET:
        for cell in range(len(counts)):
            term = _compute_dirichlet_term(
                counts[cell], scale * base_measure[cell] + _MIN_PSEUDO_COUNT
            )
            totals[cell] += sign * term if counts[cell] > 1 else 0.0
    else:
        for cell in range(len(counts)):
            totals[cell] += sign if counts[cell] > 0 else 0.0
