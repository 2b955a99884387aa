"""Fitting a softmax regression by L-BFGS, preconditioned with the Gram matrix."""

import math

from bnlearn_map.core.arrays import Floats, Int32s
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine
from bnlearn_map.scoring.regression.least_squares import factorize_columns, solve_factorized
from bnlearn_map.scoring.regression.softmax_model import (
    CHILD,
    COLUMN_COUNT,
    DIRECTION,
    GRADIENT,
    GRADIENT_CHANGES,
    HISTORY,
    OUTPUT_COUNT,
    PASS_COUNT,
    POINT,
    STATE_COUNT,
    STEPS,
    Softmax,
    evaluate_likelihood,
)

_RELATIVE_TOLERANCE = 4e-6
_TOLERANCE = 2e-3
"""Nats that the next step is expected to gain."""


@subroutine
def _multiply_vectors(one: Floats, other: Floats, length: int) -> float:
    total = 0.0
    for index in range(length):
        total += one[index] * other[index]
    return total


@subroutine
def _add_vector(target: Floats, factor: float, source: Floats, length: int) -> None:
    for index in range(length):
        target[index] += factor * source[index]


@inline_ir
def _factorize_hessians(model: Softmax) -> None:
    """Each output's Hessian where all coefficients are 0."""
    child, size, system = model.sizes[CHILD], model.sizes[COLUMN_COUNT], model.system
    for output in range(model.sizes[OUTPUT_COUNT]):
        variance = 0.0
        for state in range(model.state_offsets[child], model.state_offsets[child + 1]):
            variance += model.probabilities[state] * model.loadings[state, output] ** 2
        factorize_columns(system, model.mask_indices[child], variance, system.diagonals[0], size, 0)
        for row in range(size):
            for other in range(row + 1):
                model.factors[output, row, other] = system.factor[row, other]


@subroutine
def _apply_preconditioner(model: Softmax, vector: Floats) -> None:
    child, state_count, size = (
        model.sizes[CHILD],
        model.sizes[STATE_COUNT],
        model.sizes[COLUMN_COUNT],
    )
    sample_size = max(model.sample_sizes[model.mask_indices[child]], 1.0)
    for state in range(state_count):
        vector[state] /= sample_size * model.probabilities[model.state_offsets[child] + state]
    for output in range(model.sizes[OUTPUT_COUNT]):
        solve_factorized(model.factors[output], size, vector[state_count + output * size :])


@inline_ir
def _compute_direction(model: Softmax, step_count: int, scale: float, length: int) -> None:
    """The two-loop recursion (Nocedal 1980)."""
    vectors, direction = model.vectors, model.vectors[DIRECTION]
    curvatures, multipliers, oldest = (
        model.history[0],
        model.history[1],
        max(step_count - HISTORY, 0),
    )
    for index in range(length):
        direction[index] = vectors[GRADIENT, index]
    for step in range(step_count - 1, oldest - 1, -1):
        slot = step % HISTORY
        multipliers[slot] = (
            _multiply_vectors(vectors[STEPS + slot], direction, length) / curvatures[slot]
        )
        _add_vector(direction, -multipliers[slot], vectors[GRADIENT_CHANGES + slot], length)
    _apply_preconditioner(model, direction)
    _add_vector(direction, scale - 1, direction, length)
    for step in range(oldest, step_count):
        slot = step % HISTORY
        product = _multiply_vectors(vectors[GRADIENT_CHANGES + slot], direction, length)
        _add_vector(
            direction, multipliers[slot] - product / curvatures[slot], vectors[STEPS + slot], length
        )


@subroutine
def compute_log_prior(model: Softmax) -> float:
    """Of the coefficients, up to a constant."""
    coefficients = model.vectors[POINT, model.sizes[STATE_COUNT] :]
    count = model.sizes[OUTPUT_COUNT] * model.sizes[COLUMN_COUNT]
    return -model.system.ridge / 2 * _multiply_vectors(coefficients, coefficients, count)


@inline
def reset_coefficients(model: Softmax, parents: Int32s) -> None:
    """Every family starts from zero, so that its result depends on nothing else."""
    first, offsets = model.state_offsets[model.sizes[CHILD]], model.system.offsets
    for state in range(model.sizes[STATE_COUNT]):
        model.vectors[POINT, state] = math.log(model.probabilities[first + state])
    for parent in parents[1 : parents[0] + 1]:
        for column in range(offsets[parent], offsets[parent + 1]):
            for output in range(len(model.coefficients)):
                model.coefficients[output, column] = 0.0


@subroutine
def maximize_posterior(model: Softmax) -> None:
    """Move `POINT` and `coefficients` to the mode."""
    size, point = model.sizes[COLUMN_COUNT], model.vectors[POINT, model.sizes[STATE_COUNT] :]
    count, columns = model.sizes[OUTPUT_COUNT] * size, model.system.columns
    for index in range(count):
        point[index] = model.coefficients[index // size, columns[index % size]]
    _factorize_hessians(model)
    _run_lbfgs(model, model.sizes[STATE_COUNT] + count)
    for index in range(count):
        model.coefficients[index // size, columns[index % size]] = point[index]


@inline_ir
def _run_lbfgs(model: Softmax, length: int) -> None:
    vectors, none = model.vectors, model.sizes[:0]
    point, gradient, direction = vectors[POINT], vectors[GRADIENT], vectors[DIRECTION]
    objective = evaluate_likelihood(model, none, 0) + compute_log_prior(model)
    scale, step_count = 1.0, 0
    max_passes = model.sizes[PASS_COUNT] + model.max_passes
    while model.sizes[PASS_COUNT] < max_passes:
        _compute_direction(model, step_count, scale, length)
        slope, slot = _multiply_vectors(gradient, direction, length), step_count % HISTORY
        if not slope > 2 * max(_TOLERANCE, _RELATIVE_TOLERANCE * abs(objective)):
            _add_vector(point, 1.0 if slope > 0 else 0.0, direction, length)
            return
        step, change = vectors[STEPS + slot], vectors[GRADIENT_CHANGES + slot]
        for index in range(length):
            step[index], change[index] = direction[index], gradient[index]
        _add_vector(point, 1.0, step, length)
        previous = objective - _RELATIVE_TOLERANCE * abs(objective)
        objective = evaluate_likelihood(model, none, 0) + compute_log_prior(model)
        while objective < previous and model.sizes[PASS_COUNT] < max_passes + 5:
            _add_vector(point, -0.75, step, length)
            _add_vector(step, -0.75, step, length)
            objective = evaluate_likelihood(model, none, 0) + compute_log_prior(model)
        _add_vector(change, -1.0, gradient, length)
        model.history[0, slot] = _multiply_vectors(step, change, length)
        if not model.history[0, slot] > 0:
            return
        for index in range(length):
            direction[index] = change[index]
        _apply_preconditioner(model, direction)
        scale = model.history[0, slot] / _multiply_vectors(change, direction, length)
        step_count += 1
