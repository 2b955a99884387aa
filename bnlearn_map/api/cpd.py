"""One column's CPD, under the user's own names and units."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Floats
from bnlearn_map.data.schema import Schema
from bnlearn_map.predictor.cpds.regression import GaussianCpd, Regression

_VISIBLE_NONLINEARITY = 0.1
"""In standard deviations of the noise, or in logits: a smaller nonlinear effect is not printed."""


@dataclass(frozen=True, eq=False, repr=False)
class TableDescription:
    column: Hashable
    parents: list[Hashable]
    table: pd.DataFrame
    """A row for each parent configuration, and a column for each state."""
    type: Literal["table"] = "table"

    def __repr__(self) -> str:
        given = f" | {', '.join(map(str, self.parents))}" if self.parents else ""
        return f"P({self.column}{given})\n{self.table!r}"


@dataclass(frozen=True, eq=False, repr=False)
class RegressionDescription:
    """An output is a numeric column's mean, or a state's logit relative to the first state's."""

    column: Hashable
    parents: list[Hashable]
    type: Literal["gaussian", "softmax"]
    coefficients: pd.DataFrame
    """A column for each output, and a row for the intercept and each linear term. Terms named
    score(x) are on normal scores."""
    effects: dict[Hashable, pd.DataFrame]
    """Each parent's whole effect on the outputs, centred: by state, or at a grid of values."""
    nonlinear_parents: list[Hashable]
    """Those whose effect visibly departs from their linear term."""
    noise_deviation: float | None
    interactions: pd.DataFrame
    """A row for each term, named by its conditions, with what it adds to each output."""

    def __repr__(self) -> str:
        lines = []
        for output, (intercept, *slopes) in self.coefficients.items():
            terms = [f"{intercept:.4g}"]
            for name, slope in zip(self.coefficients.index[1:], slopes, strict=True):
                terms.append(f"{'−' if slope < 0 else '+'} {abs(slope):.4g}·{name}")
            terms += [f"+ f({name})" for name in self.nonlinear_parents]
            for name, effect in self.interactions[output].items():
                if effect:
                    terms.append(f"{'−' if effect < 0 else '+'} {abs(effect):.4g}·[{name}]")
            if self.noise_deviation is not None:
                terms.append(f"+ noise (s.d. {self.noise_deviation:.4g})")
            lines.append(f"{output} = {' '.join(terms)}")
        return "\n".join(lines)


def describe_regression(
    cpd: Regression, schema: Schema, get_states: Callable[[int], "pd.Index[Any]"]
) -> RegressionDescription:
    name, deviation = schema.names[cpd.child], None
    if isinstance(cpd, GaussianCpd):
        label, origin, unit = _get_latent_units(cpd, cpd.child, name)
        outputs, contrast = [label], np.array([[unit]])
        deviation = unit * float(np.sqrt(cpd.noise_variance))
    else:
        first, *others = schema.columns[cpd.child].states
        outputs, origin = [f"ln P({name}={state}) / P({name}={first})" for state in others], 0.0
        contrast = np.vstack([-np.ones(len(others)), np.eye(len(others))])
    intercept, labels, slopes = origin + cpd.intercepts @ contrast, [], []
    effects, nonlinear_parents, start = {}, [], 0
    for parent, effect in zip(cpd.parents, cpd.compute_effects(), strict=True):
        basis, parent_name = cpd.features.bases[parent], schema.names[parent]
        own = cpd.coefficients[start : start + basis.shape[1]] @ contrast
        effect, start = effect @ contrast, start + basis.shape[1]
        if (scale := cpd.features.scales.get(parent)) is None:
            states = get_states(parent)
            effects[parent_name] = pd.DataFrame(effect, states, outputs)
            intercept = intercept + effect[0]
            labels += [f"[{parent_name}={state}]" for state in states[1:]]
            slopes += list(effect[1:] - effect[0])
            continue
        positions = np.arange(1, len(basis) - 1)
        grid = pd.Index(np.interp(positions, scale.positions, scale.values), name=parent_name)
        effects[parent_name] = pd.DataFrame(effect[1:-1], grid, outputs)
        label, _, parent_unit = _get_latent_units(cpd, parent, parent_name)
        labels.append(label)
        slopes.append(own[0] / parent_unit)
        if scale.is_linear:
            intercept = intercept + own[0] * (basis[1, 0] - grid[0] / parent_unit)
        if _compute_nonlinearity(cpd, parent, own) > _VISIBLE_NONLINEARITY * (deviation or 1.0):
            nonlinear_parents.append(parent_name)
    return RegressionDescription(
        name,
        [schema.names[parent] for parent in cpd.parents],
        "softmax" if deviation is None else "gaussian",
        pd.DataFrame([intercept, *slopes], ["intercept", *labels], outputs),
        effects,
        nonlinear_parents,
        deviation,
        _describe_interactions(cpd, schema, contrast).set_axis(outputs, axis=1),
    )


def _describe_interactions(cpd: Regression, schema: Schema, contrast: Floats) -> pd.DataFrame:
    if (terms := cpd.interactions) is None:
        return pd.DataFrame(contrast[:0])
    labels = [
        " and ".join(dict.fromkeys(_format_condition(cpd, schema, own) for own in term))
        for term in terms.conditions
    ]
    effects = pd.DataFrame(contrast[terms.states] * terms.effects[:, None], labels)
    return effects.groupby(level=0, sort=False).sum()


def _format_condition(cpd: Regression, schema: Schema, condition: Floats) -> str:
    index, lower, upper, is_negated = condition.tolist()
    variable = schema.columns[int(index)]
    if scale := cpd.features.scales.get(int(index)):
        threshold = np.interp(lower, scale.positions, scale.values)
        return f"{variable.name}{'≤' if is_negated else '>'}{threshold:.6g}"
    holds = [(lower < code < upper) != is_negated for code in range(len(variable.states))]
    is_listed = holds.count(True) <= max(holds.count(False), 1)
    states = [
        str(state) for state, own in zip(variable.states, holds, strict=True) if own == is_listed
    ]
    if len(states) == 1:
        return f"{variable.name}{'=' if is_listed else '≠'}{states[0]}"
    return f"{variable.name}{'∈' if is_listed else '∉'}{{{', '.join(states)}}}"


def _get_latent_units(cpd: Regression, variable: int, name: Hashable) -> tuple[str, float, float]:
    """The variable's label, and the origin and unit of its latent value under that label."""
    scale = cpd.features.scales[variable]
    if not scale.is_linear:
        return f"score({name})", 0.0, 1.0
    unit = float(np.ptp(scale.values) / np.ptp(scale.latents))
    return str(name), float(scale.values[0] - unit * scale.latents[0]), unit


def _compute_nonlinearity(cpd: Regression, parent: int, coefficients: Floats) -> float:
    """The largest standard deviation, over the outputs, of the nonlinear columns' effect."""
    covariance, nonlinear = cpd.features.covariances[parent, parent][1:, 1:], coefficients[1:]
    return float(np.sqrt(((covariance @ nonlinear) * nonlinear).sum(axis=0).max(initial=0)))
