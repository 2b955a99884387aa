"""Forecasts of a dynamic network, from simulated paths.

Arrays of cells are indexed by variable first, and hold states and numbers; NaN is unknown.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Float32s, Floats, UInt32s
from bnlearn_map.core.threads import map_in_threads
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.values import is_number
from bnlearn_map.data.variable import Variable
from bnlearn_map.graphs.dag import Dag, sort_topologically
from bnlearn_map.jit.lane_type import LANE_COUNT
from bnlearn_map.predictor.cpds.regression import Cpd, Cpds, GaussianCpd
from bnlearn_map.predictor.history import advance_cells, draw_last_steps
from bnlearn_map.predictor.hybrid.forward import draw_children
from bnlearn_map.predictor.hybrid.packed import pack_cpds
from bnlearn_map.predictor.hybrid.variates import draw_variates
from bnlearn_map.predictor.predictor import create_predictor
from bnlearn_map.predictor.resampling import resample_indices

_DRAW_COUNT = 64
"""The networks that are drawn, each with its own parameters."""
_PATHS_PER_DRAW = 16
"""A multiple of `LANE_COUNT`."""
_PATH_COUNT = _DRAW_COUNT * _PATHS_PER_DRAW
_CELLS_PER_BLOCK = 2**20


class Forecast(NamedTuple):
    """Each field is shaped (series, steps, `Schema.current_indices`); NaN where it is undefined."""

    mean: Floats
    lower: Floats
    upper: Floats
    state: Floats
    """The code of a categorical variable's most probable state."""
    probability: Floats


class Forecaster:
    """A path keeps its network and parameters, so their uncertainty accumulates over the steps."""

    def __init__(
        self, schema: Schema, dags: Sequence[Dag], weights: Sequence[float], cpds: Cpds, seed: int
    ) -> None:
        self._schema, self._seed = schema, seed
        self._mixture = create_predictor(schema.n_states, dags, weights, cpds, n_jobs=1)
        first = [cpds[family] for family in enumerate(dags[0])]
        self._scales = {cpd.child: cpd.scale for cpd in first if isinstance(cpd, GaussianCpd)}
        drawn, self._networks = self._draw_networks(dags, np.array(weights), cpds)
        self._packed = pack_cpds(drawn, schema.n_states, self._scales)

    def forecast_series(self, history: Floats, steps: int, levels: Floats, n_jobs: int) -> Forecast:
        """`history` is shaped (variables, series, steps). `levels` are those of the two ends."""
        schema = self._schema

        def forecast_block(block: Floats) -> Floats:
            summaries = [
                [_summarize_paths(schema.columns[v], cells[v], levels) for v in indices]
                for cells in self._simulate_steps(block, steps)
            ]
            return np.transpose(summaries, (2, 3, 0, 1))

        indices, size = schema.current_indices, _CELLS_PER_BLOCK // (len(history) * _PATH_COUNT) + 1
        blocks = (history[:, start : start + size] for start in range(0, history.shape[1], size))
        return Forecast(*np.concatenate(map_in_threads(forecast_block, blocks, n_jobs), axis=1))

    def _draw_networks(
        self, dags: Sequence[Dag], weights: Floats, cpds: Cpds
    ) -> tuple[list[Cpd], UInt32s]:
        """The drawn CPDs, and each draw's indices among them in topological order."""
        rng, is_exogenous = np.random.default_rng(self._seed), self._schema.is_exogenous
        drawn, networks = list[Cpd](), []
        for index in resample_indices(weights, _DRAW_COUNT):
            children = [v for v in sort_topologically(dags[index]) if not is_exogenous[v]]
            networks.append(range(len(drawn), len(drawn) + len(children)))
            drawn += [cpds[child, dags[index][child]].draw_parameters(rng) for child in children]
        return drawn, np.array(networks, np.uint32)

    def _simulate_steps(self, history: Floats, steps: int) -> Iterator[Floats]:
        """The cells of each step, shaped (variables, series, paths)."""
        rng = np.random.default_rng([self._seed, 1])
        cells = draw_last_steps(self._schema, self._mixture, history, _PATH_COUNT, self._seed)
        for _ in range(steps):
            # Shuffling the antithetic pairs makes the steps independent of each other.
            pairs = draw_variates((len(cells), _PATH_COUNT), rng, True).reshape(
                3, len(cells), -1, 2
            )
            variates = pairs.take(rng.permutation(pairs.shape[2]), axis=2).reshape(
                3, len(cells), -1
            )
            cells = advance_cells(self._schema, cells)
            self._draw_step(cells, variates)
            yield cells

    def _draw_step(self, cells: Floats, variates: Float32s) -> None:
        """Draw the variables that are not exogenous, in place. All series share `variates`."""
        is_exogenous, points = self._schema.is_exogenous, cells.copy()
        for variable, scale in self._scales.items():
            if is_exogenous[variable]:
                points[variable] = scale.compute_positions(cells[variable])
        draws = np.tile(np.arange(0, _PATH_COUNT, LANE_COUNT) // _PATHS_PER_DRAW, cells.shape[1])
        draw_children(self._packed, self._networks, draws, variates, points.reshape(len(cells), -1))
        for variable in np.flatnonzero(~is_exogenous).tolist():
            cells[variable] = points[variable]
            if variable in self._scales:
                scale = self._scales[variable]
                convert = scale.compute_values if scale.is_plain else scale.compute_observations
                cells[variable] = convert(points[variable])


def _summarize_paths(variable: Variable, paths: Floats, levels: Floats) -> Floats:
    """The fields of `Forecast`, from `paths` shaped (series, paths)."""
    summary = np.full((len(Forecast._fields), len(paths)), np.nan)
    if variable.is_numeric:
        means = paths[:, 0] + (paths - paths[:, :1]).mean(axis=1)  # exact for a constant
        summary[:3] = means, *np.quantile(paths, levels, axis=1)
        return summary
    size = len(variable.states)
    codes = paths.astype(np.int64) + size * np.arange(len(paths))[:, None]
    probabilities = np.bincount(codes.ravel(), None, size * len(paths)).reshape(-1, size)
    probabilities = probabilities / paths.shape[1]
    summary[3:] = probabilities.argmax(axis=1), probabilities.max(axis=1)
    if (numbers := get_state_numbers(variable)) is not None:
        order = np.argsort(numbers[1])
        low, typical, high = numbers[:, order]
        cumulative = probabilities[:, order].cumsum(axis=1)[:, :-1]
        lower, upper = ((cumulative < level).sum(axis=1) for level in levels)
        summary[:3] = probabilities[:, order] @ typical, low[lower], high[upper]
    return summary


def get_state_numbers(variable: Variable) -> Floats | None:
    """Each state's least, typical and greatest number; None unless all states are numbers."""
    bins = variable.bins
    if bins is not None and len(bins.typical) == len(variable.states):
        return np.array([bins.low, bins.typical, bins.high])
    if bins is None and all(map(is_number, variable.states)):
        return np.array([variable.states] * 3, np.float64)
    return None
