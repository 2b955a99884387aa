"""A softmax regression's log likelihood and gradient, in vectorised passes over the rows.

    P(child = s | x) ∝ exp(intercept[s] + Σ over outputs o of loading[s, o] · coefficients[o] · x)

The loadings are the child's own basis. One output of an ordinal child is the adjacent-category
logit model, and all outputs of a nominal one are the usual multinomial model.
"""

import numpy as np

from bnlearn_map.core.arrays import Codes, Float32s, Floats, Ints
from bnlearn_map.jit.compiler import inline, inline_ir, subroutine, vectorized
from bnlearn_map.jit.functions import compute_exp32, compute_log32
from bnlearn_map.jit.intrinsics import select_maximum
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.regression.least_squares import LeastSquares

BLOCK_ROWS = 1120
"""Not a power of two, or the buffers' rows would compete for the same cache sets."""
HISTORY = 20
POINT, GRADIENT, DIRECTION, STEPS, GRADIENT_CHANGES = 0, 1, 2, 3, 3 + HISTORY
"""The rows of `Softmax.vectors`. A vector is the intercepts, then each output's coefficients."""
CHILD, STATE_COUNT, OUTPUT_COUNT, COLUMN_COUNT, PASS_COUNT = range(5)


@struct
class Softmax:
    """The regression on the columns that `system` lists."""

    system: LeastSquares
    features: Float32s
    codes: Codes
    weights: Float32s
    mask_indices: Ints
    sample_sizes: Floats
    state_offsets: Ints
    probabilities: Floats
    """Of each state of each child, with no parents."""
    loadings: Floats
    """(states of all children, outputs)"""
    max_passes: int
    sizes: Ints
    vectors: Floats
    history: Floats
    """(2, HISTORY): the curvature of each stored step, and its multiplier."""
    factors: Floats
    """For each output, the Cholesky factor of its approximate Hessian."""
    variances: Floats
    """For each output, the mean variance of its loading given the parents."""
    coefficients: Floats
    """(outputs, all columns): where the next fit starts."""
    column_gradients: Floats
    """(outputs, all columns), of the log likelihood."""
    gradient_variances: Floats
    """The sums of the squares of each row's part in those."""
    outputs: Float32s
    logits: Float32s
    row_terms: Float32s
    """The last three have an entry for each row of a block."""


@vectorized
def _add_multiple(target: Float32s, factor: float, source: Float32s) -> None:
    multiplier = np.float32(factor)
    for index in range(len(source)):
        target[index] += multiplier * source[index]


@vectorized
def _sum_products(one: Float32s, other: Float32s) -> float:
    total = np.float32(0)
    for index in range(len(one)):
        total += one[index] * other[index]
    return float(total)


@inline
def _fill_values(target: Float32s, value: float) -> None:
    for index in range(len(target)):
        target[index] = value


@vectorized
def _normalize_logits(model: Softmax, codes: Codes, weights: Float32s) -> float:
    """Turn a block's logits into probabilities. Returns its log likelihood."""
    peaks, totals, observed = model.row_terms[0], model.row_terms[1], model.row_terms[2]
    row_count = len(codes)
    for row in range(row_count):
        peaks[row], totals[row], observed[row] = model.logits[0, row], 0, 0
    for state in range(model.sizes[STATE_COUNT]):
        logits, code = model.logits[state], np.int16(state)
        for row in range(row_count):
            peaks[row] = select_maximum(peaks[row], logits[row])
            observed[row] += logits[row] * np.float32(codes[row] == code)
    for state in range(model.sizes[STATE_COUNT]):
        logits = model.logits[state]
        for row in range(row_count):
            logits[row] = compute_exp32(logits[row] - peaks[row])
            totals[row] += logits[row]
    for row in range(row_count):
        observed[row] -= peaks[row] + compute_log32(totals[row])
    for row in range(row_count):
        totals[row] = np.float32(1) / totals[row]
    for state in range(model.sizes[STATE_COUNT]):
        logits = model.logits[state]
        for row in range(row_count):
            logits[row] *= totals[row]
    return _sum_products(weights, observed)


@vectorized
def _convert_to_residuals(logits: Float32s, state: int, codes: Codes, weights: Float32s) -> float:
    """Turn a state's probabilities into weighted residuals. Returns their sum."""
    total, code = np.float32(0), np.int16(state)
    for row in range(len(codes)):
        logits[row] = weights[row] * (np.float32(codes[row] == code) - logits[row])
        total += logits[row]
    return float(total)


@subroutine
def _combine_states(model: Softmax, loadings: Floats, output: int, row_count: int) -> None:
    """Set an output to the sum of the states' rows of `logits`, each times its loading."""
    _fill_values(model.outputs[output], 0.0)
    for state in range(len(loadings)):
        _add_multiple(
            model.outputs[output], loadings[state, output], model.logits[state, :row_count]
        )


@subroutine
def evaluate_likelihood(model: Softmax, screened: Ints, screened_outputs: int) -> float:
    """The log likelihood at `POINT`. It also sets `GRADIENT`, of that plus the log prior.

    For the first `screened_outputs`, it sets `variances` and the `screened` columns' gradients.
    """
    child, state_count, output_count, size = (
        model.sizes[CHILD],
        model.sizes[STATE_COUNT],
        model.sizes[OUTPUT_COUNT],
        model.sizes[COLUMN_COUNT],
    )
    point, gradient, columns = model.vectors[POINT], model.vectors[GRADIENT], model.system.columns
    loadings = model.loadings[model.state_offsets[child] : model.state_offsets[child + 1]]
    mask, log_likelihood = model.mask_indices[child], 0.0
    for index in range(state_count + output_count * size):
        gradient[index] = -model.system.ridge * point[index] if index >= state_count else 0.0
    for output in range(screened_outputs):
        model.variances[output] = 0.0
        for column in screened:
            model.column_gradients[output, column] = model.gradient_variances[output, column] = 0.0
    for start in range(0, model.codes.shape[1], BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, model.codes.shape[1])
        codes, weights = model.codes[child, start:stop], model.weights[mask, start:stop]
        for output in range(output_count):
            _fill_values(model.outputs[output], 0.0)
            for index in range(size):
                coefficient = point[state_count + output * size + index]
                _add_multiple(
                    model.outputs[output], coefficient, model.features[columns[index], start:stop]
                )
        for state in range(state_count):
            _fill_values(model.logits[state], point[state])
            for output in range(output_count):
                _add_multiple(model.logits[state], loadings[state, output], model.outputs[output])
        log_likelihood += _normalize_logits(model, codes, weights)
        for output in range(screened_outputs):
            _add_variance(model, loadings, output, weights, model.sample_sizes[mask])
        for state in range(state_count):
            gradient[state] += _convert_to_residuals(model.logits[state], state, codes, weights)
        for output in range(max(output_count, screened_outputs)):
            _combine_states(model, loadings, output, stop - start)
            for index in range(size if output < output_count else 0):
                product = _sum_products(
                    model.features[columns[index], start:stop], model.outputs[output]
                )
                gradient[state_count + output * size + index] += product
            if output < screened_outputs:
                _screen_columns(model, output, screened, start, weights)
    model.sizes[PASS_COUNT] += 1
    return log_likelihood


@vectorized
def _screen_columns(
    model: Softmax, output: int, columns: Ints, start: int, weights: Float32s
) -> None:
    residuals, squares = model.outputs[output], model.row_terms[0]
    for row in range(len(weights)):
        squares[row] = residuals[row] * residuals[row] / max(weights[row], np.float32(1))
    for column in columns:
        features, gradient, variance = model.features[column, start:], np.float32(0), np.float32(0)
        for row in range(len(weights)):
            gradient += features[row] * residuals[row]
            variance += features[row] * features[row] * squares[row]
        model.column_gradients[output, column] += gradient
        model.gradient_variances[output, column] += variance


@inline_ir
def _add_variance(
    model: Softmax, loadings: Floats, output: int, weights: Float32s, sample_size: float
) -> None:
    _combine_states(model, loadings, output, len(weights))
    means, squares = model.outputs[output], model.row_terms[0]
    for row in range(len(weights)):
        squares[row] = -means[row] * means[row]
    for state in range(len(loadings)):
        _add_multiple(squares, loadings[state, output] ** 2, model.logits[state, : len(weights)])
    model.variances[output] += _sum_products(weights, squares) / max(sample_size, 1.0)
