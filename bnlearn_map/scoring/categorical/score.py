"""The local score of a full conditional probability table."""

import math
from functools import cached_property, partial

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s, UInt64s
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.jit.compiler import inline_ir, kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.options import Options
from bnlearn_map.scoring.cache import (
    HEADER,
    Cache,
    allocate_cache,
    begin_entry,
    end_entry,
    find_cache_entry,
)
from bnlearn_map.scoring.categorical.additions import CountWorkspace, score_additions
from bnlearn_map.scoring.categorical.contingency import allocate_contingency, tabulate_family
from bnlearn_map.scoring.categorical.likelihood import (
    SCORE_EQUIVALENT,
    build_likelihood,
)
from bnlearn_map.scoring.categorical.removals import (
    allocate_margin,
    describe_configurations,
    score_removal,
)
from bnlearn_map.scoring.categorical.saturation import (
    compute_root_likelihoods,
    compute_saturation_charge,
)
from bnlearn_map.scoring.categorical.set_scores import SetScores
from bnlearn_map.scoring.categorical.state_counts import (
    allocate_count_buffers,
    pack_rows,
)
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.local_score import (
    FAMILY_ONLY,
    IMPROVING,
    FamilyScores,
    LocalScore,
    ScoreKernel,
    offer_score,
)

_MEMO_ENTRIES = 2**17


@struct
class _TableContext:
    workspace: CountWorkspace
    max_gains: Floats
    """Each variable's entropy times the sample size. Empty unless it bounds a parent's gain."""
    values: Floats
    memo: Cache
    """Log likelihoods that outlive the prior. It has no capacity unless `memoize` is set."""
    parents: Int32s
    max_parents: int
    cost_factor: float


class TableScore(LocalScore):
    """Supports the families whose variables are all in `rows`, which are the first variables."""

    def __init__(
        self, rows: Dataset, options: Options, memoize: bool = False, max_parents: int | None = None
    ) -> None:
        """With `memoize`, counts are reused under the next prior, and only one thread may score."""
        self._rows, self._is_maximum = rows, options.likelihood == "max"
        self._likelihood = Lazy(partial(build_likelihood, rows, options))  # `fit` may never score
        self._is_equivalent = options.likelihood in SCORE_EQUIVALENT
        self._max_parents = len(rows.codes) if max_parents is None else max_parents
        self._memo = allocate_cache(1, _MEMO_ENTRIES * memoize, HEADER + 2 * len(rows.codes))
        self.subset_scorer = SetScores(rows, self._likelihood)
        excess = min(max(math.log10(len(rows.weights) / costs.CACHED_ROWS), 0.0), 1.0)
        self._cost_factor = 1 + (costs.UNCACHED_FACTOR - 1) * excess

    def create_kernel(self, max_parents: int) -> ScoreKernel:
        (variable_count, row_count), likelihood = self._rows.codes.shape, self._likelihood()
        workspace = CountWorkspace(
            self._rows,
            likelihood,
            allocate_contingency(row_count, max_parents),
            allocate_margin(row_count),
            allocate_count_buffers(self._packed_rows, len(likelihood.base_measure)),
        )
        context = _TableContext(
            workspace,
            self._max_gains,
            np.empty(variable_count),
            self._memo,
            np.empty(max_parents + 1, np.int32),
            self._max_parents,
            self._cost_factor,
        )
        return ScoreKernel(_score_tables, context)

    def estimate_cost(self, scope: int) -> float:
        variable_count, row_count = self._rows.codes.shape
        state_count = 0 if scope == FAMILY_ONLY else int(self._rows.n_states.sum())
        per_row = costs.SORT_PER_ROW + costs.PACKED_PER_ROW
        per_row += min(state_count * costs.PACKED_PER_WORD / 60, variable_count)
        return float(
            self._cost_factor * row_count * per_row + 8 * costs.DIRICHLET_TERM * state_count + 1000
        )

    def find_fixed_pairs(self) -> Bools:
        masks = self._rows.mask_indices
        fixed_pairs: Bools = np.not_equal.outer(masks, masks) | (not self._is_equivalent)
        return fixed_pairs

    @cached_property
    def _max_gains(self) -> Floats:
        if not self._is_maximum:
            return np.empty(0)
        likelihood = self._likelihood()
        return -compute_root_likelihoods(likelihood.counts[0], likelihood.offsets, None)

    @cached_property
    def _packed_rows(self) -> UInt64s:
        return pack_rows(self._rows.codes, self._likelihood().offsets)


@inline_ir
def _count_family(
    context: _TableContext, child: int, parents: Int32s, candidate_count: int, first_removal: int
) -> float:
    """Set `values[x]` to the log likelihood with x toggled, and `values[child]` to the family's.

    Parents before `first_removal` are not removed. Returns the cost.
    """
    workspace = context.workspace
    rows, likelihood, table = workspace.rows, workspace.likelihood, workspace.table
    values, memo, size = context.values, context.memo, parents[0]
    request = 2 * candidate_count + (first_removal > 0)
    offset = find_cache_entry(memo, 0, child, parents, request)
    if offset:
        for variable in range(len(values)):
            values[variable] = memo.values[offset + HEADER + size + variable]
        return float(memo.values[offset])
    cell_count = tabulate_family(rows, child, parents, candidate_count > 0, table)
    describe_configurations(likelihood, table, workspace.margin)
    cost = len(rows.weights) * (costs.SORT_PER_ROW + costs.SORT_PER_ROW_AND_PARENT * size)
    if candidate_count:
        cost += score_additions(workspace, values[:candidate_count])
    for removed in range(first_removal, size + 1):
        values[table.members[removed]] = score_removal(likelihood, table, removed, workspace.margin)
        cost += cell_count * costs.MERGE_PER_CELL
    offset = begin_entry(memo, 0, child, parents, request)
    memo.values[offset] = cost  # a hit reports the same cost, so the memo changes no result
    for variable in range(len(values)):
        memo.values[offset + HEADER + size + variable] = values[variable]
    end_entry(memo, 0, offset, offset + HEADER + size + len(values))
    return float(cost)


@inline_ir
def _count_viable_candidates(context: _TableContext, child: int, penalty: float) -> int:
    """The number of variables up to the last that can gain more than it adds to `penalty`.

    Mutual information is at most either entropy. Variables are sorted by their number of states.
    """
    max_gains, state_counts = context.max_gains, context.workspace.rows.n_states
    count = len(state_counts)
    while count and len(max_gains):
        if penalty * (state_counts[count - 1] - 1) <= min(max_gains[child], max_gains[count - 1]):
            break
        count -= 1
    return count


@kernel
def _score_tables(
    context: _TableContext, child: int, all_parents: Int32s, scope: int, scores: FamilyScores
) -> int:
    values, parents, state_counts = context.values, context.parents, context.workspace.rows.n_states
    if child >= len(values):
        return 0
    size, parameter_count = 0, state_counts[child] - 1.0
    while size < all_parents[0] and all_parents[size + 1] < len(values):
        size += 1
        parents[size] = all_parents[size]
        parameter_count *= state_counts[parents[size]]
    parents[0], unsupported_count = size, all_parents[0] - size
    if max(size - context.max_parents, 0) + unsupported_count > (scope != FAMILY_ONLY):
        return 0
    if unsupported_count:  # only the removal of that parent leaves a table
        scope = FAMILY_ONLY
    candidate_count = 0
    if scope >= IMPROVING and size < context.max_parents:
        penalty = scores.parameter_penalty * parameter_count if scope == IMPROVING else 0.0
        candidate_count = _count_viable_candidates(context, child, penalty)
    first_removal = size if scope == FAMILY_ONLY else 0
    cost = _count_family(context, child, parents, candidate_count, first_removal)
    saturation, entropy, charge = context.workspace.likelihood.saturation, 0.0, 0.0
    for parent in parents[1 : size + 1]:
        entropy, charge = (
            entropy + saturation.entropies[parent],
            charge + saturation.charges[parent],
        )
    if size <= context.max_parents:
        index = all_parents[size + 1] if unsupported_count else child
        value = values[child] - compute_saturation_charge(saturation, child, entropy, charge)
        offer_score(scores, index, value, parameter_count, True)
    values[child] = -math.inf
    for parent in parents[first_removal + 1 : size + 1]:
        sums = entropy - saturation.entropies[parent], charge - saturation.charges[parent]
        value = values[parent] - compute_saturation_charge(saturation, child, *sums)
        offer_score(scores, parent, value, parameter_count / state_counts[parent], True)
        values[parent] = -math.inf
    for variable in range(candidate_count):
        sums = entropy + saturation.entropies[variable], charge + saturation.charges[variable]
        value = values[variable] - compute_saturation_charge(saturation, child, *sums)
        offer_score(scores, variable, value, parameter_count * state_counts[variable], True)
    return int(cost * context.cost_factor)
