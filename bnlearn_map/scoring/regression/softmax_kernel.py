"""Scoring one softmax family exactly, and estimating its changes.

A fit takes several passes over the rows, so the changed families are only estimated, from the
quadratic expansion at the fit. The same estimate selects a family's nonlinear terms.
"""

import math

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s, Ints
from bnlearn_map.graphs.packed import find_parent_index
from bnlearn_map.jit.compiler import inline, inline_ir, kernel, subroutine
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.local_score import (
    FAMILY_ONLY,
    IMPROVING,
    FamilyScores,
    offer_score,
)
from bnlearn_map.scoring.regression.least_squares import (
    compute_solve_cost,
    factorize_columns,
    list_columns,
    solve_changes,
)
from bnlearn_map.scoring.regression.softmax_fit import (
    compute_log_prior,
    maximize_posterior,
    reset_coefficients,
)
from bnlearn_map.scoring.regression.softmax_model import (
    CHILD,
    COLUMN_COUNT,
    OUTPUT_COUNT,
    PASS_COUNT,
    POINT,
    STATE_COUNT,
    Softmax,
    evaluate_likelihood,
)


@struct
class SoftmaxContext:
    model: Softmax
    linear_counts: Ints
    all_counts: Ints
    """By parent: its columns without and with the nonlinear ones."""
    output_counts: Ints
    """(children, 2): at least and at most. They are 0 for a Gaussian child."""
    is_ordinal: Bools
    has_categorical_families: int
    candidates: Bools
    """[child, parent]; empty if parents are not restricted."""
    column_penalty: float
    """Under "max", the BIC penalty that selects nonlinear terms. Else 0."""
    baselines: Floats
    """By categorical child: its score with no parents, less that of its class frequencies."""
    column_counts: Ints
    """The columns in use of each parent, and those to try of each other variable."""
    screened: Ints
    estimates: Floats
    """(2, variables): results with linear columns for the candidates, and with all columns."""


@inline
def compute_row_cost(
    pass_count: float, state_count: float, output_count: float, size: float, screened: float
) -> float:
    products = output_count * (2 * pass_count * (size + state_count) + screened)
    return (
        costs.SOFTMAX_PER_STATE * pass_count * (state_count + 1)
        + costs.SOFTMAX_PER_PRODUCT * products
    )


@inline
def _is_candidate(context: SoftmaxContext, child: int, parent: int) -> bool:
    return len(context.candidates) == 0 or context.candidates[child, parent]


@inline
def _is_supported(context: SoftmaxContext, child: int, parents: Int32s, toggled: int) -> bool:
    """A table is the same model where there is no parent, or one nominal parent."""
    size = last = 0
    for parent in parents[1 : parents[0] + 1]:
        if parent != toggled:
            size, last = size + 1, parent
            if not _is_candidate(context, child, parent):
                return False
    if toggled != child and size == parents[0]:
        size, last = size + 1, max(last, toggled)
        if not _is_candidate(context, child, toggled):
            return False
    if max(child, last) >= len(context.baselines):
        return True
    is_ordinal = context.is_ordinal[child] or context.is_ordinal[last]
    return bool(context.has_categorical_families and size + is_ordinal >= 2)


@subroutine
def _fit_family(context: SoftmaxContext, parents: Int32s, screens_all: bool) -> tuple[float, int]:
    """Fit, and set `column_gradients` to the right-hand sides of the quadratic expansion.

    Returns the log likelihood and the number of columns that were screened.
    """
    model, system, screened_count = context.model, context.model.system, 0
    child, size = model.sizes[CHILD], list_columns(system, parents, context.column_counts, -1)
    model.sizes[COLUMN_COUNT] = max(size, 0)
    if size < 0:
        return math.nan, 0
    maximize_posterior(model)
    for variable in range(len(context.linear_counts)):
        if screens_all or find_parent_index(parents, variable):
            first = system.offsets[variable]
            for column in range(first, first + context.all_counts[variable]):
                context.screened[screened_count], screened_count = column, screened_count + 1
    screened, all_outputs = (
        context.screened[:screened_count],
        context.output_counts[child, 1],
    )
    log_likelihood = evaluate_likelihood(model, screened, all_outputs)
    gram, coefficients = (
        system.grams[model.mask_indices[child]],
        model.vectors[POINT, model.sizes[STATE_COUNT] :],
    )
    for output in range(model.sizes[OUTPUT_COUNT]):
        for index in range(size):
            multiplier = model.variances[output] * coefficients[output * size + index]
            for column in screened:
                model.column_gradients[output, column] += (
                    multiplier * gram[system.columns[index], column]
                )
    return log_likelihood, screened_count


@inline
def _compute_estimate(context: SoftmaxContext, explained: float, log_determinant: float) -> float:
    return (explained - (0.0 if context.column_penalty else log_determinant)) / 2


@subroutine
def _expand_score(
    context: SoftmaxContext, parents: Int32s, first: int, stop: int
) -> tuple[float, float]:
    """The estimated worth of the outputs from `first` to `stop`, and their log determinant."""
    model, estimate, total = context.model, 0.0, 0.0
    size = list_columns(model.system, parents, context.column_counts, -1)
    mask = model.mask_indices[model.sizes[CHILD]]
    for output in range(first, stop):
        explained, log_determinant = factorize_columns(
            model.system, mask, model.variances[output], model.column_gradients[output], size, 0
        )
        estimate += (
            _compute_estimate(context, explained, log_determinant) - context.column_penalty * size
        )
        total += log_determinant
    return estimate if size >= 0 else -math.inf, total


@inline_ir
def _select_nonlinear_terms(context: SoftmaxContext, parents: Int32s) -> bool:
    """Add the outputs and the columns that are estimated to gain. Returns whether any did."""
    sizes, counts = context.model.sizes, context.column_counts
    all_outputs = context.output_counts[sizes[CHILD], 1]
    is_changed = _expand_score(context, parents, sizes[OUTPUT_COUNT], all_outputs)[0] > 0
    sizes[OUTPUT_COUNT] = all_outputs if is_changed else sizes[OUTPUT_COUNT]
    best = _expand_score(context, parents, 0, sizes[OUTPUT_COUNT])[0]
    for parent in parents[1 : parents[0] + 1]:
        if context.all_counts[parent] > counts[parent]:
            counts[parent] = context.all_counts[parent]
            estimate = _expand_score(context, parents, 0, sizes[OUTPUT_COUNT])[0]
            if estimate > best:
                best, is_changed = estimate, True
            else:
                counts[parent] = context.linear_counts[parent]
    return is_changed


@inline_ir
def _estimate_changes(context: SoftmaxContext, child: int, parents: Int32s, scope: int) -> None:
    model, system, counts = context.model, context.model.system, context.column_counts
    mask, has_nonlinear_columns = model.mask_indices[child], False
    for variant in range(2):
        estimates = context.estimates[variant]
        for variable in range(len(counts)):
            estimates[variable] = 0.0
            if variant and not find_parent_index(parents, variable):
                has_nonlinear_columns |= context.all_counts[variable] > counts[variable]
                counts[variable] = context.all_counts[variable]
        for output in range(
            model.sizes[OUTPUT_COUNT] if has_nonlinear_columns or not variant else 0
        ):
            problem = mask, model.variances[output], model.column_gradients[output]
            solve_changes(system, problem, child, parents, counts, scope)
            for variable in range(len(counts)):
                gain = system.explained[variable] - system.explained[child]
                if gain > 0:
                    gain /= _compute_overdispersion(context, output, variable)
                log_ratio = system.log_determinants[variable] - system.log_determinants[child]
                estimates[variable] += _compute_estimate(context, gain, log_ratio)


@inline
def _compute_overdispersion(context: SoftmaxContext, output: int, variable: int) -> float:
    """The expansion gives all rows one variance, which overrates a candidate with rare values."""
    model, observed, assumed = context.model, 1.0, 1.0
    first, diagonal = (
        model.system.offsets[variable],
        model.system.diagonals[model.mask_indices[model.sizes[CHILD]]],
    )
    for column in range(first, first + context.column_counts[variable]):
        observed += model.gradient_variances[output, column]
        assumed += model.variances[output] * diagonal[column]
    return (1 + observed / assumed) / 2


@kernel
def score_softmax(
    context: SoftmaxContext, child: int, parents: Int32s, scope: int, scores: FamilyScores
) -> int:
    if context.output_counts[child, 0] == 0:
        return 0
    if scope == FAMILY_ONLY and not _is_supported(context, child, parents, child):
        return 0
    model, counts, sizes = context.model, context.column_counts, context.model.sizes
    for variable in range(len(counts)):
        counts[variable] = context.linear_counts[variable]
    sizes[CHILD], sizes[PASS_COUNT] = child, 0
    sizes[STATE_COUNT] = model.state_offsets[child + 1] - model.state_offsets[child]
    sizes[OUTPUT_COUNT] = context.output_counts[child, 0]
    reset_coefficients(model, parents)
    value, screened = _fit_family(context, parents, scope >= IMPROVING)
    if math.isnan(value):
        return 0
    if _select_nonlinear_terms(context, parents):
        value, screened = _fit_family(context, parents, scope >= IMPROVING)
    output_count, size = sizes[OUTPUT_COUNT], sizes[COLUMN_COUNT]
    value += context.baselines[child] if child < len(context.baselines) else 0.0
    if not context.column_penalty:
        value += compute_log_prior(model) - _expand_score(context, parents, 0, output_count)[1] / 2
    parameter_count = sizes[STATE_COUNT] - 1.0 + output_count * size
    if _is_supported(context, child, parents, child):
        # One coefficient between two categorical variables is a symmetric association model.
        is_symmetric = output_count * size == 1 and max(child, parents[1]) < len(context.baselines)
        offer_score(scores, child, value, parameter_count, is_symmetric)
    if scope != FAMILY_ONLY:
        _estimate_changes(context, child, parents, scope)
        _offer_estimates(context, parents, scope, (value, parameter_count), scores)
    cost = model.codes.shape[1] * compute_row_cost(
        sizes[PASS_COUNT], sizes[STATE_COUNT], output_count, size, screened
    )
    solve_cost = compute_solve_cost(len(context.screened), len(counts), parents[0], size, scope)
    return int(cost + 4 * output_count * solve_cost)


@inline_ir
def _offer_estimates(
    context: SoftmaxContext,
    parents: Int32s,
    scope: int,
    family: tuple[float, float],
    scores: FamilyScores,
) -> None:
    (value, parameter_count), sizes, estimates = family, context.model.sizes, context.estimates
    child, counts = sizes[CHILD], context.column_counts
    for variable in range(len(counts)):
        is_parent = find_parent_index(parents, variable) > 0
        if variable == child or not (is_parent or scope >= IMPROVING):
            continue
        count = -counts[variable] if is_parent else context.linear_counts[variable]
        estimate, extra = estimates[0, variable], sizes[OUTPUT_COUNT] * (counts[variable] - count)
        if (
            not is_parent
            and extra
            and estimates[1, variable] - context.column_penalty * extra > estimate
        ):
            estimate, count = estimates[1, variable], counts[variable]
        if _is_supported(context, child, parents, variable):
            changed_count = parameter_count + sizes[OUTPUT_COUNT] * count
            offer_score(scores, variable, value + estimate, changed_count, False)
