"""Conditioning a dynamic network on earlier steps, some of whose cells may be unknown.

Arrays of cells are indexed by variable first, and hold states and numbers; NaN is unknown.
"""

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats
from bnlearn_map.data.schema import Schema, join_cells
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.predictor import Predictor

_PARTICLE_COUNT = 128
_BURN_IN_STEPS = 3
"""The steps over which a variable is filtered if the history never holds it."""


def compute_conditional_logs(schema: Schema, mixture: Predictor, evidence: Evidence) -> Floats:
    """Each row's log likelihood given its lagged cells, which belong to earlier rows."""
    logs = mixture.log_likelihood(evidence)
    if schema.lags.any():
        logs -= mixture.log_likelihood(evidence.hide_variables(schema.current_indices.tolist()))
    return logs


def advance_cells(schema: Schema, cells: Floats) -> Floats:
    """What `cells` determine of the next step: its lagged copies, and the constants."""
    advanced = cells[schema.previous_indices]
    advanced[~schema.is_exogenous] = np.nan
    return advanced


def draw_last_steps(
    schema: Schema, mixture: Predictor, history: Floats, path_count: int, seed: int
) -> Floats:
    """The last step of each series, with the cells drawn that the next step needs and lacks.

    `history` is shaped (variables, series, steps), and the result (variables, series, paths).
    """
    history, last = history.copy(), history.shape[2] - 1
    for step in range(last):
        _fill_unknown(history[..., step + 1], advance_cells(schema, history[..., step]))
    is_known = ~np.isnan(history[schema.previous_indices[schema.is_exogenous]])
    ages = np.where(is_known.any(axis=2), is_known[..., ::-1].argmax(axis=2), _BURN_IN_STEPS)
    ages = ages.max(axis=0)
    cells = np.repeat(history[..., last:], path_count, axis=2)
    for age in np.unique(ages[ages > 0]).tolist():
        particles = _filter_steps(schema, mixture, history[:, ages == age, -age - 1 :], seed)
        cells[:, ages == age] = particles[..., np.arange(path_count) % _PARTICLE_COUNT]
    return cells


def _filter_steps(schema: Schema, mixture: Predictor, history: Floats, seed: int) -> Floats:
    """A particle filter: resample by each step's likelihood, then draw its unknown cells."""
    rng, shape = np.random.default_rng([seed, 2]), (*history.shape[:2], _PARTICLE_COUNT)
    particles = np.full(shape, np.nan)
    for step in range(history.shape[2]):
        cells = np.repeat(history[..., step, None], _PARTICLE_COUNT, axis=2)
        if step:
            _fill_unknown(cells, advance_cells(schema, particles))
            logs = compute_conditional_logs(schema, mixture, _build_evidence(schema, cells))
            logs = logs.reshape(shape[1:])
            cumulative = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
            levels = (np.arange(_PARTICLE_COUNT) + rng.random()) / _PARTICLE_COUNT
            ancestors = np.array([np.searchsorted(own, levels * own[-1]) for own in cumulative])
            cells = np.take_along_axis(cells, ancestors[None], axis=2)
        drawn = mixture.sample_missing(_build_evidence(schema, cells), int(rng.integers(2**62)))
        particles = join_cells(drawn.codes, drawn.values).reshape(shape)
    return particles[..., rng.permutation(_PARTICLE_COUNT)]


def _fill_unknown(cells: Floats, replacements: Floats) -> None:
    np.copyto(cells, replacements, where=np.isnan(cells))


def _build_evidence(schema: Schema, cells: Floats) -> Evidence:
    rows, first_numeric = cells.reshape(len(cells), -1), len(cells) - len(schema.numeric_indices)
    codes = np.full(rows.shape, MISSING, np.int16)
    codes[:first_numeric] = np.nan_to_num(rows[:first_numeric], nan=MISSING)
    return Evidence(codes, rows[first_numeric:])
