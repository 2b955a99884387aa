"""Random variates, and the draws from a CPD that they determine."""

import math

import numpy as np
from scipy.special import ndtri

from bnlearn_map.core.arrays import Float32s
from bnlearn_map.jit.compiler import inline
from bnlearn_map.jit.lane_functions import (
    compute_exponentials,
    compute_logarithms,
    find_maximum,
)
from bnlearn_map.jit.lanes import LaneArray, Lanes, load, select, store
from bnlearn_map.predictor.hybrid.packed import DEVIATION, MEAN, WEIGHT, PackedCpds

UNIFORM, NORMAL, SELECTOR = range(3)
"""The variates of a variable at a point: uniform; its normal quantile; another uniform one."""
_MAX_SOBOL_DIMENSIONS = 1024


def draw_variates(
    shape: tuple[int, int], rng: np.random.Generator, is_stratified: bool
) -> Float32s:
    """Shaped (3, variables, points). Stratified ones are shifted Sobol points in opposite pairs."""
    variable_count, point_count = shape
    uniforms = rng.random((2 * variable_count, point_count)).clip(min=1e-16)
    if is_stratified:
        from scipy.stats.qmc import Sobol  # slow to import, and most queries need no sampling

        count, pair_count = min(len(uniforms), _MAX_SOBOL_DIMENSIONS), point_count // 2
        sequence = Sobol(count, scramble=False).random_base2(math.ceil(math.log2(pair_count)))
        digits = (sequence[:pair_count].T * 2**30).astype(np.int64)
        uniforms[:count, ::2] = ((digits ^ rng.integers(2**30, size=(count, 1))) + 0.5) / 2**30
        uniforms[:, 1::2] = 1 - uniforms[:, ::2]
    own, selectors = uniforms.reshape(2, *shape)
    return np.stack([own, ndtri(own), selectors], dtype=np.float32)


@inline
def normalize_logits(logits: LaneArray, size: int, probabilities: LaneArray) -> Lanes:
    """Set `size` rows of `probabilities`, which may be `logits`. Returns the log normaliser."""
    peak = find_maximum(logits, size)
    total: Lanes = 0.0
    for state in range(size):
        store(probabilities, state, compute_exponentials(load(logits, state) - peak))
        total += load(probabilities, state)
    factor = 1 / total
    for state in range(size):
        store(probabilities, state, load(probabilities, state) * factor)
    return peak + compute_logarithms(total)


@inline
def draw_states(probabilities: LaneArray, size: int, uniforms: Lanes) -> Lanes:
    states: Lanes = 0.0
    for state in range(size - 1):
        uniforms -= load(probabilities, state)
        states += select(uniforms >= 0, 1.0, 0.0)
    return states


@inline
def draw_noise_components(cpds: PackedCpds, family: int, selectors: Lanes) -> tuple[Lanes, Lanes]:
    """The mean and the standard deviation of each lane's component."""
    means: Lanes = 0.0
    deviations: Lanes = 1.0
    for component in range(cpds.noise_offsets[family], cpds.noise_offsets[family + 1]):
        means = select(selectors >= 0, cpds.noise[component, MEAN], means)
        deviations = select(selectors >= 0, cpds.noise[component, DEVIATION], deviations)
        selectors -= cpds.noise[component, WEIGHT]
    return means, deviations
