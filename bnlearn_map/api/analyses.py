"""Effects, explanations and anomalies, by column name."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from bnlearn_map.api.annotated import attach_notes
from bnlearn_map.api.conditions import parse_given, parse_setting
from bnlearn_map.api.interventions import build_causal_mixture, describe_assumptions
from bnlearn_map.api.queries import Queries, Row, Rows, compute_tail_levels
from bnlearn_map.core.arrays import MISSING, Floats
from bnlearn_map.core.checks import check_integer
from bnlearn_map.core.errors import InputError
from bnlearn_map.predictor.diagnosis import (
    compute_shapley_values,
    find_known_cells,
    locate_anomalies,
)
from bnlearn_map.predictor.evidence import Evidence, encode_evidence, get_cuts
from bnlearn_map.predictor.evidence_sets import compute_joint
from bnlearn_map.predictor.history import compute_conditional_logs
from bnlearn_map.predictor.mixture import find_most_probable_state

if TYPE_CHECKING:
    from bnlearn_map.predictor.hybrid.mixture import HybridMixture


class Analyses(Queries):
    def estimate_effect(
        self,
        treatment: Hashable,
        outcome: Hashable,
        values: Sequence[Any] | None = None,
        given: "Row | None" = None,
        level: float = 0.95,
        *,
        seed: int = 0,
    ) -> Any:
        """The average change in `outcome` when an intervention changes `treatment`.

        It is averaged over structures, the members of each class, and parameters, and assumes
        that there is no unmeasured confounder.

        Args:
            values: (control, treated). By default the treatment's two states, or its mean and
                one unit more.
            given: The subgroup, as in `query`.
            level: The probability that the credible interval holds.

        Returns:
            A Series of `mean`, `lower`, `upper` and `path_probability`. For a categorical outcome,
            a DataFrame of those, with a row for the change in each state's probability.
        """
        from bnlearn_map.predictor.causal.effects import EffectQuestion, simulate_effect

        levels, schema = compute_tail_levels(level), self._model.schema
        check_integer("seed", seed, 0)
        cause, target = schema.index(treatment), schema.index(outcome)
        conditions = parse_given(schema, given, [])
        if cause == target or cause in conditions or target in conditions:
            raise InputError("The treatment, the outcome and the given columns must all differ.")
        values = self._select_values(cause) if values is None else values
        if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != 2:
            raise InputError(f"values must be (control, treated), not {values!r:.60}.")
        arms = [parse_setting(schema, cause, value) for value in values]
        cells = cast(tuple[float, float], tuple(arm.cell for arm in arms))
        mixture = build_causal_mixture(self._model, [cause])
        is_numeric = schema.columns[target].is_numeric
        output_count = 1 if is_numeric else int(schema.n_states[target])
        question = EffectQuestion(cause, cells, target, conditions)
        effect = simulate_effect(mixture, question, output_count, seed)
        if not schema.numeric_variables and effect.draws.any():  # exact inference is available
            predictor = mixture.create_predictor(schema.n_states, {cause: cells[0]}, self.n_jobs)
            control, treated = (
                compute_joint(predictor, schema, [target], conditions | {cause: arm})
                for arm in arms
            )
            effect = effect.shift_mean(treated - control)
        lower, upper = effect.compute_quantiles(levels)
        table = pd.DataFrame({"mean": effect.mean, "lower": lower, "upper": upper})
        table["path_probability"] = effect.path_probability
        first, second = (f"{value:.6g}" if isinstance(value, float) else value for value in values)
        notes = [
            f"The change in {'the mean' if is_numeric else 'each probability'} of {outcome} when "
            f"{treatment} is set to {second} instead of {first}.",
            *describe_assumptions(self._model, mixture, [cause], [target]),
        ]
        if is_numeric:
            return attach_notes(pd.Series(table.iloc[0], name=schema.names[target]), notes)
        return attach_notes(table.set_axis(self._get_state_index(target)), notes)

    def explain_prediction(
        self, row: Row, target: Hashable, state: object = None, *, seed: int = 0
    ) -> "pd.Series[float]":
        """Each known cell's Shapley value for the prediction of `target`, the largest first.

        They add up to `attrs["prediction"] - attrs["baseline"]`, where the baseline is the
        prediction with no evidence. The prediction is a numeric target's mean, or else the
        probability of `state`, which is by default the most probable one.
        """
        check_integer("seed", seed, 0)
        schema, index = self._model.schema, self._model.schema.index(target)
        column, frame = schema.columns[index], self._load_rows(row, index)
        if len(frame) != 1:
            raise InputError(f"explain_prediction takes one row, not {len(frame):,}.")
        evidence, cuts = encode_evidence(schema, frame, skip_index=index), get_cuts(column)
        evidence, code, label = evidence.hide_unseen(), None, f"mean of {column.name}"
        if state is not None:
            if (code := column.encode_value(state)) == MISSING:
                raise InputError(f"state must be a state of {column.name!r}, not {state!r}.")
        elif not column.is_numeric:
            [code] = find_most_probable_state(self._mixture.predict_proba(evidence, index, cuts))
        if code is not None:
            label = f"P({column.name}={column.states[code]})"

        def predict(rows: Evidence) -> Floats:
            if code is None:
                return cast("HybridMixture", self._mixture).predict_mean(rows, index)
            return self._mixture.predict_proba(rows, index, cuts)[:, code]

        variables = np.flatnonzero(find_known_cells(evidence))
        names = pd.Index([schema.names[variable] for variable in variables], tupleize_cols=False)
        shares = compute_shapley_values(evidence, variables, predict, seed)
        result = pd.Series(shares, names, name=label).iloc[np.argsort(-abs(shares), kind="stable")]
        prediction = float(predict(evidence)[0])
        result.attrs = {"baseline": prediction - float(shares.sum()), "prediction": prediction}
        return result

    def find_anomalies(self, rows: Rows) -> pd.DataFrame:
        """The rows' `log_likelihood`, least likely first, and each one's most surprising cell.

        That cell has its `column`, its `value`, and the value `expected` from the other cells.
        """
        frame, schema = self._load_rows(rows), self._model.schema
        scales = cast("HybridMixture", self._mixture).scales if schema.numeric_variables else {}
        cells, names = np.full((3, len(frame)), None), schema.match_columns(frame)
        evidence = encode_evidence(schema, frame)
        found = locate_anomalies(self._mixture, evidence, names, scales)
        for variable in np.unique(found.variables[found.variables >= 0]).tolist():
            is_selected = found.variables == variable
            expected = self._decode_cells(found.expected, variable, is_selected)
            for row in np.flatnonzero(is_selected):
                cells[0, row] = schema.names[variable]
            cells[1, is_selected] = frame[names[variable]].to_numpy(object)[is_selected]
            cells[2, is_selected] = pd.Series(expected).to_numpy(object)
        table = pd.DataFrame(cells.T, frame.index, ["column", "value", "expected"], object)
        table.insert(0, "log_likelihood", compute_conditional_logs(schema, self._mixture, evidence))
        return table.sort_values("log_likelihood", kind="stable")

    def _select_values(self, treatment: int) -> Sequence[Any]:
        schema, column = self._model.schema, self._model.schema.columns[treatment]
        if column.is_numeric:
            mean = self.predict({}, column.name).iloc[0]
            return mean, mean + (pd.Timedelta(seconds=1) if column.is_duration else 1)
        if schema.n_states[treatment] != 2:
            listed = ", ".join(map(str, column.states[:8])) + ", …" * (len(column.states) > 8)
            raise InputError(
                f"{column.name!r} does not have two states, so name the control and the treated "
                f"one in values (--values). Its states are {listed}."
            )
        return column.states
