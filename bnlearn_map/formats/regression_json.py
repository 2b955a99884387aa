"""Regression CPDs as JSON data, and back. Kernels do not check bounds, so all is validated."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple

from bnlearn_map.core.checks import check_condition
from bnlearn_map.data.schema import Schema
from bnlearn_map.formats.saved_types import TOLERANCE, Finite, Index
from bnlearn_map.predictor.cpds.interactions import MAX_CONDITIONS, VARIABLE, Interactions
from bnlearn_map.predictor.cpds.regression import Features, GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.cpds.scale import Scale

_Moderate: TypeAlias = Annotated[float, Meta(ge=-1e19, le=1e19)]
_Positive: TypeAlias = Annotated[float, Meta(ge=1e-30, le=1e30)]
_Matrix: TypeAlias = list[list[_Moderate]]


class _SavedScale(Struct):
    values: Annotated[list[Finite], Meta(min_length=4)]
    latents: list[_Moderate]
    positions: list[_Moderate]
    censored: tuple[bool, bool]
    support: tuple[Finite | None, Finite | None]
    integer: bool
    plain: bool


class _SavedFeatures(Struct):
    bases: list[tuple[Index, _Matrix]]
    scales: list[tuple[Index, _SavedScale]]
    covariances: list[tuple[Index, Index, _Matrix]]


class _SavedTerm(Struct):
    conditions: Annotated[
        list[tuple[Index, _Moderate, _Moderate, bool]],
        Meta(min_length=MAX_CONDITIONS, max_length=MAX_CONDITIONS),
    ]
    state: Index
    effect: _Moderate
    deviation: _Positive


class _SavedInteractions(Struct):
    terms: Annotated[list[_SavedTerm], Meta(min_length=1)]
    projection: _Matrix


class _SavedRegression(Struct, tag_field="type", omit_defaults=True):
    child: Index
    parents: tuple[Index, ...]
    intercepts: list[_Moderate]
    coefficients: _Matrix
    information: list[_Positive]
    prior_precisions: list[_Positive]


class _SavedSoftmax(_SavedRegression, tag="softmax"):
    interactions: _SavedInteractions | None = None


class _SavedGaussian(_SavedRegression, tag="gaussian"):
    noise: Annotated[list[tuple[_Positive, _Moderate, _Positive]], Meta(min_length=1)]


def encode_features(cpds: Sequence[GaussianCpd | SoftmaxCpd]) -> Any:
    """The part of the shared features that `cpds` use."""
    if not cpds:
        return None
    features = cpds[0].features
    pairs = {pair for cpd in cpds for pair in combinations_with_replacement(cpd.parents, 2)}
    saved = _SavedFeatures(
        [(v, features.bases[v].tolist()) for v in sorted({pair[0] for pair in pairs})],
        [(variable, _encode_scale(scale)) for variable, scale in features.scales.items()],
        [(*pair, features.covariances[pair].tolist()) for pair in sorted(pairs)],
    )
    return msgspec.to_builtins(saved)


def encode_regression(cpd: GaussianCpd | SoftmaxCpd) -> Any:
    arrays = cpd.intercepts, cpd.coefficients, cpd.information, cpd.prior_precisions
    fields: list[Any] = [cpd.child, cpd.parents, *(array.tolist() for array in arrays)]
    if isinstance(cpd, GaussianCpd):
        fields.append(cpd.noise.tolist())
    elif cpd.interactions is not None:
        fields.append(_encode_interactions(cpd.interactions))
    saved_type = _SavedGaussian if isinstance(cpd, GaussianCpd) else _SavedSoftmax
    return msgspec.to_builtins(saved_type(*fields))


def decode_regressions(
    saved_features: object, saved_cpds: object, schema: Schema
) -> list[GaussianCpd | SoftmaxCpd]:
    cpds = msgspec.convert(saved_cpds, list[_SavedSoftmax | _SavedGaussian])
    if not cpds:
        return []
    features = _decode_features(msgspec.convert(saved_features, _SavedFeatures), schema)
    return [_decode_regression(cpd, features, schema) for cpd in cpds]


def _encode_interactions(terms: Interactions) -> _SavedInteractions:
    conditions = [
        [(int(variable), lower, upper, bool(negated)) for variable, lower, upper, negated in term]
        for term in terms.conditions.tolist()
    ]
    fields = terms.states.tolist(), terms.effects.tolist(), terms.deviations.tolist()
    return _SavedInteractions(list(map(_SavedTerm, conditions, *fields)), terms.projection.tolist())


def _decode_interactions(saved: _SavedInteractions, cpd: SoftmaxCpd) -> Interactions:
    conditions, states, effects, deviations = map(
        np.array, zip(*map(astuple, saved.terms), strict=True)
    )
    projection = np.array(saved.projection)
    check_condition(
        np.isin(conditions[..., VARIABLE], cpd.parents).all()
        and states.max() < len(cpd.intercepts)
        and projection.shape == cpd.coefficients.shape,
        "an interaction term is invalid",
    )
    return Interactions(conditions, states, effects, deviations, projection)


def _encode_scale(scale: Scale) -> _SavedScale:
    low, high = (bound if math.isfinite(bound) else None for bound in scale.support)
    return _SavedScale(
        scale.values.tolist(),
        scale.latents.tolist(),
        scale.positions.tolist(),
        scale.is_censored,
        (low, high),
        scale.is_integer,
        scale.is_plain,
    )


def _decode_scale(saved: _SavedScale) -> Scale:
    values, latents, positions = knots = np.array([saved.values, saved.latents, saved.positions])
    steps = np.diff(knots)
    is_increasing = (steps >= 0).all() and steps[1].all() and steps[0, [0, -1]].all()
    check_condition(is_increasing, "a scale is not increasing")
    check_condition(positions[0] == 0 and positions[-1] >= 1, "a scale has invalid positions")
    low, high = saved.support
    support = -math.inf if low is None else low, math.inf if high is None else high
    check_condition(support[0] <= support[1], "a scale has no support")
    return Scale(values, latents, positions, saved.censored, support, saved.integer, saved.plain)


def _decode_features(saved: _SavedFeatures, schema: Schema) -> Features:
    scales = {variable: _decode_scale(scale) for variable, scale in saved.scales}
    numeric = schema.numeric_indices.tolist()
    last_variables = list(range(len(schema.names) - len(numeric), len(schema.names)))
    check_condition(list(scales) == numeric == last_variables, "a numeric column has no scale")
    bases = {variable: np.array(basis) for variable, basis in saved.bases}
    for variable, basis in bases.items():
        scale = scales.get(variable)
        row_count = scale.positions[-1] + 1 if scale else schema.n_states[variable]
        check_condition(basis.ndim == 2 and len(basis) == row_count, "a basis has the wrong shape")
    covariances = {(one, other): np.array(block) for one, other, block in saved.covariances}
    for pair, block in covariances.items():
        shape = tuple(bases[variable].shape[1] for variable in pair)
        check_condition(block.shape == shape, "a covariance has the wrong shape")
    return Features(bases, scales, covariances)


def _decode_regression(
    saved: _SavedSoftmax | _SavedGaussian, features: Features, schema: Schema
) -> GaussianCpd | SoftmaxCpd:
    pairs = combinations_with_replacement(saved.parents, 2)
    check_condition(all(pair in features.covariances for pair in pairs), "a parent has no features")
    is_numeric = schema.columns[saved.child].is_numeric
    check_condition(is_numeric == isinstance(saved, _SavedGaussian), "a CPD has the wrong type")
    output_count = 1 if is_numeric else int(schema.n_states[saved.child])
    column_count = sum(features.bases[parent].shape[1] for parent in saved.parents)
    check_condition(
        len(saved.intercepts) == len(saved.information) == output_count
        and len(saved.coefficients) == len(saved.prior_precisions) == column_count,
        "a regression has the wrong shape",
    )
    fields = (
        saved.child,
        saved.parents,
        features,
        np.array(saved.intercepts),
        np.array(saved.coefficients).reshape(column_count, output_count),
        np.array(saved.information),
        np.array(saved.prior_precisions),
    )
    if not isinstance(saved, _SavedGaussian):
        cpd = SoftmaxCpd(*fields)
        terms = (
            None if saved.interactions is None else _decode_interactions(saved.interactions, cpd)
        )
        return replace(cpd, interactions=terms)
    noise = np.array(saved.noise)
    check_condition(abs(noise[:, 0].sum() - 1) < TOLERANCE, "noise weights do not sum to 1")
    return GaussianCpd(*fields, noise)
