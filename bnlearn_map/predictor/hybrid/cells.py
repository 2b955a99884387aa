"""Evidence on the latent scales, as the kernels read it."""

import math
from collections.abc import Mapping

import numpy as np

from bnlearn_map.core.arrays import MISSING, UNSEEN, Floats
from bnlearn_map.predictor.cpds.scale import MAX_LATENT, Scale
from bnlearn_map.predictor.evidence import Evidence

POSITION, LOWER, UPPER = range(3)
"""The fields of a cell. The position is NaN if it is unknown; the bounds are latent values."""

_MIN_INTERVAL_WIDTH = 1e-5
_UNSEEN_LOG_DENSITY = -20.0
"""Of text in a numeric column, on the latent scale."""


def locate_cells(evidence: Evidence, scales: Mapping[int, Scale]) -> tuple[Floats, Floats]:
    """Cells shaped (fields, variables, rows), and each row's log Jacobian to the user's units."""
    cells, log_jacobians = np.empty((3, *evidence.codes.shape)), np.zeros(evidence.codes.shape[1])
    cells[POSITION] = np.where(evidence.codes == MISSING, np.nan, evidence.codes)
    cells[LOWER], cells[UPPER] = -MAX_LATENT, MAX_LATENT
    for index, values in enumerate(evidence.values):
        variable, known = evidence.first_numeric + index, np.flatnonzero(~np.isnan(values))
        scale, (positions, lower, upper) = scales[variable], cells[:, variable]
        if evidence.intervals is not None:
            lower[:], ends = scale.compute_thresholds(evidence.intervals[:, index])
            upper[:] = np.maximum(ends, lower + _MIN_INTERVAL_WIDTH)
        positions[:] = np.nan
        if len(known):
            positions[known] = scale.compute_positions(values[known])
            lower[known], upper[known], log_slopes = scale.locate_values(values[known])
            log_jacobians[known] += log_slopes
        if (is_text := evidence.codes[variable] == UNSEEN).any():
            log_slope = math.log(np.ptp(scale.latents) / np.ptp(scale.values))
            log_jacobians[is_text] += _UNSEEN_LOG_DENSITY + log_slope
    return cells, log_jacobians
