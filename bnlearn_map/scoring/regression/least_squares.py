"""Ridge regression on a family's parents and on each single change, from a Gram matrix.

For a set of columns, let A = weight · Gram + ridge · I and let b be their right-hand side. Both
regression scores are functions of the explained sum of squares bᵀA⁻¹b and of ln det A.
"""

import math

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats, Int32s, Ints
from bnlearn_map.graphs.packed import find_parent_index
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.local_score import FAMILY_ONLY, IMPROVING
from bnlearn_map.scoring.regression.design import Design

MAX_COLUMNS = 512
"""A family with more feature columns is not supported."""
COLLINEAR_FRACTION = 1e-13
"""A column with less of its variance left is a linear function of earlier ones."""


@struct
class LeastSquares:
    grams: Floats
    diagonals: Floats
    offsets: Ints
    ridge: float
    explained: Floats
    log_determinants: Floats
    """The results. Index v is the family with v toggled; the child's index is the family."""
    columns: Ints
    factor: Floats
    """The Cholesky factor L of A, with its diagonal inverted."""
    whitened: Floats
    """L⁻¹b"""
    projections: Floats
    """L⁻¹ times the rows of A, over all columns."""
    residuals: Floats
    """b, and the diagonal of A, less what the family's columns explain."""


def allocate_least_squares(design: Design, ridge: float) -> LeastSquares:
    grams, column_count = design.moments[1], int(design.offsets[-1])
    capacity = min(column_count, MAX_COLUMNS)
    return LeastSquares(
        grams,
        np.diagonal(grams, axis1=1, axis2=2).copy(),
        design.offsets,
        ridge,
        np.zeros(len(design.bases)),
        np.zeros(len(design.bases)),
        np.zeros(capacity, np.int64),
        np.zeros((capacity, capacity)),
        np.zeros(capacity),
        np.empty((capacity, column_count)),
        np.zeros((2, column_count)),
    )


@subroutine
def list_columns(system: LeastSquares, parents: Int32s, counts: Ints, skipped: int) -> int:
    """List the first `counts[v]` columns of each parent v. Returns their number, or -1."""
    size = 0
    for parent in parents[1 : parents[0] + 1]:
        for column in range(counts[parent] if parent != skipped else 0):
            if size == len(system.columns):
                return -1
            system.columns[size], size = system.offsets[parent] + column, size + 1
    return size


@subroutine
def factorize_columns(
    system: LeastSquares, mask: int, weight: float, right_side: Floats, size: int, projected: int
) -> tuple[float, float]:
    """The two results for the listed columns, given the first `projected` of `projections`."""
    gram, factor, whitened, columns = (
        system.grams[mask],
        system.factor,
        system.whitened,
        system.columns,
    )
    explained = log_determinant = 0.0
    for row in range(size):
        own, remainder = columns[row], right_side[columns[row]]
        for other in range(row + 1):
            entry = weight * gram[own, columns[other]]
            for earlier in range(projected):
                entry -= (
                    system.projections[earlier, own] * system.projections[earlier, columns[other]]
                )
            for earlier in range(other):
                entry -= factor[row, earlier] * factor[other, earlier]
            if other < row:
                factor[row, other] = entry * factor[other, other]
                remainder -= factor[row, other] * whitened[other]
            elif entry + system.ridge > COLLINEAR_FRACTION * weight * gram[own, own]:
                factor[row, row] = 1 / math.sqrt(entry + system.ridge)
                log_determinant += math.log(entry + system.ridge)
            else:
                factor[row, row] = 0.0
        whitened[row] = remainder * factor[row, row]
        explained += whitened[row] ** 2
    return explained, log_determinant


@inline
def solve_factorized(factor: Floats, size: int, vector: Floats) -> None:
    """Replace `vector` by A⁻¹ times it."""
    for row in range(size):
        for earlier in range(row):
            vector[row] -= factor[row, earlier] * vector[earlier]
        vector[row] *= factor[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] *= factor[row, row]
        for earlier in range(row):
            vector[earlier] -= factor[row, earlier] * vector[row]


@inline_ir
def _project_columns(
    system: LeastSquares, mask: int, weight: float, right_side: Floats, size: int
) -> None:
    remainders, variances, diagonal = (
        system.residuals[0],
        system.residuals[1],
        system.diagonals[mask],
    )
    for column in range(len(diagonal)):
        remainders[column] = right_side[column]
        variances[column] = weight * diagonal[column] + system.ridge
    for row in range(size):
        projection, products = system.projections[row], system.grams[mask, system.columns[row]]
        inverse_pivot, whitened = system.factor[row, row], system.whitened[row]
        for column in range(len(projection)):
            projection[column] = weight * products[column]
        for earlier in range(row):
            other, multiplier = system.projections[earlier], system.factor[row, earlier]
            for column in range(len(projection)):
                projection[column] -= multiplier * other[column]
        for column in range(len(projection)):
            projection[column] *= inverse_pivot
            remainders[column] -= whitened * projection[column]
            variances[column] -= projection[column] ** 2


@subroutine
def solve_changes(
    system: LeastSquares,
    problem: tuple[int, float, Floats],
    child: int,
    parents: Int32s,
    counts: Ints,
    scope: int,
) -> None:
    """Fill the results in `scope`, with `counts[v]` columns for v. NaN marks too many columns.

    `problem` is the mask, the weight and the right-hand side.
    """
    (mask, weight, right_side), explained = problem, system.explained
    log_determinants, size = system.log_determinants, 0
    for index in range(parents[0] if scope != FAMILY_ONLY else 0, -1, -1):  # the family comes last
        toggled = parents[index] if index else child
        size = list_columns(system, parents, counts, toggled)
        results = factorize_columns(system, mask, weight, right_side, size, 0)
        explained[toggled], log_determinants[toggled] = results if size >= 0 else (math.nan, 0.0)
    if scope < IMPROVING:
        return
    _project_columns(system, mask, weight, right_side, size)
    remainders, variances = system.residuals[0], system.residuals[1]
    for variable in range(len(explained)):
        if variable == child or find_parent_index(parents, variable):
            continue
        first, gain, log_determinant = np.uint64(system.offsets[variable]), 0.0, 0.0
        if size < 0 or size + counts[variable] > len(system.columns):
            gain = math.nan
        elif counts[variable] > 1:
            for column in range(counts[variable]):
                system.columns[column] = system.offsets[variable] + column
            gain, log_determinant = factorize_columns(
                system, mask, weight, remainders, counts[variable], size
            )
        elif variances[first] > COLLINEAR_FRACTION * weight * system.diagonals[mask, first]:
            gain = remainders[first] ** 2 / variances[first]
            log_determinant = math.log(variances[first]) if system.ridge else 0.0
        explained[variable] = explained[child] + gain
        log_determinants[variable] = log_determinants[child] + log_determinant


@inline
def compute_solve_cost(
    total_columns: int, variable_count: int, parent_count: int, size: float, scope: int
) -> float:
    """Of `solve_changes`, for a family of `size` columns."""
    cost = size * (costs.FACTOR_PER_COLUMN + costs.FACTOR_PER_PRODUCT * size * (size + 12))
    cost *= 1 if scope == FAMILY_ONLY else parent_count + 1
    if scope >= IMPROVING:
        cost += total_columns * costs.PROJECTION_PER_PRODUCT * (size + 2) * (size + 5)
        cost += variable_count * costs.REGRESSION_PER_CANDIDATE
    return cost
