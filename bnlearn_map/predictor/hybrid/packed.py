"""CPDs of every type in the form that the kernel reads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bnlearn_map.core.arrays import UNSEEN, Floats, Ints, UInt32s, compute_offsets
from bnlearn_map.jit.structs import struct
from bnlearn_map.predictor.cpds.interactions import PackedInteractions, pack_interactions
from bnlearn_map.predictor.cpds.interpolation import interpolate
from bnlearn_map.predictor.cpds.packed import PackedTables
from bnlearn_map.predictor.cpds.regression import Cpd, GaussianCpd
from bnlearn_map.predictor.cpds.scale import Scale
from bnlearn_map.predictor.cpds.tables import ConditionalTable, count_dense_cells, pack_tables

WEIGHT, MEAN, DEVIATION, RECIPROCAL_DEVIATION, LOG_WEIGHT, LOG_HEIGHT = range(6)
"""The columns of `PackedCpds.noise`."""

_NODES, _NODE_WEIGHTS = hermegauss(24)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
_PLACEHOLDER_TABLE = ConditionalTable(
    0, (), (1,), np.zeros((1, 0), np.int16), np.ones((1, 1)), 1.0, 0.0, 0.0, np.empty(0)
)
"""`pack_tables` needs at least one table."""


@struct
class PackedCpds:
    """An edge is an index in `parents`."""

    children: UInt32s
    edge_offsets: UInt32s
    parents: UInt32s
    table_indices: Ints
    """By family: its index in `tables`, or -1 for a regression."""
    tables: PackedTables
    intercept_offsets: UInt32s
    intercepts: Floats
    effect_offsets: Ints
    """By edge."""
    effects: Floats
    """For each edge and output, `effect_lengths[parent]` values, indexed by segment − UNSEEN. A
    softmax's are relative to its first state, which has none."""
    interactions: PackedInteractions
    linearizations: Floats
    """By edge into a numeric child: the effect's mean, its slope in the parent's latent value, and
    the variance that is left."""
    noise_offsets: UInt32s
    noise: Floats
    noise_variances: Floats
    state_counts: UInt32s
    """This and the following fields are by variable. A numeric variable has 0 states."""
    knot_offsets: Ints
    knots: Floats
    """The latent values of each `Scale`, which have the following positions."""
    knot_positions: Floats
    latent_bounds: Floats
    effect_lengths: UInt32s

    @cached_property
    def in_single_precision(self) -> "PackedCpds":
        names = "effects", "noise", "knots", "knot_positions"
        return replace(self, **{name: getattr(self, name).astype(np.float32) for name in names})


def pack_cpds(cpds: Sequence[Cpd], n_states: Ints, scales: Mapping[int, Scale]) -> PackedCpds:
    tables, table_indices = [_PLACEHOLDER_TABLE], []
    intercepts, effects, linearizations, noise = [], list[Floats](), [], []
    interpolators = {variable: _build_interpolator(scale) for variable, scale in scales.items()}
    for cpd in cpds:
        if isinstance(cpd, ConditionalTable):
            table_indices.append(len(tables))
            tables.append(cpd)
            intercepts.append(np.empty(0))
            own_effects = [np.empty((0, 0))] * len(cpd.parents)
        else:
            table_indices.append(-1)
            intercepts.append(cpd.intercepts)
            own_effects = cpd.compute_effects()
        effects += map(_lay_out_effect, own_effects)
        noise.append(cpd.noise if isinstance(cpd, GaussianCpd) else np.empty((0, 3)))
        linearizations += [
            _linearize_effect(effect[:, 0], interpolators.get(parent))
            if len(noise[-1])
            else (0, 0, 0)
            for parent, effect in zip(cpd.parents, own_effects, strict=True)
        ]
    components, state_counts = np.vstack(noise), np.array(n_states, np.uint32)
    state_counts[list(scales)] = 0
    reciprocals, log_weights = 1 / components[:, DEVIATION], np.log(components[:, WEIGHT])
    log_heights = log_weights + np.log(reciprocals / np.sqrt(2 * np.pi))
    by_variable = [scales.get(variable) for variable in range(len(n_states))]
    knots = np.hstack([np.empty((2, 0)), *([s.latents, s.positions] for s in by_variable if s)])
    lengths = np.array(
        [s.positions[-1] + 1 if s else n_states[v] for v, s in enumerate(by_variable)], np.int64
    )
    return PackedCpds(
        np.array([cpd.child for cpd in cpds], np.uint32),
        compute_offsets([len(cpd.parents) for cpd in cpds]).astype(np.uint32),
        np.array([parent for cpd in cpds for parent in cpd.parents], np.uint32),
        np.array(table_indices, np.int64),
        pack_tables(tables, [*map(count_dense_cells, tables)]),
        compute_offsets([*map(len, intercepts)]).astype(np.uint32),
        np.concatenate(intercepts),
        compute_offsets([effect.size for effect in effects]),
        np.concatenate([np.empty(0), *effects], axis=None),
        pack_interactions([cpd.interactions for cpd in cpds]),
        np.array(linearizations, np.float64).reshape(-1, 3),
        compute_offsets([*map(len, noise)]).astype(np.uint32),
        np.ascontiguousarray(np.column_stack([components, reciprocals, log_weights, log_heights])),
        np.array([cpd.noise_variance if isinstance(cpd, GaussianCpd) else 0.0 for cpd in cpds]),
        state_counts,
        compute_offsets([len(scale.latents) if scale else 0 for scale in by_variable]),
        knots[0],
        knots[1],
        np.array([scale.latent_bounds if scale else (0.0, 0.0) for scale in by_variable]),
        (lengths - UNSEEN).astype(np.uint32),
    )


def _lay_out_effect(effect: Floats) -> Floats:
    """An unseen state gets no effect."""
    relative = effect[:, 1:] - effect[:, :1] if effect.shape[1] > 1 else effect
    padded = np.zeros((relative.shape[1], len(relative) - UNSEEN))
    padded[:, -UNSEEN:] = relative.T
    return padded


def _build_interpolator(scale: Scale) -> Floats:
    """The matrix that takes an effect table to its values at the latent values `_NODES`."""
    positions = interpolate(_NODES.clip(*scale.latent_bounds), scale.latents, scale.positions)
    segments = positions.astype(np.int64).clip(0, int(scale.positions[-1]) - 1)
    matrix, nodes = np.zeros((len(_NODES), int(scale.positions[-1]) + 1)), np.arange(len(_NODES))
    matrix[nodes, segments + 1] = positions - segments
    matrix[nodes, segments] = 1 - (positions - segments)
    return matrix


def _linearize_effect(effect: Floats, interpolator: Floats | None) -> tuple[float, float, float]:
    """Under a standard normal latent value, or uniform states."""
    if interpolator is None:
        mean = effect.sum() / len(effect)
        return mean, 0.0, max(effect @ effect / len(effect) - mean**2, 0.0)
    levels = interpolator @ effect
    weighted = levels * _NODE_WEIGHTS
    mean, slope = weighted.sum(), float(weighted @ _NODES)
    return mean, slope, max(weighted @ levels - mean**2 - slope**2, 0.0)
