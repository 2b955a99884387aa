"""A column's distribution given its parents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any, Self, TypeAlias

import msgspec
import numpy as np

from bnlearn_map.core.arrays import Codes, Floats, Ints, compute_offsets
from bnlearn_map.core.checks import check_condition
from bnlearn_map.core.errors import InputError
from bnlearn_map.predictor.cpds.counting import SparseCounts
from bnlearn_map.predictor.cpds.interactions import Interactions, pack_interactions
from bnlearn_map.predictor.cpds.packed import PackedTables, prepare_tables
from bnlearn_map.predictor.cpds.smoothing import MAX_BASE_CONCENTRATION, compute_marginal_lengths

_Index: TypeAlias = Annotated[int, msgspec.Meta(ge=0, lt=2**15)]
_NonNegative: TypeAlias = Annotated[float, msgspec.Meta(ge=0, lt=1e19)]
_Positive: TypeAlias = Annotated[float, msgspec.Meta(ge=1e-30, lt=1e19)]
_Fraction: TypeAlias = Annotated[float, msgspec.Meta(ge=1e-30, le=1)]


class SavedTable(msgspec.Struct, tag_field="type", tag="table"):
    """A table in a saved model.

    msgspec requires the tag only inside a union, so the untagged tables of version 1 decode.
    """

    child: _Index
    parents: tuple[_Index, ...]
    configurations: list[list[_Index]]
    counts: list[list[_NonNegative]]
    concentration: _Positive = msgspec.field(name="strength")
    marginal_exponent: _NonNegative | None = msgspec.field(name="lean", default=None)
    parent_exponent: _NonNegative | None = msgspec.field(name="tilt", default=None)
    base_measure: tuple[_Fraction, ...] = msgspec.field(name="shares", default=())


@dataclass(slots=True, eq=False)
class ConditionalTable:
    """The counts of the parent configurations that occurred, and how they are smoothed.

    With `base_measure`, a cell's pseudo-count is `concentration` times the base measure of each of
    its states. Without, `concentration`, `marginal_exponent` and `parent_exponent` are those of
    `smoothing.py`.
    """

    child: int
    parents: tuple[int, ...]
    shape: tuple[int, ...]
    """The number of states of each parent, then of the child."""
    configurations: Codes
    """(configurations, parents), in lexicographic order."""
    counts: Floats
    """(configurations, child states)"""
    concentration: float
    marginal_exponent: float
    parent_exponent: float
    base_measure: Floats
    """Over each parent's states and then the child's, concatenated; empty if tuned."""
    logits: Floats | None = None
    """Of a softmax: the intercepts, then a row for each state of each parent. They alone then
    give the probabilities, with `interactions`."""
    interactions: Interactions | None = None
    _dirichlet: tuple[Codes, Floats] | None = field(default=None, init=False, repr=False)

    @property
    def n_cells(self) -> int:
        """The size of the dense table."""
        return math.prod(self.shape)

    def to_dense(self) -> Floats:
        return compute_dense_probabilities([self])[0]

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        """A copy with a Dirichlet draw in each row; in a sparse table, in each row with counts."""
        if not count_dense_cells(self):
            return replace(self, counts=rng.gamma(self.counts + 1 / self.shape[-1]))
        self._dirichlet = self._dirichlet or self._compute_dirichlet()
        configurations, counts = self._dirichlet[0], rng.gamma(self._dirichlet[1])
        return replace(self, configurations=configurations, counts=counts, concentration=1e-9)

    def _compute_dirichlet(self) -> tuple[Codes, Floats]:
        """Every configuration, and the parameters of its row's posterior."""
        size, configurations = self.shape[-1], np.array([*np.ndindex(self.shape[:-1])], np.int16)
        strides = np.cumprod([1, *self.shape[-2:0:-1]])[::-1][: len(self.parents)]
        totals = np.full((len(configurations), 1), min(self.concentration, MAX_BASE_CONCENTRATION))
        totals[self.configurations @ strides, 0] += self.counts.sum(axis=1)
        return configurations, self.to_dense().reshape(-1, size) * totals + 1 / size

    def to_json(self) -> dict[str, Any]:
        integer_counts = self.counts.astype(np.int64)
        base = {"lean": self.marginal_exponent, "tilt": self.parent_exponent}
        return {
            "child": self.child,
            "parents": list(self.parents),
            "configurations": self.configurations.tolist(),
            "counts": (
                integer_counts if np.array_equal(integer_counts, self.counts) else self.counts
            ).tolist(),
            "strength": self.concentration,
            **({"shares": self.base_measure.tolist()} if len(self.base_measure) else base),
        }

    @classmethod
    def from_json(cls, data: object, n_states: Ints) -> Self:
        """The inverse of `to_json`. Kernels do not check bounds, so every range is checked here."""
        try:
            saved = msgspec.convert(data, SavedTable)
            scope = [*saved.parents, saved.child]
            check_condition(max(scope) < len(n_states), "it names a column that does not exist")
            shape, rows = tuple(n_states[scope].tolist()), saved.configurations
            counts = np.array(saved.counts, np.float64).reshape(len(rows), shape[-1])
            states = np.array(rows, np.int16).reshape(len(counts), len(saved.parents))
            check_condition(
                len(saved.counts) == len(rows), "counts and configurations differ in length"
            )
            check_condition((states < shape[:-1]).all(), "it names a state that does not exist")
            check_condition(
                all(a < b for a, b in pairwise(states.tolist())), "configurations are not sorted"
            )
            is_tuned = None not in (saved.marginal_exponent, saved.parent_exponent)
            check_condition(
                len(saved.base_measure) == (0 if is_tuned else sum(shape)), "invalid smoothing"
            )
        except (msgspec.ValidationError, ValueError) as error:
            raise InputError(f"A table is damaged: {error}.") from error
        smoothing = (
            saved.concentration,
            saved.marginal_exponent or 0.0,
            saved.parent_exponent or 0.0,
            np.array(saved.base_measure),
        )
        return cls(saved.child, saved.parents, shape, states, counts, *smoothing)


def count_dense_cells(table: ConditionalTable) -> int:
    """A table is laid out in full only if that is small, or in proportion to its counts."""
    size = table.counts.size
    limit = max(1024, min(16 * size, 2**17), min(2 * size, 2**24))
    return table.n_cells if table.n_cells <= limit else 0


def pack_tables(tables: Sequence[ConditionalTable], dense_cells: Sequence[int]) -> PackedTables:
    """Lay tables out for kernels. `dense_cells` is each one's `n_cells`, or 0 to keep it sparse."""
    tables = [
        table
        if table.logits is None
        else replace(table, configurations=table.configurations[:0], counts=table.counts[:0])
        for table in tables
    ]
    sparse = SparseCounts(
        compute_offsets([len(table.shape) for table in tables]),
        np.array([m for table in tables for m in (*table.parents, table.child)], np.int64),
        np.array([size for table in tables for size in table.shape], np.int64),
        compute_offsets([table.configurations.size for table in tables]),
        np.concatenate([table.configurations for table in tables], axis=None),
        compute_offsets([table.counts.size for table in tables]),
        np.concatenate([table.counts for table in tables], axis=None),
    )
    marginal_offsets, dense_offsets = (
        compute_offsets(compute_marginal_lengths(sparse)),
        compute_offsets(dense_cells),
    )
    slot_offsets = compute_offsets([2 << len(table.counts).bit_length() for table in tables])
    packed = PackedTables(
        sparse,
        np.array(
            [
                (table.concentration, table.marginal_exponent, table.parent_exponent)
                for table in tables
            ],
            np.float64,
        ),
        np.array([table.logits is not None for table in tables]),
        pack_interactions([table.interactions for table in tables]),
        compute_offsets([len(table.base_measure) for table in tables]),
        np.concatenate([table.base_measure for table in tables]),
        marginal_offsets,
        np.empty(marginal_offsets[-1]),
        dense_offsets,
        np.empty(dense_offsets[-1]),
        slot_offsets,
        np.zeros(slot_offsets[-1], np.int32),
    )
    for table, offset in zip(tables, marginal_offsets, strict=False):
        if table.logits is not None:  # the extra column is that of an unseen state
            logits = np.pad(table.logits, ((0, 0), (0, 1)))
            logits[0, -1] = table.logits[0].min()
            packed.log_marginals[offset : offset + logits.size] = logits.ravel()
    prepare_tables(
        packed, np.zeros(sparse.scopes.max() + 1, np.int64), np.empty(sparse.sizes.max() + 1)
    )
    return packed


def compute_dense_probabilities(tables: Sequence[ConditionalTable]) -> list[Floats]:
    """Each table in full, shaped (*parent states, child states). Callers check that it fits."""
    packed = pack_tables(tables, [table.n_cells for table in tables])
    parts = np.split(np.exp(packed.dense), packed.dense_offsets[1:-1])
    return [part.reshape(table.shape) for table, part in zip(tables, parts, strict=True)]
