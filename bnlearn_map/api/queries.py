"""Queries on a network or a posterior, by column name."""

import os
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd

from bnlearn_map.api.annotated import attach_notes
from bnlearn_map.api.conditions import COLLECTION_TYPES, parse_do, parse_given
from bnlearn_map.api.filling import fill_missing
from bnlearn_map.api.interventions import build_causal_mixture, describe_assumptions
from bnlearn_map.core.arrays import MISSING, Bools, Floats
from bnlearn_map.core.checks import check_integer
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.limits import check_size
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.variable import NumericVariable, Variable
from bnlearn_map.model import Model
from bnlearn_map.predictor.evidence import Evidence, encode_evidence, get_cuts
from bnlearn_map.predictor.evidence_sets import (
    Condition,
    compute_joint,
    compute_row_weights,
    expand_conditions,
)
from bnlearn_map.predictor.history import compute_conditional_logs
from bnlearn_map.predictor.mixture import find_most_probable_state
from bnlearn_map.predictor.predictor import Predictor, create_predictor
from bnlearn_map.readers.loading import load_frame

if TYPE_CHECKING:
    from bnlearn_map.predictor.hybrid.mixture import HybridMixture

Row: TypeAlias = "Mapping[Any, Any] | pd.Series[Any]"
Rows: TypeAlias = "pd.DataFrame | Row | str | os.PathLike[str]"

MAX_DRAWS = 100_000


class Queries:
    """`rows` is a DataFrame, a file's path, or one row as a dict. Columns are matched by name.

    A missing value or an absent column is marginalized out.
    """

    def __init__(self, model: Model, n_jobs: int = -1) -> None:
        self._model = model
        self.n_jobs = n_jobs
        """The threads that queries use; -1 is one for each core. Answers do not depend on it."""
        self._packed: Predictor | None = None

    def predict_proba(self, rows: Rows, target: Hashable) -> pd.DataFrame:
        """For each row, the probability of each state of `target` given the row's other cells.

        The states of a numeric target are labelled intervals.
        """
        schema, column = self._model.schema, self._model.schema.index(target)
        frame = self._load_rows(rows, column)
        evidence = encode_evidence(schema, frame, skip_index=column)
        probabilities = self._mixture.predict_proba(
            evidence, column, get_cuts(schema.columns[column])
        )
        return pd.DataFrame(probabilities, frame.index, self._get_state_index(column))

    def predict(self, rows: Rows, target: Hashable) -> "pd.Series[Any]":
        """For each row, the mean of a numeric `target`; else its most probable state or bin."""
        schema, index = self._model.schema, self._model.schema.index(target)
        column = schema.columns[index]
        if column.is_numeric:
            frame = self._load_rows(rows, index)
            evidence = encode_evidence(schema, frame, skip_index=index)
            means = cast("HybridMixture", self._mixture).predict_mean(evidence, index)
            return pd.Series(_convert_estimates(column, means), frame.index, name=column.name)
        probabilities = self.predict_proba(rows, target)
        best = find_most_probable_state(probabilities.to_numpy())
        labelled = column.is_binned or column.pooled or column.blank_is_state
        values = probabilities.columns.take(best).array if labelled else column.decode_codes(best)
        return pd.Series(values, probabilities.index, values.dtype, column.name)

    def predict_interval(self, rows: Rows, target: Hashable, level: float = 0.9) -> pd.DataFrame:
        """For each row, the `lower` and `upper` ends of a numeric target's central interval."""
        schema, index = self._model.schema, self._model.schema.index(target)
        column, levels = schema.columns[index], compute_tail_levels(level)
        if not column.is_numeric:
            raise InputError(
                f"predict_interval needs a numeric target, but {column.name!r} is "
                f"{'binned' if column.is_binned else 'categorical'}. Use predict_proba."
            )
        frame = self._load_rows(rows, index)
        evidence = encode_evidence(schema, frame, skip_index=index)
        ends = cast("HybridMixture", self._mixture).predict_quantiles(evidence, index, levels)
        lower, upper = (_convert_estimates(column, end) for end in ends.T)
        return pd.DataFrame({"lower": lower, "upper": upper}, frame.index)

    def query(
        self, target: Hashable | list[Any], given: "Row | None" = None, do: "Row | None" = None
    ) -> "pd.Series[float]":
        """The probability of each state of `target`; for a list of columns, their joint table.

        A value in `given` may be a list of states, or an interval (low, high). `do` maps columns
        to the values that an intervention sets.
        """
        schema = self._model.schema
        targets = [*map(schema.index, target if isinstance(target, list) else [target])]
        if not targets or len(set(targets)) < len(targets):
            raise InputError(f"target must name each column once, not {target!r:.60}.")
        predictor, conditions, notes = self._prepare_query(targets, given, do)
        probabilities = compute_joint(predictor, schema, targets, conditions)
        index = self._get_joint_index(targets)
        answer = attach_notes(pd.Series(probabilities, index, name="probability"), notes)
        return cast("pd.Series[float]", answer)

    def query_interval(
        self,
        target: Hashable,
        given: "Row | None" = None,
        level: float = 0.9,
        *,
        do: "Row | None" = None,
        draws: int = 2000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """`query`'s `probability`, with the `lower` and `upper` ends of a credible interval.

        The interval holds the central `level` of the answers of `draws` networks and CPDs
        drawn from the posterior, and always holds `probability`.
        """
        levels = compute_tail_levels(level)
        check_integer("draws", draws, 1, MAX_DRAWS)
        check_integer("seed", seed, 0)
        column = self._model.schema.index(target)
        predictor, conditions, notes = self._prepare_query([column], given, do)
        evidence = expand_conditions(self._model.schema, conditions)
        if evidence.codes.shape[1] > 1:
            raise InputError("query_interval takes one state for each column. query takes several.")
        cuts = get_cuts(self._model.schema.columns[column])
        probability = predictor.predict_proba(evidence, column, cuts, is_precise=True)[0]
        answers = predictor.draw_answers(evidence, column, cuts, draws, seed)
        lower, upper = np.quantile(answers, levels, axis=0)
        ends = {"lower": np.minimum(lower, probability), "upper": np.maximum(upper, probability)}
        table = pd.DataFrame({"probability": probability, **ends}, self._get_state_index(column))
        return cast(pd.DataFrame, attach_notes(table, notes))

    def log_likelihood(self, rows: Rows) -> "pd.Series[float]":
        """For each row, the natural log of the probability, or density, of its observed cells."""
        frame = self._load_rows(rows)
        evidence = encode_evidence(self._model.schema, frame)
        logs = compute_conditional_logs(self._model.schema, self._mixture, evidence)
        return pd.Series(logs, frame.index, name="log_likelihood")

    def impute(self, rows: Rows) -> pd.DataFrame:
        """A copy of the rows, with each missing cell set to its most probable state or its mean."""
        frame, schema = self._load_rows(rows), self._model.schema
        evidence = encode_evidence(schema, frame)
        is_missing = evidence.codes == MISSING
        names: list[Hashable] = list(frame.columns)
        columns = {
            names.index(name): column
            for column, name in schema.match_columns(frame).items()
            if is_missing[column].any()
        }
        best = self._mixture.impute(evidence, sorted(set(columns.values())))
        result = frame.copy()
        for index, column in columns.items():
            values = self._decode_cells(best, column, is_missing[column])
            result.isetitem(index, fill_missing(frame.iloc[:, index], is_missing[column], values))
        return result

    def sample(
        self, n: int, seed: int = 0, *, given: "Row | None" = None, do: "Row | None" = None
    ) -> pd.DataFrame:
        """`n` new rows, with `given` and `do` as in `query`.

        A binned column gets a random number inside the bin that was drawn.
        """
        check_integer("The number of rows", n, 0)
        check_integer("seed", seed, 0)
        schema = self._model.schema
        check_size(n, len(schema.columns), "The sample")
        rng = np.random.default_rng([seed, 1])
        is_forward = not parse_given(schema, given, [])
        predictor, conditions, notes = self._prepare_query([], given, do, is_forward)
        if is_forward or n == 0:
            drawn = predictor.sample(n, seed)
        else:
            rows = expand_conditions(schema, conditions)
            weights = compute_row_weights(predictor, rows)
            rows = rows.take_rows(rng.choice(len(weights), n, p=weights))
            drawn = predictor.sample_missing(rows, seed)
        values = [
            self._decode_cells(drawn, v, slice(None), rng) for v in range(len(schema.columns))
        ]
        for index, condition in conditions.items():
            column = schema.columns[index]
            if isinstance(column, NumericVariable) and condition.cell is not None:
                numbers = np.full(n, condition.cell)
                is_exact = column.is_duration or float(condition.cell).is_integer()
                values[index] = column.decode_values(numbers) if is_exact else numbers
        frame = pd.DataFrame({index: values[index] for index in schema.file_order})
        frame.columns = pd.Index(
            [schema.names[index] for index in schema.file_order], tupleize_cols=False
        )
        if notes:
            frame.attrs["notes"] = notes
        return frame

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_packed": None}

    @property
    def _mixture(self) -> Predictor:
        if self._packed is None:
            model = self._model
            dags, weights = [m.dag for m in model.components], [m.weight for m in model.components]
            self._packed = create_predictor(model.schema.n_states, dags, weights, model.get_cpds())
        self._packed.n_jobs = self.n_jobs
        return self._packed

    def _decode_cells(
        self,
        cells: Evidence,
        index: int,
        rows: Bools | slice,
        rng: np.random.Generator | None = None,
    ) -> Any:
        column = self._model.schema.columns[index]
        if isinstance(column, NumericVariable):
            return column.decode_values(cells.values[index - cells.first_numeric, rows])
        return column.decode_codes(cells.codes[index, rows], rng)

    def _get_state_index(self, column: int) -> "pd.Index[Any]":
        described = self._model.schema.columns[column]
        states: pd.Index[Any] = pd.Index(
            list(described.states), name=described.name, tupleize_cols=False
        )
        return states

    def _get_joint_index(self, columns: Sequence[int]) -> "pd.Index[Any]":
        """Every combination of states. `from_product` would take longer than fitting a table."""
        if len(columns) == 1:
            return self._get_state_index(columns[0])
        levels: Any = [self._get_state_index(column) for column in columns]
        codes: Any = np.indices([*map(len, levels)]).reshape(len(levels), -1)
        names = [level.name for level in levels]
        return pd.MultiIndex(levels, codes, names=names, verify_integrity=False)

    def _load_rows(self, rows: Rows, target_index: int | None = None) -> pd.DataFrame:
        if isinstance(rows, Mapping | pd.Series):
            cells = _convert_row(rows)
            frame = pd.DataFrame([cells], [rows.name or 0] if isinstance(rows, pd.Series) else None)
        elif isinstance(rows, str | os.PathLike):
            from bnlearn_map.readers.reader import read_new_rows  # a DataFrame needs no reader

            frame = read_new_rows(rows, self._model.schema, self._model.settings)
        else:
            frame, _ = load_frame(rows, TableOptions())
        self._model.schema.check_column_names(frame, target_index)
        return frame

    def _prepare_query(
        self, targets: list[int], given: "Row | None", do: "Row | None", is_forward: bool = False
    ) -> tuple[Predictor, dict[int, Condition], list[str]]:
        """The mixture after `do`, all that is known, and the notes that qualify the answer."""
        model, schema = self._model, self._model.schema
        conditions = parse_given(schema, given, targets)
        if not (settings := parse_do(schema, do, conditions)):
            return self._mixture, conditions, []
        if overlap := settings.keys() & targets:
            raise InputError(f"{schema.names[min(overlap)]!r} is a target, so do cannot set it.")
        mixture = build_causal_mixture(model, settings)
        cells = {index: cast(float, setting.cell) for index, setting in settings.items()}
        return (
            mixture.create_predictor(schema.n_states, cells, self.n_jobs, is_forward),
            conditions | settings,
            describe_assumptions(model, mixture, settings, targets or range(len(schema.names))),
        )


def compute_tail_levels(level: float) -> Floats:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie strictly between 0 and 1, as 0.9 does; not {level!r}.")
    return np.array([1 - level, 1 + level]) / 2


def _convert_estimates(column: Variable, numbers: Floats) -> Any:
    """Unlike values, means and quantiles are not rounded."""
    return pd.to_timedelta(numbers, "s").array if column.is_duration else numbers


def _convert_row(row: Row) -> dict[Any, Any]:
    for name, value in row.items():
        if isinstance(value, COLLECTION_TYPES):
            raise InputError(
                f"A row takes one value for each column, but has several for {name!r}. "
                "Many rows go in a DataFrame."
            )
    return dict(row.items())
